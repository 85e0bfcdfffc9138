#pragma once

#include <string>
#include <vector>

#include "amble/compile.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags that say how an ONNX model is read and split: --target, --shape, --constant and --cut.
/// The object must outlive the parsing.
class SplitFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  /// Whether any of them was given.
  bool given() const;

  CompileOptions options() const;

 private:
  std::string target_;
  std::vector<std::string> shapes_;
  std::vector<std::string> constants_;
  std::vector<std::string> cut_;
};

}  // namespace amble::cli
