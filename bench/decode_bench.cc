// The fused decoder on the cases in ../shared, beside ONNX Runtime, the floor and other layouts.
#include "amble/load.h"
#include "base/error.h"
#include "case_frames.h"
#include "floor.h"
#include "fuse/fuse.h"
#include "graph/onnx_io.h"
#include "support/raw_frame.h"

namespace amble::bench {
namespace {

// Reads the tensors that hold `classes` channels.
Side reading(const std::vector<TensorSpec>& tensors, std::shared_ptr<const Frames> frames,
             std::int64_t classes) {
  return {
      "floor", [=, frames = std::move(frames)](std::size_t frame) {
        for (std::size_t i = 0; i < tensors.size(); ++i) {
          const Shape& shape = tensors[i].shape;
          if (shape[1] != classes) continue;
          const Bytes buffer = (*frames)[frame][i];
          const std::size_t rows = shape[2] * shape[3];
          benchmark::DoNotOptimize(read_rows(buffer.data(), rows, buffer.size() / rows, classes));
        }
      }};
}

struct Work {
  const char* name;
  float conf = 0.25f;
  float iou = 0.45f;
  int floor_classes = 0;  // 0 for no floor.
};

void against_baselines(benchmark::State& state, Work work, Cache cache) {
  const std::filesystem::path folder = case_folder(state, work.name);
  if (state.skipped()) return;
  const Decoder fused = load_decoder(folder, {.engine = Engine::fused});
  const std::vector<FrameValues> values = read_frames(folder);
  const auto frames = std::make_shared<const Frames>(values, fused.tensors(), cache);
  const DecodeOptions options = {.conf = work.conf, .iou = work.iou};
  std::vector<Side> sides = {
      decoding("fused", fused, frames, options),
      decoding("ort", load_decoder(folder, {.engine = Engine::onnxruntime}), frames, options)};
  if (work.floor_classes > 0) sides.push_back(reading(fused.tensors(), frames, work.floor_classes));
  compare(state, sides, cache, values.size(), frames->size());
}

void across_layouts(benchmark::State& state, Cache cache) {
  const std::filesystem::path folder = case_folder(state, "yolov8n");
  if (state.skipped()) return;
  const Decoder stored = load_decoder(folder);
  const graph::Graph tail = graph::read_graph(folder / "postprocess_graph.onnx");
  const std::vector<FrameValues> values = read_frames(folder);
  std::vector<Side> sides;
  std::size_t count = SIZE_MAX;
  for (const char* name : {"nhwc", "nchw", "nc1hwc2", "tiles"}) {
    std::vector<TensorSpec> tensors = stored.tensors();
    for (TensorSpec& tensor : tensors) tensor = test::in_device_layout(tensor, sides.size());
    const auto frames = std::make_shared<const Frames>(values, tensors, cache);
    count = std::min(count, frames->size());
    sides.push_back(decoding(
        name, fuse::make_decoder(tail, tensors, stored.task(), stored.input_size(), Engine::fused),
        frames));
  }
  compare(state, sides, cache, values.size(), count);
}

void opening(benchmark::State& state, const char* name) {
  const std::filesystem::path folder = case_folder(state, name);
  while (state.KeepRunning()) benchmark::DoNotOptimize(load_decoder(folder).batch());
}

[[maybe_unused]] const bool decode_is_registered = [] {
  const std::vector<Work> works = {{"yolov8n", 0.25f, 0.45f, 80},
                                   {"yolo26n", 0.25f, 0.45f, 80},
                                   {"yolo11n-pose"},
                                   {"yolov5n"},
                                   {"ultraface", 0.7f, 0.3f},
                                   {"yolov8n-seg"},
                                   {"yolov8n", 0.001f, 0.7f},
                                   {"yolov8n", 0}};
  for (const Cache cache : {Cache::warm, Cache::cold}) {
    const std::string_view mode = name_of(cache);
    for (const Work& work : works) {
      benchmark::RegisterBenchmark(text("decode/{}/{}/conf={}", mode, work.name, work.conf),
                                   against_baselines, work, cache)
          ->Iterations(20)
          ->Unit(benchmark::kMillisecond);
    }
    benchmark::RegisterBenchmark(text("decode/{}/layouts", mode), across_layouts, cache)
        ->Iterations(20)
        ->Unit(benchmark::kMillisecond);
  }
  for (const Work& work : std::span(works).first(6)) {
    benchmark::RegisterBenchmark(text("open/{}", work.name), opening, work.name)
        ->Iterations(5)
        ->Unit(benchmark::kMillisecond);
  }
  return true;
}();

}  // namespace
}  // namespace amble::bench
