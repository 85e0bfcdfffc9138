#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amble/preprocessor.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags that say how a photo becomes the network's input: --color, --mean, --std and --fit.
/// The object must outlive the parsing.
class PhotoFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  /// The defaults, changed by the flags, with no size. Nothing if no flag was given.
  std::optional<Preprocessing> settings() const;

 private:
  std::string color_;
  std::string fit_;
  std::vector<float> mean_;
  std::vector<float> std_;
};

}  // namespace amble::cli
