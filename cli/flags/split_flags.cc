#include "cli/flags/split_flags.h"

#include <ranges>

#include "base/strings.h"
#include "compile/target/target.h"

namespace amble::cli {

void SplitFlags::add_to(std::vector<Argument>& arguments) {
  std::vector<std::string> names;
  for (const auto& [name, profile] : compiler::built_in_targets()) names.push_back(name);
  arguments.insert(
      arguments.end(),
      {{"--target", &target_, text("{} or a profile's file (default generic)", join(names)),
        "NAME"},
       {"--cut", &cut_, "Makes the device stop at these tensors", "TENSOR[,TENSOR...]"}});
  onnx_.add_to(arguments);
}

bool SplitFlags::given() const {
  return !target_.empty() || !cut_.empty() || onnx_.given();
}

CompileOptions SplitFlags::options() const {
  const OnnxOptions onnx = onnx_.options();
  CompileOptions options{.shapes = onnx.shapes, .constants = onnx.constants, .trial = onnx.trial};
  if (!target_.empty()) options.target = target_;
  for (const std::string& list : cut_) {
    for (const auto name : std::views::split(list, ',')) {
      options.cut.emplace_back(name.begin(), name.end());
    }
  }
  return options;
}

}  // namespace amble::cli
