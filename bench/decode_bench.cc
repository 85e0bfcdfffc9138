// The fused decoder on the cases in ../shared, beside ONNX Runtime, the floor and other layouts.
#include <algorithm>

#include "amble/load.h"
#include "base/error.h"
#include "case_frames.h"
#include "floor.h"
#include "fuse/fuse.h"
#include "graph/onnx_io.h"
#include "support/raw_frame.h"

namespace amble::bench {
namespace {

struct Work {
  const char* name;
  float conf = 0.25f;
  float iou = 0.45f;
  // The gate reads the tensors with these numbers of channels. If empty, there is no floor.
  Shape gated_widths;
  Shape gated_channels;  // Empty for all of them.
  bool masks = true;
};

Floor gate_floor(const Work& work, const std::vector<TensorSpec>& tensors) {
  Floor floor(tensors);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Shape& shape = tensors[i].shape;
    if (std::ranges::count(work.gated_widths, shape[1]) == 0) continue;
    for (std::int64_t cell = 0; cell < shape[2] * shape[3]; ++cell) {
      floor.add_cell(i, cell, work.gated_channels);
    }
  }
  return floor;
}

void against_baselines(benchmark::State& state, const Work& work, Cache cache) {
  const std::filesystem::path folder = case_folder(state, work.name);
  if (state.skipped()) return;
  const Decoder fused = load_decoder(folder, {.engine = Engine::fused});
  const std::vector<FrameValues> values = read_frames(folder);
  const auto frames = std::make_shared<const Frames>(values, fused.tensors(), cache);
  const DecodeOptions options = {.conf = work.conf, .iou = work.iou, .masks = work.masks};
  std::vector<Side> sides = {
      decoding("fused", fused, frames, options),
      without_avx512(decoding("fused", fused, frames, options)),
      decoding("ort", load_decoder(folder, {.engine = Engine::onnxruntime}), frames, options)};
  if (!work.gated_widths.empty()) {
    sides.push_back(reading(frames, std::vector(values.size(), gate_floor(work, fused.tensors()))));
    // No score is above 1, so this is the scan with no work for survivors.
    sides.push_back(decoding("scan", fused, frames, {.conf = 1}));
    sides.back().results = nullptr;
  }
  compare(state, sides, cache, values.size(), frames->size());
}

void across_layouts(benchmark::State& state, Cache cache) {
  const std::filesystem::path folder = case_folder(state, "yolov8n");
  if (state.skipped()) return;
  const Decoder stored = load_decoder(folder);
  const graph::Graph tail = graph::read_graph(folder / "postprocess_graph.onnx");
  const std::vector<FrameValues> values = read_frames(folder);
  std::vector<Side> sides;
  for (const char* name : {"nhwc", "nchw", "nc1hwc2", "tiles"}) {
    std::vector<TensorSpec> tensors = stored.tensors();
    for (TensorSpec& tensor : tensors) tensor = test::in_device_layout(tensor, sides.size());
    const auto frames = std::make_shared<const Frames>(values, tensors, cache);
    sides.push_back(decoding(
        name, fuse::make_decoder(tail, tensors, stored.task(), stored.input_size(), Engine::fused),
        frames));
  }
  compare(state, sides, cache, values.size(), values.size());
}

void opening(benchmark::State& state, const char* name) {
  const std::filesystem::path folder = case_folder(state, name);
  while (state.KeepRunning()) benchmark::DoNotOptimize(load_decoder(folder).batch());
}

[[maybe_unused]] const bool decode_is_registered = [] {
  const std::vector<Work> works = {{"yolov8n", 0.25f, 0.45f, {80}},
                                   {"yolo26n", 0.25f, 0.45f, {80}},
                                   {"yolo11n-pose", 0.25f, 0.45f, {1}},
                                   {"yolov5n", 0.25f, 0.45f, {255}, {4, 89, 174}},
                                   {"ultraface", 0.7f, 0.3f, {4, 6}},
                                   {"yolov8n-seg"},
                                   {"yolov8n-seg", 0.25f, 0.45f, {80}, {}, false},
                                   {"yolov8n", 0.001f, 0.7f},
                                   {"yolov8n", 0}};
  for (const Cache cache : {Cache::warm, Cache::cold}) {
    const std::string_view mode = name_of(cache);
    for (const Work& work : works) {
      benchmark::RegisterBenchmark(
          text("decode/{}/{}/conf={}{}", mode, work.name, work.conf, work.masks ? "" : "/no_masks"),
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
