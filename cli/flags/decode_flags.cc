#include "cli/flags/decode_flags.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>
#include <sstream>

#include "amble/labels.h"
#include "base/error.h"
#include "base/limits.h"

namespace amble::cli {
namespace {

constexpr int max_class = 1'000'000;

// No value unless all of `word` is a number.
template <typename Number>
std::optional<Number> parse_number(std::string_view word) {
  Number number = 0;
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || stop != word.data() + word.size()) return std::nullopt;
  return number;
}

// Several classes may share a name.
std::vector<int> classes_of(std::string_view word, const std::vector<std::string>& labels) {
  const std::optional<int> number = parse_number<int>(word);
  if (!number) return classes_named(labels, word);
  if (*number < 0 || *number > max_class) throw UsageError(text("there is no class {}", word));
  return {*number};
}

// The parts between commas, unless all of `list` is one label, such as "tench, Tinca tinca".
std::vector<std::string> class_words(const std::string& list,
                                     const std::vector<std::string>& labels) {
  if (std::ranges::count(labels, list) > 0) return {list};
  std::vector<std::string> words;
  std::istringstream parts(list);
  for (std::string word; std::getline(parts >> std::ws, word, ',');) {
    word.erase(word.find_last_not_of(' ') + 1);
    if (!word.empty()) words.push_back(word);
  }
  if (words.empty()) throw UsageError("--classes names no class");
  return words;
}

struct ClassConf {
  std::string class_word;
  float conf = 0;
};

ClassConf parse_class_conf(const std::string& entry) {
  const std::size_t sign = entry.rfind('=');
  const std::optional<float> conf =
      sign == std::string::npos ? std::nullopt : parse_number<float>(entry.substr(sign + 1));
  if (sign == 0 || !conf || !std::isfinite(*conf)) {
    throw UsageError(text("--class-conf is '{}', but must look like 7=0.5 or truck=0.5", entry));
  }
  return {entry.substr(0, sign), *conf};
}

}  // namespace

void DecodeFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--conf", &conf_, text("Keep scores above this (default {})", options_.conf), "C"},
       {"--iou", &options_.iou,
        text("Drop a box that overlaps a better one by more (default {})", options_.iou), "I"},
       {"--class-conf", &class_conf_, "The threshold of one class; may be repeated", "CLASS=C"},
       {"--classes", &classes_, "Keep only these classes, by name or number", "CLASS[,CLASS...]"},
       {"--multi-label", &options_.multi_label, "Report every passing class of a box"},
       {"--class-agnostic", &options_.class_agnostic, "Suppress overlaps across classes too"},
       {"--max-detections", &options_.max_detections, "Keep at most this many (default 300)",
        "N"}});
}

void DecodeFlags::check() const {
  if (!std::isfinite(conf_)) throw UsageError("--conf must be a finite number");
  if (std::isnan(options_.iou) || options_.iou < 0 || options_.iou > 1) {
    throw UsageError("--iou must be from 0 to 1");
  }
  if (options_.max_detections < 1) throw UsageError("--max-detections must be at least 1");
  for (const std::string& entry : class_conf_) parse_class_conf(entry);
}

DecodeOptions DecodeFlags::options(const std::vector<std::string>& labels) const {
  DecodeOptions options = options_;
  if (conf_given()) options.conf = conf_;
  for (const std::string& list : classes_) {
    for (const std::string& word : class_words(list, labels)) {
      const std::vector<int> classes = classes_of(word, labels);
      options.classes.insert(options.classes.end(), classes.begin(), classes.end());
    }
  }
  for (const std::string& entry : class_conf_) {
    const ClassConf given = parse_class_conf(entry);
    for (const std::size_t index : classes_of(given.class_word, labels)) {
      if (index >= options.class_conf.size()) options.class_conf.resize(index + 1, NAN);
      options.class_conf[index] = given.conf;
    }
  }
  return options;
}

Size parse_size(const std::string& value, std::string_view flag) {
  if (value.empty()) return {};
  const std::size_t cross = value.find_first_of("xX");
  const auto side = [](const std::string& word) { return parse_number<int>(word).value_or(0); };
  const Size size = {side(value.substr(0, cross)), side(value.substr(cross + 1))};
  const auto in_range = [](int length) { return length > 0 && length <= limits::image_side; };
  if (cross == std::string::npos || !in_range(size.width) || !in_range(size.height)) {
    throw UsageError(text("{} is '{}', but must be WIDTHxHEIGHT, as in 1280x720", flag, value));
  }
  return size;
}

}  // namespace amble::cli
