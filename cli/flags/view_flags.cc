#include "cli/flags/view_flags.h"

#include <algorithm>

namespace amble::cli {

void ViewFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--area", &area_, "The part of each frame that the network sees, in pixels", "X,Y,W,H"},
       {"--turn", &turn_, "How far that part is turned clockwise: 90, 180 or 270", "DEGREES"}});
}

View ViewFlags::view() const {
  if (turn_ % 90 != 0) throw UsageError("--turn must be 0, 90, 180 or 270");
  if (area_.empty()) return {.turn = turn_};
  if (area_.size() != 4 || std::min(area_[0], area_[1]) < 0 || std::min(area_[2], area_[3]) < 1) {
    throw UsageError("--area takes x, y, width and height in pixels, as in 320,0,1280,1080");
  }
  return {{area_[0], area_[1], area_[2], area_[3]}, turn_};
}

}  // namespace amble::cli
