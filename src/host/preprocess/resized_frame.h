#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "amble/preprocessor.h"
#include "kernels/colors.h"

namespace amble::host {

/// How one axis of a frame is resized: `length` pixels from `start` on become `scaled` pixels, of
/// which `count` from `first` on are wanted.
struct ResizedAxis {
  int start = 0;
  int length = 0;
  int scaled = 0;
  int first = 0;
  int count = 0;
  bool mirrored = false;  ///< The scaled pixels are counted from the far end.
};

/// Pixels of 3 or 4 bytes. Lane i holds colour `colors[i]`, counted in the network's colour order.
struct PixelLanes {
  int count = 3;
  std::array<int, 3> colors = {0, 1, 2};
  /// With three lanes, all its entries must be alike. A fourth lane holds no colour.
  kernels::ByteMask mask;
};

/// An area of a frame, resized and in the network's colours, made a row at a time. YUV is resized
/// first and then converted, with no rounding in between.
class ResizedFrame {
 public:
  /// Prepares for frames of this one's size and format. `lanes` is for write_pixels.
  void plan(const Image& image, ColorOrder color, const PixelLanes& lanes,
            const ResizedAxis& across, const ResizedAxis& down);

  /// Borrows a resolved frame until the next call.
  void set(const Image& image);

  /// Whether write_pixels can make these lanes, which saves the way through planes.
  static bool writes_pixels(PixelFormat format, ColorOrder color, const PixelLanes& lanes);
  void write_pixels(int y, std::uint8_t* pixels);

  /// Writes the network's colours, or for a grey network the first plane alone. All three planes
  /// need room for whole groups of samples. The plan must have the default lanes.
  void write_planes(int y, const kernels::MutablePlanes& planes);

 private:
  // A resized index lies `weight` parts of the way from `first` to the frame index after it.
  struct Between {
    int first = 0;
    int weight = 0;
  };

  static Between locate(const ResizedAxis& axis, int index, int parts);
  void plan_samples(const ResizedAxis& across, int pixels_a_step, int step_bytes,
                    std::span<const int> offsets, int row_bytes, kernels::ResamplePlan& plan);
  kernels::RowPair source_rows(int plane, int y) const;
  kernels::FineYuv resample_yuv(int y);

  Image image_;
  ColorOrder color_ = ColorOrder::rgb;
  PixelLanes lanes_;
  bool blue_first_ = false;  // Then U and V swap their parts.
  kernels::YuvFactors factors_;
  int width_ = 0;
  std::vector<Between> rows_;
  kernels::ResamplePlan colors_;  // Or, for YUV, the luma.
  kernels::ResamplePlan chroma_;
  std::vector<kernels::SampleTap> taps_;
  std::vector<kernels::CacheLine> samples_;  // Of the row at hand.
};

}  // namespace amble::host
