// Decoding the yolov8n case with and without the maxima that a device can compute beside it.
#include <algorithm>
#include <memory>

#include "amble/convert.h"
#include "amble/load.h"
#include "base/error.h"
#include "base/files.h"
#include "base/shape.h"
#include "compare.h"
#include "compile/target.h"
#include "fuse/fuse.h"
#include "graph/onnx_io.h"
#include "support/paths.h"

namespace amble::bench {
namespace {

constexpr std::size_t kinds = 4;
constexpr std::size_t larger_than_any_cache = std::size_t{384} << 20;

using Frame = std::vector<std::vector<std::byte>>;

std::vector<float> channel_maxima(const std::vector<float>& values, std::size_t cells) {
  std::vector<float> maxima(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(cells));
  for (std::size_t i = 0; i < values.size(); ++i)
    maxima[i % cells] = std::max(maxima[i % cells], values[i]);
  return maxima;
}

// Takes one frame from the front of `file`, and lays it out as `tensors`, which end with the
// maxima.
Frame next_frame(Bytes& file, const std::vector<TensorSpec>& stored,
                 const std::vector<TensorSpec>& tensors, const std::vector<GateHint>& hints) {
  std::map<std::string, std::vector<float>> values;
  for (const TensorSpec& spec : stored) {
    values[spec.name].resize(element_count(spec.shape));
    unpack(spec, file, values[spec.name]);
    file = file.subspan(buffer_size(spec));
  }
  Frame frame;
  for (const TensorSpec& spec : tensors) {
    const auto hint = std::ranges::find(hints, spec.name, &GateHint::maxima);
    if (hint != hints.end())
      values[spec.name] = channel_maxima(values[hint->tensor], element_count(spec.shape));
    pack(spec, values[spec.name], frame.emplace_back(buffer_size(spec)));
  }
  return frame;
}

void gate_on_device(benchmark::State& state, const char* target_name, Cache cache) {
  const std::filesystem::path folder = test::shared_dir() / "cases/yolov8n";
  if (!std::filesystem::exists(folder))
    return state.SkipWithMessage("needs the cases in ../shared");
  const Decoder stored = load_decoder(folder);
  const Graph tail = read_graph(folder / "postprocess_graph.onnx");
  std::vector<TensorSpec> tensors = stored.tensors();
  std::vector<GateHint> hints;
  for (const std::string& name : gateable_inputs(tail, stored.task())) {
    TensorSpec maxima = *std::ranges::find(stored.tensors(), name, &TensorSpec::name);
    maxima.name += "_maxima";
    maxima.shape[1] = 1;
    hints.push_back({maxima.name, name});
    tensors.push_back(maxima);
  }
  const Target target = load_target(target_name);
  for (TensorSpec& spec : tensors)
    spec.layout = native_layout(target.output_layouts, spec.type, spec.shape);

  const std::string file = read_file(folder / "frames.bin");
  Bytes rest = std::as_bytes(std::span(file));
  std::vector<Frame> frames(kinds *
                            (cache == Cache::cold ? larger_than_any_cache / file.size() : 1));
  std::vector<std::vector<Bytes>> buffers;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    frames[i] = i < kinds ? next_frame(rest, stored.tensors(), tensors, hints) : frames[i % kinds];
    buffers.emplace_back(frames[i].begin(), frames[i].end());
  }
  const auto side = [&](std::string name, const std::vector<GateHint>& used) -> Side {
    return {std::move(name),
            [&, results = Results(),
             decoder = make_decoder(tail, tensors, stored.task(), stored.input_size(),
                                    Engine::fused, used)](std::size_t frame) mutable {
              decoder.decode(buffers[frame], results);
            }};
  };
  compare(state, {side("gated", hints), side("plain", {})}, cache, kinds, frames.size());
}

[[maybe_unused]] const bool registered = [] {
  for (const Cache cache : {Cache::warm, Cache::cold}) {
    for (const char* target : {"generic", "hailo8"}) {
      benchmark::RegisterBenchmark(
          text("device_gate/{}/{}", cache == Cache::warm ? "warm" : "cold", target), gate_on_device,
          target, cache)
          ->Iterations(20)
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace amble::bench
