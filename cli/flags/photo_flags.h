#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/compile.h"
#include "amble/preprocessor.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags that say how a photo becomes the network's input: --color, --mean, --std and --fit.
/// The object must outlive the parsing.
class PhotoFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  /// What a package stores, or else the defaults, changed by the flags. Nothing if none was given.
  std::optional<Preprocessing> for_model(const std::filesystem::path& model) const;

  void apply_to(CompileOptions& options) const;

 private:
  Preprocessing applied_to(Preprocessing settings) const;

  std::string color_;
  std::string fit_;
  std::vector<float> mean_;
  std::vector<float> std_;
};

}  // namespace amble::cli
