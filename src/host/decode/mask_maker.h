#pragma once

#include <span>
#include <vector>

#include "host/bound/routine.h"
#include "host/decode/frame_mapping.h"

namespace amble {

/// Makes masks inside their boxes only. Prototypes are computed a cell (a few pixels of one row) at
/// a time, when a box first needs them, and then serve the frame's other boxes.
class MaskMaker {
 public:
  MaskMaker(const TensorSheet& prototypes, std::span<const Source> sources);

  /// Forgets the prototypes of the previous frame.
  void start_frame();

  /// Appends the mask's pixels. `box` is in the pixels of the mapping's frame.
  Mask make(const Frame& frame, std::span<const float> coefficients, const Box& box,
            const FrameMapping& mapping, std::vector<std::uint8_t>& pixels);

  /// How many prototype pixels have been computed for this frame.
  std::size_t computed_pixels() const;

 private:
  // Prototype rows and cells, with the ends not included.
  struct Window {
    int top = 0;
    int bottom = 0;
    int first_cell = 0;
    int end_cell = 0;
  };

  Window place_taps(const Mask& mask, const FrameMapping& mapping);
  void compute_prototypes(const Frame& frame, const Window& window);
  void compute_cells(const Frame& frame, std::span<const int> cells);
  void widen_rows(std::span<const float> coefficients, const Window& window);

  Routine routine_;
  Size size_;
  int cells_across_;
  hwy::AlignedVector<float> prototypes_;     // [cell][prototype][lane_group]
  std::vector<std::uint8_t> computed_;       // By cell.
  std::vector<std::int32_t> first_columns_;  // For each column of the mask, in whole groups.
  std::vector<float> column_weights_;
  std::vector<Tap> row_taps_;
  std::vector<float> sums_;       // One row of the window.
  std::vector<float> wide_rows_;  // Each row of the window, resized to the mask's width.
};

}  // namespace amble
