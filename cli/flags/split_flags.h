#pragma once

#include <string>
#include <vector>

#include "amble/compile.h"
#include "cli/command.h"
#include "cli/flags/onnx_flags.h"

namespace amble::cli {

/// OnnxFlags, and the flags that say how the model is split: --target and --cut.
class SplitFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  /// Whether any of them was given.
  bool given() const;

  CompileOptions options() const;

 private:
  OnnxFlags onnx_;
  std::string target_;
  std::vector<std::string> cut_;
};

}  // namespace amble::cli
