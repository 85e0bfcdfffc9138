#include "cli/split_flags.h"

#include <charconv>
#include <cmath>
#include <ranges>

#include "base/strings.h"
#include "compile/target.h"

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

void SplitFlags::add_to(std::vector<Argument>& arguments) {
  std::vector<std::string> names;
  for (const auto& [name, profile] : built_in_targets()) names.push_back(name);
  arguments.insert(
      arguments.end(),
      {{"--target", &target_, text("{} or a profile's file (default generic)", join(names)),
        "NAME"},
       {"--shape", &shapes_, "Fixes the shape of an input", "NAME=1x3x384x640"},
       {"--constant", &constants_, "Fixes an input that is not the photo", "NAME=V[,V...]"},
       {"--cut", &cut_, "Makes the device stop at these tensors", "TENSOR[,TENSOR...]"}});
}

bool SplitFlags::given() const {
  return !target_.empty() || !shapes_.empty() || !constants_.empty() || !cut_.empty();
}

CompileOptions SplitFlags::options() const {
  CompileOptions options{
      .shapes = named_lists<std::int64_t>(shapes_, 'x', "--shape", "images=1x3x384x640"),
      .constants = named_lists<double>(constants_, ',', "--constant", "sizes=320,320")};
  if (!target_.empty()) options.target = target_;
  for (const std::string& list : cut_) {
    for (const auto name : std::views::split(list, ',')) {
      options.cut.emplace_back(name.begin(), name.end());
    }
  }
  return options;
}

}  // namespace amble::cli
