#pragma once

#include <cstdint>
#include <vector>

#include "amble/results.h"

namespace amble::host {

/// The last step of decoding a View of a frame. The tasks treat what the view shows as a frame of
/// its own, and this turns their results back and moves them into the whole frame.
class ViewMapping {
 public:
  /// An empty `frame` stands for the network's input. Throws if the view does not suit the frame.
  void set(const View& view, Size frame);

  /// The size of the frame that the tasks are to assume.
  Size size() const { return size_; }

  void move_to_frame(Results& results);

  /// Adds a mask to results that have been moved. `make` finds box `index` as it was in the view,
  /// and makes the mask there.
  template <typename Make>
  void add_mask(std::size_t index, Results& results, const Make& make) {
    if (is_whole_ || index >= results.boxes.size() || index >= boxes_.size()) return make();
    const Box moved = results.boxes[index];
    results.boxes[index] = boxes_[index];
    try {
      make();
    } catch (...) {
      results.boxes[index] = moved;
      throw;
    }
    results.boxes[index] = moved;
    move_mask(results.masks[index], results.mask_pixels);
  }

 private:
  void move_boxes(Results& results) const;
  void move_mask(Mask& mask, std::vector<std::uint8_t>& pixels);
  void move_class_map(std::vector<std::uint16_t>& class_map);

  View view_;
  Size frame_;
  Size size_;
  bool is_whole_ = true;  // Then there is nothing to move.
  // Results as they were in the view.
  std::vector<Box> boxes_;
  std::vector<std::uint8_t> mask_pixels_;
  std::vector<std::uint16_t> class_map_;
};

}  // namespace amble::host
