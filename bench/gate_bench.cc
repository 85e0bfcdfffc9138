// Decoding the yolov8n case with and without the maxima that a device can compute beside it.
#include <algorithm>

#include "amble/load.h"
#include "base/error.h"
#include "base/shape.h"
#include "case_frames.h"
#include "compile/target/target.h"
#include "fuse/fuse.h"
#include "graph/onnx_io.h"

namespace amble::bench {
namespace {

void gate_on_device(benchmark::State& state, const char* target_name, Cache cache) {
  const std::filesystem::path folder = case_folder(state, "yolov8n");
  if (state.skipped()) return;
  std::vector<FrameValues> values = read_frames(folder);
  const Decoder stored = load_decoder(folder);
  const graph::Graph tail = graph::read_graph(folder / "postprocess_graph.onnx");
  std::vector<TensorSpec> tensors = stored.tensors();
  std::vector<host::GateHint> hints;
  for (const std::string& name : fuse::gateable_inputs(tail, stored.task())) {
    TensorSpec maxima = *std::ranges::find(stored.tensors(), name, &TensorSpec::name);
    maxima.name += "_maxima";
    maxima.shape[1] = 1;
    hints.push_back({maxima.name, name});
    tensors.push_back(maxima);
    for (FrameValues& frame : values) {
      frame[maxima.name] = across_channels(frame[name], element_count(maxima.shape),
                                           [](float a, float b) { return std::max(a, b); });
    }
  }
  const compiler::Target target = compiler::load_target(target_name);
  for (TensorSpec& spec : tensors) {
    spec.layout = compiler::native_layout(target.output_layouts, spec.type, spec.shape);
  }

  const auto frames = std::make_shared<const Frames>(values, tensors, cache);
  const auto decoder = [&](const std::vector<host::GateHint>& used) {
    return fuse::make_decoder(tail, tensors, stored.task(), stored.input_size(), Engine::fused,
                              used);
  };
  const std::vector<Side> sides = {decoding("gated", decoder(hints), frames),
                                   decoding("plain", decoder({}), frames)};
  compare(state, sides, cache, values.size(), frames->size());
}

[[maybe_unused]] const bool gate_is_registered = [] {
  for (const Cache cache : {Cache::warm, Cache::cold}) {
    for (const char* target : {"generic", "hailo8"}) {
      benchmark::RegisterBenchmark(text("device_gate/{}/{}", name_of(cache), target),
                                   gate_on_device, target, cache)
          ->Iterations(20)
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace amble::bench
