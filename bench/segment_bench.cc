// The `segment` task against ONNX Runtime's Resize and ArgMax.
#include <benchmark/benchmark.h>

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "amble/convert.h"
#include "base/element.h"
#include "compare.h"
#include "fuse/fuse.h"
#include "graph/onnx_io.h"
#include "graph/session.h"
#include "infer/infer.h"
#include "support/raw_frame.h"

namespace amble::bench {
namespace {

constexpr int classes = 19;
constexpr Size source = {256, 128};
constexpr Size frame = {2048, 1024};
// The share of pixels in which two classes may tie, so that rounding decides.
constexpr double most_ties = 0.001;

// Each class is noise, drawn every `grain` source pixels and interpolated between.
Tensor class_scores(int grain) {
  Tensor scores = {.shape = {1, classes, source.height, source.width}};
  scores.bytes.resize(sizeof(float) * classes * source.height * source.width);
  cv::Mat planes(classes * source.height, source.width, CV_32F, scores.bytes.data());
  cv::Mat coarse(planes.rows / grain, planes.cols / grain, CV_32F);
  cv::RNG(1).fill(coarse, cv::RNG::NORMAL, 0, 3);
  cv::resize(coarse, planes, planes.size(), 0, 0, cv::INTER_CUBIC);
  return scores;
}

double share_that_differs(const Results& results, const Tensor& labels) {
  const auto dense = elements<std::int64_t>(labels);
  double count = 0;
  for (std::size_t i = 0; i < dense.size(); ++i) {
    count += dense[i] != results.class_map.at(i) ? 1 : 0;
  }
  return count / static_cast<double>(dense.size());
}

// The decoder starts from a device's int8 buffer. ONNX Runtime is handed floats.
void segment(benchmark::State& state, int grain) {
  const graph::Graph tail = graph::parse_graph(R"(
      <ir_version: 9, opset_import: ["": 18]>
      tail (float[1,19,128,256] scores) => (int64[1,1024,2048] labels) {
        sizes = Constant<value_ints=[1,19,1024,2048]>()
        large = Resize<mode="linear">(scores, , , sizes)
        labels = ArgMax<axis=1, keepdims=0>(large)
      })",
                                               "the tail");
  Tensor scores = class_scores(grain);
  const TensorSpec spec =
      test::in_device_layout({"scores", ElementType::int8, scores.shape, {{0.1f}}}, 0);
  std::vector<std::byte> buffer(buffer_size(spec));
  pack(spec, elements<float>(scores), buffer);
  unpack(spec, buffer, elements<float>(scores));
  Decoder decoder = fuse::make_decoder(tail, {spec}, infer::infer_task(tail), frame, Engine::fused);
  Results results;
  const graph::Session session(tail);
  std::vector<Tensor> outputs;
  const Side fused = {"fused",
                      [&](std::size_t) { decoder.decode(std::array{Bytes(buffer)}, results); }};
  const Side dense = {"ort", [&](std::size_t) { session.run({&scores, 1}, outputs); }};
  fused.run(0);
  dense.run(0);
  if (share_that_differs(results, outputs[0]) > most_ties) {
    state.SkipWithError("the two class maps differ");
    return;
  }
  compare(state, {fused, dense}, Cache::warm, 1, 1);
}

BENCHMARK_CAPTURE(segment, smooth, 32)->Iterations(7)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(segment, noise, 1)->Iterations(7)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace amble::bench
