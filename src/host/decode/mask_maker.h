#pragma once

#include <span>
#include <vector>

#include "host/bound/routine.h"
#include "host/decode/frame_mapping.h"

namespace amble::host {

/// Makes the masks of detections. A mask is the sum of the prototype planes, weighted by the
/// detection's coefficients, resized to the frame and compared with 0. Only the pixels inside its
/// box are made.
///
/// The prototypes are computed in cells, each a few neighbouring pixels of one row, and only where
/// a box covers them. They are computed a band of rows at a time, and all boxes use a band while it
/// is still in the nearest cache.
class MaskMaker {
 public:
  MaskMaker(const TensorSheet& prototypes, std::span<const BoundInput> inputs);

  struct Detections {
    std::span<const Box> boxes;  ///< In the pixels of the mapping's frame.
    const float* coefficients = nullptr;
    std::size_t stride = 0;  ///< From one detection's coefficients to the next one's.
  };

  /// Writes an entry of `masks` for each detection, and appends their pixels.
  void make(const kernels::Frame& frame, const Detections& detections, const FrameMapping& mapping,
            Mask* masks, std::vector<std::uint8_t>& pixels);

  /// How many prototype pixels the last call has computed.
  std::size_t computed_pixels() const { return computed_cells_ * kernels::lane_group; }

 private:
  // Prototype rows and cells, with the ends not included.
  struct Window {
    int top = 0;
    int bottom = 0;
    int first_cell = 0;
    int end_cell = 0;

    int cells() const { return end_cell - first_cell; }
  };

  // The bilinear taps of one axis of a mask. Each blends prototype pixel `first` with the next.
  struct Taps {
    void place(double start, double step, int count, int original_size);

    std::vector<std::int32_t> firsts;
    std::vector<float> weights;
  };

  // A mask that is being made.
  struct Draft {
    Mask* mask = nullptr;
    const float* coefficients = nullptr;
    Window window;
    Taps columns;  // In whole groups, and from the window's first cell.
    Taps rows;
    std::size_t first_sum = 0;  // Where its window lies in sums_.
  };

  void place_taps(const FrameMapping& mapping, Draft& draft) const;
  void compute_band(const kernels::Frame& frame, int top, std::span<const Draft> drafts);
  void weigh_band(int top, const Draft& draft);
  void resize(const Draft& draft, std::vector<std::uint8_t>& pixels);

  Routine routine_;
  Size size_;
  int cells_across_;
  int band_rows_;
  // A copy of the routine's workspace for each of its runs in a band, so that no result is moved.
  hwy::AlignedVector<float> batches_;
  std::vector<std::size_t> places_;  // Where each cell of the band lies in batches_.
  std::vector<std::size_t> window_places_;
  std::vector<Draft> drafts_;
  std::vector<float> sums_;
  std::vector<float> wide_rows_;  // Each row of a window, resized to the mask's width.
  std::size_t computed_cells_ = 0;
};

}  // namespace amble::host
