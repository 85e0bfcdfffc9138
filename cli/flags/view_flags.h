#pragma once

#include <vector>

#include "amble/geometry.h"
#include "cli/command.h"

namespace amble::cli {

/// The flags that say what the network is shown of each frame: --area and --turn. The object must
/// outlive the parsing.
class ViewFlags {
 public:
  void add_to(std::vector<Argument>& arguments);

  View view() const;

 private:
  std::vector<int> area_;
  int turn_ = 0;
};

}  // namespace amble::cli
