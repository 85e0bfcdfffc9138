// Letterboxing a camera's frame into a 640x640 input, against OpenCV and against moving the bytes.

#include <algorithm>
#include <cstring>
#include <memory>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <string>
#include <vector>

#include "amble/convert.h"
#include "base/error.h"
#include "base/shape.h"
#include "camera_frames.h"
#include "compare.h"
#include "host/preprocess/image.h"

namespace amble::bench {
namespace {

struct DeviceInput {
  std::string name = "amble";
  std::string order = "nhwc";
  int channel_padding = 0;
  ElementType type = ElementType::int8;
  Preprocessing settings;
  int turn = 0;
};

TensorSpec tensor_of(const DeviceInput& input) {
  const std::int64_t step = input.settings.step;
  TensorSpec tensor = {"images", input.type, {1, 3 * step * step, 640 / step, 640 / step}};
  if (input.type == ElementType::int8) tensor.quantization = {{1.0f / 255}, {-128}};
  tensor.layout = make_layout(tensor.type, tensor.shape, input.order,
                              {.padding = {{}, {0, input.channel_padding}, {}, {}}});
  return tensor;
}

// OpenCV aligns its memory as a device does.
cv::Mat buffer_for(const DeviceInput& input) {
  return cv::Mat::zeros(640, static_cast<int>(buffer_size(tensor_of(input)) / 640), CV_8UC1);
}

Side letterboxing(const CameraFrames& frames, const DeviceInput& input, const cv::Mat& buffer) {
  Preprocessor preprocessor(input.settings, tensor_of(input));
  return {input.name,
          [&frames, turn = input.turn, preprocessor, buffer](std::size_t frame) mutable {
            Image image = frames.image(frame);
            image.view.turn = turn;
            preprocessor.run(image, std::as_writable_bytes(std::span(buffer.data, buffer.total())));
          }};
}

// The most that two int8 pictures differ by.
double difference(const cv::Mat& a, const cv::Mat& b) {
  const auto codes = [](const cv::Mat& m) { return cv::Mat(640, 640 * 3, CV_8SC1, m.data); };
  return cv::norm(codes(a), codes(b), cv::NORM_INF);
}

void against_opencv(benchmark::State& state, PixelFormat format, Size size, Cache cache) {
  cv::setNumThreads(1);
  const CameraFrames frames(format, size, cache);
  const cv::Mat own = buffer_for({});
  cv::Mat other(640, 640, CV_8UC3);
  cv::Mat picture = other.rowRange(140, 500);
  const auto add_bars_and_sign = [&] {
    std::memset(other.ptr(0), 114 ^ 0x80, 140 * other.step);
    std::memset(other.ptr(500), 114 ^ 0x80, 140 * other.step);
    cv::Mat bytes = picture.reshape(1);
    cv::bitwise_xor(bytes, 0x80, bytes);
  };
  PlaneResizer planes;
  const std::vector<Side> sides = {
      letterboxing(frames, {}, own),
      {"opencv",
       [&](std::size_t frame) {
         planes.to_rgb(frames.image(frame), picture);
         add_bars_and_sign();
       }},
      {"opencv_picture_only",
       [&](std::size_t frame) { planes.to_rgb(frames.image(frame), picture); }},
      {"floor",
       [&](std::size_t frame) {
         frames.touch_rows(frame, 360);
         std::memset(other.data, 1, 640 * other.step);
       }},
      without_avx512(letterboxing(frames, {}, own))};
  sides[0].run(0);
  sides[1].run(0);
  // Resizing the planes rounds Y, U and V, and leaves the chroma at half the size.
  const bool is_near = difference(own, other) <= (host::is_yuv(format) ? 5 : 1);
  cv::resize(frames.rgb(), picture, picture.size(), 0, 0, cv::INTER_LINEAR);
  add_bars_and_sign();
  if (!is_near || difference(own, other) > 1) {
    return state.SkipWithError("Amble and OpenCV give different pictures");
  }
  compare(state, sides, cache, 1, frames.size());
}

std::vector<DeviceInput> device_inputs() {
  Preprocessing focus = {.step = 2};
  for (int i = 0; i < 12; ++i) focus.channels.push_back({i % 3, i / 3 % 2, i / 6});
  const Preprocessing imagenet = {.mean = {124, 116, 104}, .std = {58, 57, 57}};
  return {{"nhwc3", "nhwc"},
          {"nhwc4", "nhwc", 1},
          {"nhwc4_mean_std", "nhwc", 1, ElementType::int8, imagenet},
          {"nhwc16", "nhwc", 13},
          {"nchw", "nchw"},
          {"focus_nhwc16", "nhwc", 4, ElementType::int8, focus},
          {.name = "nhwc3_turned", .turn = 90}};
}

void into_layouts(benchmark::State& state, PixelFormat format, Size size, Cache cache) {
  const CameraFrames frames(format, size, cache);
  std::vector<Side> sides;
  for (const DeviceInput& input : device_inputs()) {
    sides.push_back(letterboxing(frames, input, buffer_for(input)));
  }
  compare(state, sides, cache, 1, frames.size());
}

void into_floats(benchmark::State& state, PixelFormat format, Size size, Cache cache) {
  const CameraFrames frames(format, size, cache);
  const DeviceInput input = {"amble", "nchw", 0, ElementType::float32};
  const cv::Mat buffer = buffer_for(input);
  const auto write = [&](std::size_t) { std::memset(buffer.data, 1, buffer.total()); };
  const std::vector<Side> sides = {
      {"write", write}, letterboxing(frames, input, buffer), {"floor", [&](std::size_t frame) {
                                                                frames.touch_rows(frame, 360);
                                                                write(frame);
                                                              }}};
  sides[1].run(0);
  cv::Mat picture;
  cv::Mat expected;
  cv::resize(frames.rgb(), picture, {640, 360}, 0, 0, cv::INTER_LINEAR);
  cv::extractChannel(picture, expected, 2);
  expected.convertTo(expected, CV_32F, 1.0 / 255);
  const cv::Mat blue = cv::Mat(3 * 640, 640, CV_32F, buffer.data).rowRange(1420, 1780);
  if (cv::norm(blue, expected, cv::NORM_INF) > 1.01 / 255) {
    return state.SkipWithError("Amble and OpenCV give different pictures");
  }
  compare(state, sides, cache, 1, frames.size());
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

[[maybe_unused]] const bool preprocess_registered = [] {
  for (const Cache cache : {Cache::warm, Cache::cold}) {
    const auto add = [&](std::string_view part, auto* function, PixelFormat format, int height) {
      const std::string name = text("preprocess/{}/{}/{}/{}p", part, name_of(cache),
                                    host::pixel_format_names[static_cast<int>(format)], height);
      benchmark::RegisterBenchmark(name, function, format, Size{height / 9 * 16, height}, cache)
          ->Iterations(30)
          ->Unit(benchmark::kMillisecond);
    };
    using enum PixelFormat;
    for (const PixelFormat format : {nv12, i420, yuyv, bgr}) {
      for (const int height : {720, 900, 1080, 1440}) add("opencv", against_opencv, format, height);
    }
    for (const PixelFormat format : {nv12, bgr}) {
      add("layouts", into_layouts, format, 1080);
      for (const int height : {720, 1080}) add("float32", into_floats, format, height);
    }
  }
  return true;
}();

BENCHMARK(unpack_scores)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace amble::bench
