// Letterboxing into a device's input, against cv::resize to the same picture size alone.

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <string>
#include <vector>

#include "amble/convert.h"
#include "amble/preprocessor.h"
#include "base/error.h"
#include "base/shape.h"
#include "compare.h"

namespace amble::bench {
namespace {

// One frame of noise or, cold, more copies than any cache holds.
std::vector<cv::Mat> noise(Size size, Cache cache) {
  cv::Mat frame(size.height, size.width, CV_8UC3);
  cv::randu(frame, 0, 256);
  std::vector<cv::Mat> frames = {frame};
  while (cache == Cache::cold && frames.size() * frame.total() * frame.elemSize() < cold_bytes) {
    frames.push_back(frame.clone());
  }
  return frames;
}

struct Input {
  std::string name;
  std::string order;
  int channel_padding = 0;
  ElementType type = ElementType::int8;
  Preprocessing settings;
  PixelFormat format = PixelFormat::bgr;
};

Side letterboxing(const std::vector<cv::Mat>& frames, const Input& input) {
  const std::int64_t step = input.settings.step;
  TensorSpec tensor = {"images", input.type, {1, 3 * step * step, 640 / step, 640 / step}};
  if (input.type == ElementType::int8) tensor.quantization = {{1.0f / 255}, {-128}};
  tensor.layout = make_layout(tensor.type, tensor.shape, input.order,
                              {.padding = {{}, {0, input.channel_padding}, {}, {}}});
  return {input.name,
          [&frames, format = input.format, preprocessor = Preprocessor(input.settings, tensor),
           buffer = std::vector<std::byte>(buffer_size(tensor))](std::size_t number) mutable {
            const cv::Mat& frame = frames[number];
            preprocessor.run({format, {frame.cols, frame.rows}, {frame.data}}, buffer);
          }};
}

// The class scores of a 640x640 detector's finest grid, as the dense engine reads them.
void unpack_scores(benchmark::State& state) {
  TensorSpec tensor = {"scores", ElementType::int8, {1, 80, 80, 80}, {{0.1f}, {3}}};
  tensor.layout =
      make_layout(tensor.type, tensor.shape, "nhwc", {.padding = {{}, {0, 48}, {}, {}}});
  const std::vector<std::byte> buffer(buffer_size(tensor));
  std::vector<float> values(element_count(tensor.shape));
  while (state.KeepRunning()) unpack(tensor, buffer, values);
}

std::vector<Input> inputs() {
  Preprocessing focus = {.step = 2};
  for (int i = 0; i < 12; ++i) focus.channels.push_back({i % 3, i / 3 % 2, i / 6});
  const Preprocessing imagenet = {.mean = {124, 116, 104}, .std = {58, 57, 57}};
  return {{"nhwc4", "nhwc", 1},
          {"nhwc3", "nhwc"},
          {"nhwc4_mean_std", "nhwc", 1, ElementType::int8, imagenet},
          {"nhwc16", "nhwc", 13},
          {"nchw", "nchw"},
          {"nchw_float32", "nchw", 0, ElementType::float32},
          {"focus_nhwc16", "nhwc", 4, ElementType::int8, focus},
          {"nhwc4_from_nv12", "nhwc", 1, ElementType::int8, {}, PixelFormat::nv12}};
}

void preprocess(benchmark::State& state, Size size, Cache cache) {
  cv::setNumThreads(1);
  const std::vector<cv::Mat> frames = noise(size, cache);
  cv::Mat small;
  std::vector<Side> sides = {{"cv_resize", [&](std::size_t number) {
                                cv::resize(frames[number], small, {640, 360}, 0, 0,
                                           cv::INTER_LINEAR);
                              }}};
  for (const Input& input : inputs()) sides.push_back(letterboxing(frames, input));
  compare(state, sides, cache, 1, frames.size());
}

[[maybe_unused]] const bool preprocess_is_registered = [] {
  for (const Cache cache : {Cache::warm, Cache::cold}) {
    for (const Size size : {Size{1920, 1080}, Size{1600, 900}}) {
      const std::string name = text("preprocess/{}/{}x{}", name_of(cache), size.width, size.height);
      benchmark::RegisterBenchmark(name, preprocess, size, cache)
          ->Iterations(40)
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}();

BENCHMARK(unpack_scores)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace amble::bench
