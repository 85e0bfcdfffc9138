#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "amble/preprocessor.h"
#include "host/preprocess/resized_frame.h"

namespace amble::host {

/// A frame as the network sees it: cut, turned, resized and placed between its bars. It is made a
/// row at a time, from the top down.
class FittedFrame {
 public:
  /// With `lanes`, its rows are read by write_pixels. Without, they are read by planes.
  FittedFrame(const Preprocessing& settings, const std::optional<PixelLanes>& lanes);

  /// Borrows the frame until the next call. Throws if it is not usable.
  void set(const Image& image);

  /// Whether row `y` holds nothing but the letterbox's fill.
  bool is_bar(int y) const { return y < shown_.y || y >= shown_.y + shown_.height; }

  /// A run of levels for each of the network's colours, valid until the next call.
  kernels::Planes planes(int y);
  void write_pixels(int y, std::uint8_t* pixels);

 private:
  void plan(const Image& image);
  bool is_sideways() const { return image_.view.turn % 180 != 0; }
  std::uint8_t* strip_row(int color, int row);
  std::uint8_t* sideways_row(int color, int row);
  void turn_strip(int top);

  Size size_;
  Fit fit_;
  ColorOrder color_;
  std::uint8_t fill_;
  std::optional<PixelLanes> lanes_;
  std::vector<std::uint8_t> bar_;         // A row of the fill, as a plane.
  std::vector<std::uint8_t> bar_pixels_;  // The same as pixels.

  Image image_;
  Rect shown_;  // Where the frame lies in the network's input.
  ResizedFrame resized_;
  bool writes_in_place_ = false;  // Rows go from resized_ straight to pixels.

  // Rows of the input, as planes. There is one unless the frame is turned by a quarter.
  std::vector<kernels::CacheLine> strip_;
  int strip_top_ = 0;
  int strip_end_ = 0;
  // For a quarter turn, all of the resized frame. Its rows are the input's columns.
  std::vector<kernels::CacheLine> sideways_;
};

}  // namespace amble::host
