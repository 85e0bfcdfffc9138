// Amble against hand-written code: decoding alone, and the whole host side from NV12 to boxes.
#include <algorithm>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "amble/preprocessor.h"
#include "base/error.h"
#include "base/shape.h"
#include "floor.h"
#include "nine_outputs.h"

namespace amble::bench {
namespace {

using Style = HandWritten::Style;

Side by_hand(std::string name, HandWritten decoder, const std::shared_ptr<const Frames>& frames) {
  const auto results = std::make_shared<Results>();
  return {std::move(name),
          [=, decoder = std::move(decoder)](std::size_t frame) mutable {
            decoder.decode((*frames)[frame], *results);
          },
          results, [=](std::size_t frame) { frames->prepare(frame); }};
}

// All the sums, the classes where the sum passes, and the box where a class does. If `conf` is
// within the rounding of the sums, they prove nothing, and so it is all the classes in their place.
Floor sum_floor(const std::vector<TensorSpec>& tensors, const FrameValues& frame, float conf) {
  const bool sums_tell = conf > 3 * tensors[2].quantization.scales[0];
  Floor floor(tensors);
  for (std::size_t i = 0; i < tensors.size(); i += 3) {
    const std::vector<float>& sums = frame.at(tensors[i + 2].name);
    const std::vector<float> highest =
        across_channels(frame.at(tensors[i + 1].name), sums.size(),
                        [](float a, float b) { return std::max(a, b); });
    for (std::int64_t cell = 0; cell < std::ssize(sums); ++cell) {
      if (sums_tell) floor.add_cell(i + 2, cell);
      if (!sums_tell || sums[cell] > conf) floor.add_cell(i + 1, cell);
      if (highest[cell] > conf) floor.add_cell(i, cell);
    }
  }
  return floor;
}

void against_hand_written(benchmark::State& state, HandWritten::Order order, float conf,
                          Cache cache) {
  const std::filesystem::path folder = case_folder(state, "yolov8n");
  if (state.skipped()) return;
  const NineOutputs head(folder, order);
  const auto frames = std::make_shared<const Frames>(head.values, head.tensors, cache);
  const DecodeOptions options = {.conf = conf};
  const auto side = [&](const char* name, Style style) {
    return by_hand(name, HandWritten(head.tensors, style, options.conf, options.iou), frames);
  };
  std::vector<Floor> floors;
  floors.reserve(head.values.size());
  for (const FrameValues& frame : head.values) {
    floors.push_back(sum_floor(head.tensors, frame, conf));
  }
  const std::vector<Side> sides = {
      decoding("amble", head.decoder(true), frames, options),
      decoding("amble_no_sum", head.decoder(false), frames, options),
      without_avx512(decoding("amble", head.decoder(true), frames, options)),
      side("plain", {order}),
      side("tuned", {.order = order, .tuned = true}),
      side("tuned_no_sum", {.order = order, .reads_sum = false, .tuned = true}),
      reading(frames, floors)};
  compare(state, sides, cache, frames->size(), frames->size());
}

constexpr Size camera = {1920, 1080};
constexpr int side_of_input = 640;
constexpr int picture_height = 360;
constexpr int bar_height = (side_of_input - picture_height) / 2;

// Smooth, and inside the RGB gamut, so that resizing before or after converting gives one picture.
cv::Mat camera_frame() {
  cv::Mat frame(camera.height * 3 / 2, camera.width, CV_8UC1);
  cv::Mat luma = frame.rowRange(0, camera.height);
  cv::Mat chroma = frame.rowRange(camera.height, frame.rows).reshape(2);
  for (cv::Mat* plane : {&luma, &chroma}) {
    cv::Mat coarse(9, 16, plane->type());
    cv::RNG(1).fill(coarse, cv::RNG::UNIFORM, 100, 150);
    cv::resize(coarse, *plane, plane->size());
  }
  return frame;
}

// OpenCV's quickest way: it resizes the planes, and converts them into the letterbox in place.
class OpenCvLetterbox {
 public:
  void run(const cv::Mat& frame) {
    const cv::Size size(side_of_input, picture_height);
    cv::resize(frame.rowRange(0, camera.height), luma_, size);
    cv::resize(frame.rowRange(camera.height, frame.rows).reshape(2), chroma_, size / 2);
    cv::Mat picture = input.rowRange(bar_height, bar_height + picture_height);
    cv::cvtColorTwoPlane(luma_, chroma_, picture, cv::COLOR_YUV2RGB_NV12);
  }

