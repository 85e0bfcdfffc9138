#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "amble/geometry.h"
#include "amble/tensor.h"

namespace amble {

/// All have 8 bits a sample.
enum class PixelFormat { unstated, rgb, bgr, grey, rgba, bgra, nv12, i420, yuyv, nv21 };

/// How YUV stands for colours. HD cameras and video mostly use BT.709, and JPEG uses BT.601.
enum class YuvMatrix { bt601, bt709 };

/// A borrowed frame. Packed formats use the first plane alone. For NV12, NV21 and I420, a null
/// plane follows the one before it directly, by default at the first plane's pitch. Otherwise a
/// stride of 0 means that rows have no gaps. Strides count bytes, and are negative for a bottom-up
/// frame.
struct Image {
  PixelFormat format = PixelFormat::unstated;
  Size size;
  std::array<const std::uint8_t*, 3> planes = {};
  std::array<std::ptrdiff_t, 3> strides = {};
  YuvMatrix matrix = YuvMatrix::bt601;  ///< Only the YUV formats have a matrix and a range.
  bool full_range = false;              ///< Black to white is 0 to 255, and not 16 to 235.
  View view;
};

enum class ColorOrder { rgb, bgr, grey };

/// Where one channel of the device's input comes from: its element (y, x) is `color` of the fitted
/// photo's pixel (y * step + dy, x * step + dx), normalised, times `scale`, plus `bias`.
struct ChannelSource {
  int color = 0;
  int dy = 0;
  int dx = 0;
  float scale = 1;
  float bias = 0;

  bool operator==(const ChannelSource&) const = default;
};

/// How a photo becomes the network's input: fitted to `size`, then (pixel - mean) / std.
struct Preprocessing {
  Size size;  ///< If empty, it is taken from the tensor.
  Fit fit = Fit::letterbox;
  ColorOrder color = ColorOrder::rgb;
  std::array<float, 3> mean = {0, 0, 0};  ///< In the network's colour order, for pixels 0 to 255.
  std::array<float, 3> std = {255, 255, 255};
  std::uint8_t fill = 114;     ///< The pixel value of a letterbox's bars.
  bool channels_last = false;  ///< The tensor's logical axes are NHWC and not NCHW.
  /// A folded preamble that moves or scales pixels. Empty for one channel a colour, as it is.
  std::vector<ChannelSource> channels;
  int step = 1;

  bool operator==(const Preprocessing&) const = default;
};

/// Resizes, converts, normalises, quantizes and lays out a frame in one pass.
///
/// An object serves one thread at a time, so give each thread a copy. It allocates only when the
/// size, format or view of the frames changes.
class AMBLE_API Preprocessor {
 public:
  Preprocessor(Preprocessing settings, TensorSpec tensor);
  Preprocessor(const Preprocessor& other);
  Preprocessor(Preprocessor&& other) noexcept;
  Preprocessor& operator=(Preprocessor other) noexcept;
  ~Preprocessor();

  /// Writes frame `sample` of the batch into `buffer`, of at least buffer_size(tensor()) bytes.
  /// The layout's padding gets the code nearest to the value 0.
  void run(const Image& image, MutableBytes buffer, int sample = 0);

  const Preprocessing& settings() const;
  const TensorSpec& tensor() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace amble
