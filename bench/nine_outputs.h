#pragma once

#include "case_frames.h"
#include "hand_written.h"

namespace amble::bench {

/// The yolov8n case as Rockchip exports that model. Each of its three grids has the box bins, the
/// class probabilities, and their sum clipped to 1.
class NineOutputs {
 public:
  NineOutputs(const std::filesystem::path& folder, HandWritten::Order order);

  Decoder decoder(bool reads_sum) const;

  std::vector<TensorSpec> tensors;
  std::vector<FrameValues> values;
};

}  // namespace amble::bench
