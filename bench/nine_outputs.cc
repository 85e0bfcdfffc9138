#include "nine_outputs.h"

#include <algorithm>
#include <cmath>

#include "amble/load.h"
#include "base/error.h"
#include "base/shape.h"
#include "fuse/fuse.h"
#include "infer/head/head_tail.h"

namespace amble::bench {
namespace {

Layout layout_for(const Shape& shape, HandWritten::Order order) {
  if (order == HandWritten::Order::nc1hwc2) {
    return make_layout(ElementType::int8, shape, "nchwc", {.block = 16});
  }
  return make_layout(ElementType::int8, shape, order == HandWritten::Order::nchw ? "nchw" : "nhwc");
}

}  // namespace

NineOutputs::NineOutputs(const std::filesystem::path& folder, HandWritten::Order order)
    : values(read_frames(folder)) {
  constexpr float steps = 255;
  const Quantization unit = {{1 / steps}, {-128}};
  const std::vector<TensorSpec> stored = load_decoder(folder).tensors();
  for (std::size_t i = 0; i < stored.size(); i += 2) {
    const TensorSpec& scores = stored[i + 1];
    const TensorSpec sums = {
        text("sums{}", i / 2), scores.type, {1, 1, scores.shape[2], scores.shape[3]}, unit};
    tensors.insert(tensors.end(),
                   {stored[i], {scores.name, scores.type, scores.shape, unit}, sums});
    for (FrameValues& frame : values) {
      for (float& score : frame[scores.name]) {
        score = std::round(steps / (1 + std::exp(-score))) / steps;
      }
      frame[sums.name] = across_channels(frame[scores.name], element_count(sums.shape),
                                         [](float a, float b) { return std::min(a + b, 1.0f); });
    }
  }
  for (TensorSpec& tensor : tensors) tensor.layout = layout_for(tensor.shape, order);
}

Decoder NineOutputs::decoder(bool reads_sum) const {
  const Task task = {.kind = TaskKind::detect,
                     .head = Head{.encoding = HeadEncoding::distributions,
                                  .strides = {8, 16, 32},
                                  .columns = {"box 64", "scores 80", "unused 1"},
                                  .formulas = {{"scores", "p"}},
                                  .channels_last = false}};
  const infer::HeadTail head = infer::make_head_tail(task, tensors, {640, 640});
  std::vector<host::GateHint> hints;
  for (std::size_t i = 0; reads_sum && i < tensors.size(); i += 3) {
    hints.push_back({.maxima = tensors[i + 2].name,
                     .tensor = tensors[i + 1].name,
                     .kind = host::GateHint::Kind::sum,
                     .limit = 1});
  }
  return fuse::make_decoder(head.tail, tensors, head.task, head.input_size, Engine::fused, hints);
}

}  // namespace amble::bench
