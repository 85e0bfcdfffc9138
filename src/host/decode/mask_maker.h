#pragma once

#include <span>
#include <vector>

#include "host/bound/routine.h"
#include "host/decode/frame_mapping.h"

namespace amble::host {

/// Makes the mask of a detection: the sum of the prototype planes, weighted by the detection's
/// coefficients, resized to the frame and compared with 0. Only the pixels inside the box are made.
///
/// The prototypes are computed in cells, each a few neighbouring pixels of one row. A cell is
/// computed when a box first covers it, and is kept for the other boxes of the frame.
class MaskMaker {
 public:
  MaskMaker(const TensorSheet& prototypes, std::span<const BoundInput> inputs);

  /// Forgets the prototypes of the previous frame.
  void start_frame();

  /// Appends the mask's pixels. `box` is in the pixels of the mapping's frame.
  Mask make(const kernels::Frame& frame, std::span<const float> coefficients, const Box& box,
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

  struct Cell {
    int across = 0;
    int y = 0;
  };

  // The bilinear taps of one axis of a mask. Each blends prototype pixel `first` with the next.
  struct Taps {
    void place(double start, double step, int count, int original_size);

    std::vector<std::int32_t> firsts;
    std::vector<float> weights;
  };

  Window place_taps(const Mask& mask, const FrameMapping& mapping);
  float* next_batch();
  void compute_cells(const kernels::Frame& frame, std::span<const Cell> cells);
  void compute_prototypes(const kernels::Frame& frame, const Window& window);
  void widen_rows(std::span<const float> coefficients, const Window& band, float* out);
  void blend_rows(const Window& window, int width, std::uint8_t* pixels) const;

  Routine routine_;
  Size size_;
  int cells_across_;
  // A copy of the routine's workspace for each of its runs, so that no result is moved.
  hwy::AlignedVector<float> batches_;
  std::size_t used_ = 0;             // The part of batches_ that this frame has filled.
  std::vector<std::size_t> places_;  // Where each cell lies in batches_, if it is computed.
  std::vector<std::size_t> band_cells_;
  Taps columns_;  // In whole groups, and from the window's first cell.
  Taps rows_;
  std::vector<float> sums_;       // A band of the window.
  std::vector<float> wide_rows_;  // Each row of the window, resized to the mask's width.
};

}  // namespace amble::host
