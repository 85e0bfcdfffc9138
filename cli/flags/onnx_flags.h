#pragma once

#include <string>
#include <vector>

#include "amble/load.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags that say how an ONNX model is read: --shape, --constant and --no-trial. The object
/// must outlive the parsing.
class OnnxFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  /// Whether any of them was given.
  bool given() const;

  OnnxOptions options() const;

 private:
  std::vector<std::string> shapes_;
  std::vector<std::string> constants_;
  bool no_trial_ = false;
};

}  // namespace amble::cli