  cv::Mat input{side_of_input, side_of_input, CV_8UC3, cv::Scalar::all(114)};

 private:
  cv::Mat luma_;
  cv::Mat chroma_;
};

void move_to_camera(Results& results) {
  constexpr float zoom = static_cast<float>(camera.width) / side_of_input;
  const auto x = [](float at) { return std::clamp<float>(at * zoom, 0, camera.width); };
  const auto y = [](float at) {
    return std::clamp<float>((at - bar_height) * zoom, 0, camera.height);
  };
  for (Box& box : results.boxes) box = {x(box.x0), y(box.y0), x(box.x1), y(box.y1)};
}

// All that the host does for a frame. The camera's frame and the device's outputs are both cold.
void whole_host_side(benchmark::State& state) {
  const std::filesystem::path folder = case_folder(state, "yolov8n");
  if (state.skipped()) return;
  cv::setNumThreads(1);
  const NineOutputs head(folder, HandWritten::Order::nchw);
  const Frames outputs(head.values, head.tensors, Cache::cold);
  const cv::Mat frame = camera_frame();
  const auto prepare = [&](std::size_t number) {
    outputs.prepare(number);
    flush(std::as_bytes(std::span(frame.data, frame.total())));
  };

  TensorSpec tensor = {
      "images", ElementType::uint8, {1, 3, side_of_input, side_of_input}, {{1.0f / 255}}};
  tensor.layout = make_layout(tensor.type, tensor.shape, "nhwc");
  Preprocessor preprocessor({}, tensor);
  cv::Mat input(side_of_input, side_of_input, CV_8UC3);
  Decoder decoder = head.decoder(true);
  const DecodeOptions options = {.source = camera};
  const auto ours = std::make_shared<Results>();
  const auto with_amble = [&](std::size_t number) {
    preprocessor.run({PixelFormat::nv12, camera, {frame.data}},
                     std::as_writable_bytes(std::span(input.data, input.total() * 3)));
    decoder.decode(outputs[number], *ours, options);
  };

  OpenCvLetterbox letterbox;
  HandWritten tuned(head.tensors, {.tuned = true}, options.conf, options.iou);
  const auto theirs = std::make_shared<Results>();
  const auto with_opencv = [&](std::size_t number) {
    letterbox.run(frame);
    tuned.decode(outputs[number], *theirs);
    move_to_camera(*theirs);
  };

  with_amble(0);
  with_opencv(0);
  // OpenCV's way halves the colour's resolution once more, which costs it a few levels.
  if (cv::norm(input, letterbox.input, cv::NORM_INF) > 6) {
    state.SkipWithError("the two inputs differ");
    return;
  }
  compare(state, {{"amble", with_amble, ours, prepare}, {"by_hand", with_opencv, theirs, prepare}},
          Cache::cold, outputs.size(), outputs.size());
}

[[maybe_unused]] const bool hand_written_is_registered = [] {
  using enum HandWritten::Order;
  for (const Cache cache : {Cache::warm, Cache::cold}) {
    for (const auto& [name, order] :
         {std::pair{"nchw", nchw}, {"nc1hwc2", nc1hwc2}, {"nhwc", nhwc}}) {
      for (const float conf : {0.25f, 0.001f}) {
        benchmark::RegisterBenchmark(text("hand_written/{}/{}/conf={}", name_of(cache), name, conf),
                                     against_hand_written, order, conf, cache)
            ->Iterations(15)
            ->Unit(benchmark::kMillisecond);
      }
    }
  }
  benchmark::RegisterBenchmark("host_side/cold/nv12_1080p", whole_host_side)
      ->Iterations(60)
      ->Unit(benchmark::kMillisecond);
  return true;
}();

}  // namespace
}  // namespace amble::bench
