#include "cli/flags/onnx_flags.h"

#include <charconv>
#include <cmath>
#include <ranges>

#include "base/error.h"

namespace amble::cli {
namespace {

// Reads entries of the form NAME=NUMBERS.
template <typename Number>
std::map<std::string, std::vector<Number>> named_lists(const std::vector<std::string>& entries,
                                                       char separator, std::string_view flag,
                                                       std::string_view example) {
  std::map<std::string, std::vector<Number>> lists;
  for (const std::string& entry : entries) {
    const std::size_t sign = entry.rfind('=');
    std::vector<Number> numbers;
    bool valid = sign != std::string::npos && sign > 0 && sign + 1 < entry.size();
    for (const auto digits :
         std::views::split(std::string_view(entry).substr(sign + 1), separator)) {
      const auto [end, error] =
          std::from_chars(digits.begin(), digits.end(), numbers.emplace_back());
      valid &= error == std::errc() && end == digits.end() && std::isfinite(numbers.back());
    }
    if (!valid) throw UsageError(text("{} is '{}', but must look like {}", flag, entry, example));
    if (lists.emplace(entry.substr(0, sign), numbers).second) continue;
    throw UsageError(text("{} names '{}' twice", flag, entry.substr(0, sign)));
  }
  return lists;
}

}  // namespace

void OnnxFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--shape", &shapes_, "Fixes the shape of an ONNX model's input", "NAME=1x3x384x640"},
       {"--constant", &constants_, "Fixes an input that is not the photo", "NAME=V[,V...]"},
       {"--no-trial", &no_trial_, "Do not try the task on the photos, as for an untrained model"}});
}

bool OnnxFlags::given() const {
  return !shapes_.empty() || !constants_.empty() || no_trial_;
}

OnnxOptions OnnxFlags::options() const {
  return {.shapes = named_lists<std::int64_t>(shapes_, 'x', "--shape", "images=1x3x384x640"),
          .constants = named_lists<double>(constants_, ',', "--constant", "sizes=320,320"),
          .trial = !no_trial_};
}

}  // namespace amble::cli
