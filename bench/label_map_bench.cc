// The `segment` kernel against ONNX Runtime's Resize and ArgMax.
#include <benchmark/benchmark.h>

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "base/element.h"
#include "graph/onnx_io.h"
#include "graph/session.h"
#include "host/label_map.h"
#include "support/taps.h"

namespace amble {
namespace {

constexpr int classes = 19;
constexpr Size source = {256, 128};
constexpr Size frame = {2048, 1024};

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

void segment_kernel(benchmark::State& state, int grain) {
  const Tensor scores = class_scores(grain);
  LabelResizer resizer(classes, source, test::linear_taps(source.width, frame.width),
                       test::linear_taps(source.height, frame.height));
  std::vector<std::uint16_t> labels(std::size_t{frame.width} * frame.height);
  while (state.KeepRunning()) resizer.run(elements<float>(scores), labels);
}

void segment_onnxruntime(benchmark::State& state, int grain) {
  const Session session(parse_graph(R"(
      <ir_version: 9, opset_import: ["": 18]>
      tail (float[1,19,128,256] scores) => (int64[1,1024,2048] labels) {
        sizes = Constant<value_ints=[1,19,1024,2048]>()
        large = Resize<mode="linear">(scores, , , sizes)
        labels = ArgMax<axis=1, keepdims=0>(large)
      })",
                                    "the tail"));
  const Tensor scores = class_scores(grain);
  std::vector<Tensor> outputs;
  session.run({&scores, 1}, outputs);
  while (state.KeepRunning()) session.run({&scores, 1}, outputs);
}

BENCHMARK_CAPTURE(segment_kernel, smooth, 32)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(segment_onnxruntime, smooth, 32)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(segment_kernel, noise, 1)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(segment_onnxruntime, noise, 1)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace amble
