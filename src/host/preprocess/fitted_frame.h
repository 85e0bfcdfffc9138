#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "amble/preprocessor.h"
#include "base/placement.h"
#include "kernels/resample.h"

namespace amble::host {

/// A frame as the network sees it, resized and placed, made a row at a time. Its pixels are quads
/// of four bytes.
class FittedFrame {
 public:
  /// Lane i of a quad holds colour `lane_colors[i]`, counted in the network's colour order.
  FittedFrame(const Preprocessing& settings, std::array<int, 4> lane_colors);

  /// Borrows the frame until the next call. Throws if it is not usable.
  void set(const Image& image);

  /// Whether row `y` holds nothing but the letterbox's fill.
  bool is_bar(int y) const {
    return y < placement_.top || y >= placement_.top + placement_.scaled.height;
  }

  /// Valid until the next call.
  const std::uint8_t* row(int y);

 private:
  struct FrameRow {
    int y = -1;
    std::vector<std::uint8_t> bytes;
  };

  void plan(const Image& image);
  const std::uint8_t* frame_row(int y);
  kernels::RowPair frame_rows(int y);

  Size size_;
  Fit fit_;
  ColorOrder color_;
  std::uint8_t fill_;
  std::array<int, 4> lane_colors_;

  Image image_;
  Placement placement_;
  int left_ = 0;   // The columns that show the frame.
  int right_ = 0;  // One past the last.
  std::vector<std::int32_t> windows_;
  std::vector<std::uint8_t> picks_;
  std::vector<std::uint8_t> weights_;
  // Even and odd rows of the frame that cannot be read in place: YUV, or shorter than a window.
  std::array<FrameRow, 2> copies_;
  std::vector<std::uint8_t> bar_;
  std::vector<std::uint8_t> row_;
};

}  // namespace amble::host
