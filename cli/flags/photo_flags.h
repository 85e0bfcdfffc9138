#pragma once

#include <string>
#include <vector>

#include "amble/compile.h"
#include "amble/load.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags that say how a photo becomes the network's input: --color, --mean, --std and --fit.
/// The object must outlive the parsing.
class PhotoFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  PhotoOptions options() const;

  void apply_to(CompileOptions& options) const;

 private:
  std::string color_;
  std::string fit_;
  std::vector<float> mean_;
  std::vector<float> std_;
};

}  // namespace amble::cli
