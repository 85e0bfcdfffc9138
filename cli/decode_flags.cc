#include "cli/decode_flags.h"

#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"

namespace amble::cli {
namespace {

constexpr int max_class = 1'000'000;

// Reads all of `value` as two numbers with `separator` between them.
template <typename Second>
bool parse_pair(const std::string& value, char separator, int& first, Second& second) {
  const char* end = value.data() + value.size();
  const auto [middle, first_error] = std::from_chars(value.data(), end, first);
  if (first_error != std::errc{} || middle == end || *middle != separator) return false;
  const auto [stop, second_error] = std::from_chars(middle + 1, end, second);
  return second_error == std::errc{} && stop == end;
}

}  // namespace

void DecodeFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--conf", &options_.conf, "Keep scores above this (default 0.25)", "C"},
       {"--iou", &options_.iou, "Drop a box that overlaps a better one by more (default 0.45)",
        "I"},
       {"--class-conf", &class_conf_, "The threshold of one class; may be repeated", "CLASS=C"},
       {"--classes", &options_.classes, "Keep only these classes", "N[,N...]"},
       {"--multi-label", &options_.multi_label, "Report every passing class of a box"},
       {"--class-agnostic", &options_.class_agnostic, "Suppress overlaps across classes too"},
       {"--max-detections", &options_.max_detections, "Keep at most this many (default 300)",
        "N"}});
}

DecodeOptions DecodeFlags::options() const {
  DecodeOptions options = options_;
  if (!std::isfinite(options.conf)) throw UsageError("--conf must be a finite number");
  if (std::isnan(options.iou) || options.iou < 0 || options.iou > 1) {
    throw UsageError("--iou must be from 0 to 1");
  }
  if (options.max_detections < 1) throw UsageError("--max-detections must be at least 1");
  for (const std::string& entry : class_conf_) {
    int index = 0;
    float conf = 0;
    if (!parse_pair(entry, '=', index, conf) || index < 0 || index > max_class ||
        !std::isfinite(conf)) {
      throw UsageError(text("--class-conf is '{}', but must look like 7=0.5", entry));
    }
    if (index >= std::ssize(options.class_conf)) options.class_conf.resize(index + 1, options.conf);
    options.class_conf[index] = conf;
  }
  return options;
}

Size parse_size(const std::string& value, std::string_view flag) {
  Size size;
  if (value.empty()) return size;
  const auto in_range = [](int side) { return side > 0 && side <= limits::image_side; };
  if (!parse_pair(value, 'x', size.width, size.height) || !in_range(size.width) ||
      !in_range(size.height)) {
    throw UsageError(text("{} is '{}', but must be WIDTHxHEIGHT, as in 1280x720", flag, value));
  }
  return size;
}

}  // namespace amble::cli
