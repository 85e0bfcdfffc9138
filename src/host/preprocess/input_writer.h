#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "amble/preprocessor.h"
#include "host/preprocess/fitted_frame.h"
#include "kernels/levels.h"

// The second half of the Preprocessor: a fitted frame's rows into a device's input tensor.
namespace amble::host {

/// One sample of an input tensor. Addresses count from the start of the sample's bytes.
struct InputSample {
  TensorSpec tensor;  ///< Checked, of shape 1xCxHxW.
  /// Here `scale` and `bias` lead from a pixel level straight to a code.
  std::vector<ChannelSource> channels;
  int step = 1;
  std::uint8_t fill = 0;
};

/// Writes a layout that keeps up to three channels of each pixel together, whole pixels at a time.
class PixelWriter {
 public:
  /// Nothing if the layout is of another kind.
  static std::optional<PixelWriter> make(const InputSample& sample);

  /// What the frame's lanes must hold.
  const PixelLanes& lanes() const { return lanes_; }
  void write(const InputSample& sample, FittedFrame& frame, std::byte* bytes);

 private:
  void write_row(const TensorSpec& tensor, FittedFrame& frame, int y, MutableBytes row);

  PixelLanes lanes_;
  kernels::LevelMap map_;  // Unused if it has a mask, which the lanes then apply.
  std::vector<std::uint8_t> levels_;
  std::vector<std::byte> codes_;
  std::vector<std::byte> bar_;  // A row of the letterbox's bars, once one has been made.
};

/// Writes any layout: it makes a strip of rows for each channel, and transfers that, unless the
/// layout has such rows itself.
class StripWriter {
 public:
  StripWriter() = default;
  explicit StripWriter(const InputSample& sample);

  void write(const InputSample& sample, FittedFrame& frame, std::byte* bytes);

 private:
  struct Strip {
    TensorSpec from;
    TensorSpec to;
  };

  void encode_row(const InputSample& sample, kernels::Planes planes, int dy, std::byte* codes,
                  std::int64_t channel_stride);
  void encode_strip(const InputSample& sample, FittedFrame& frame, int top, const TensorSpec& strip,
                    std::byte* bytes);

  std::vector<Strip> strips_;
  std::vector<kernels::LevelMap> maps_;
  std::vector<std::uint8_t> phases_;  // One row, as [colour][x % step][x / step].
  std::vector<std::byte> bar_;        // A row of the letterbox's bars, as [channel][x].
  std::vector<std::byte> codes_;      // [channel][row][x]
};

}  // namespace amble::host
