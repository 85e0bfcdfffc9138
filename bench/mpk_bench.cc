// The yolov8n case as a SiMa MLA's one buffer: decoded in place, and stage by stage.

#include <benchmark/benchmark.h>

#include <cmath>
#include <map>

#include "amble/convert.h"
#include "base/files.h"
#include "base/shape.h"
#include "load/open_plan.h"
#include "package/reshape.h"
#include "package/transform.h"
#include "support/paths.h"

namespace amble {
namespace {

using Buffer = std::vector<std::byte>;

// The case's frames as the MLA would write them, with its class heads as probabilities.
std::vector<Buffer> mla_frames(const std::vector<TensorSpec>& heads) {
  const std::filesystem::path folder = test::shared_dir() / "cases/yolov8n";
  const std::vector<TensorSpec> originals = open_stages(folder).plan.decoder_tensors();
  const std::string file = read_file(folder / "frames.bin");
  std::vector<Buffer> frames;
  for (Bytes rest = std::as_bytes(std::span(file)); !rest.empty();) {
    Buffer& frame = frames.emplace_back(buffer_size(heads[0]));
    for (const TensorSpec& original : originals) {
      std::vector<float> values(element_count(original.shape));
      unpack(original, rest, values);
      rest = rest.subspan(buffer_size(original));
      if (original.shape[1] == 80) {
        for (float& value : values) value = 1 / (1 + std::exp(-value));
      }
      pack(*std::ranges::find(heads, original.shape, &TensorSpec::shape), values, frame);
    }
  }
  return frames;
}

// Runs the EV74 stages that follow the MLA, but for the last, which only passes their outputs on.
class StageByStage {
 public:
  explicit StageByStage(const OpenPlan& model) : plan_(*model.unfolded) {
    const auto mla = std::ranges::find(plan_.stages, StageKind::device, &Stage::kind);
    stages_.assign(mla + 1, plan_.stages.end() - 1);
    for (const TensorSpec& tensor : plan_.tensors)
      buffers_[tensor.name].resize(buffer_size(tensor));
    for (const std::string& name : plan_.stages.back().inputs) {
      tensors_.push_back(channels_first(plan_.tensor(name)));
      outputs_.emplace_back(buffers_[name]);
    }
  }

  const std::vector<TensorSpec>& tensors() const { return tensors_; }

  std::span<const Bytes> run(Bytes frame) {
    for (const Stage& stage : stages_) {
      const Bytes input = &stage == stages_.data() ? frame : buffers_[stage.inputs[0]];
      std::vector<MutableBytes> outputs;
      outputs.reserve(stage.outputs.size());
      for (const std::string& name : stage.outputs) outputs.emplace_back(buffers_[name]);
      run_transform(stage, {&input, 1}, outputs);
    }
    return outputs_;
  }

 private:
  const Plan& plan_;
  std::vector<Stage> stages_;
  std::map<std::string, Buffer> buffers_;
  std::vector<TensorSpec> tensors_;
  std::vector<Bytes> outputs_;
};

void mpk(benchmark::State& state, const std::string& form, Engine engine) {
  const std::filesystem::path shared = test::shared_dir();
  if (!std::filesystem::exists(shared)) {
    state.SkipWithMessage("needs the models and cases in ../shared");
    return;
  }
  LoadOptions options{.source = shared / "models/yolov8n.onnx"};
  for (const char* head : {"class_prob_0", "class_prob_1", "class_prob_2"})
    options.bind[head] = "probabilities";
  const OpenPlan model = open_plan(shared / "mpk" / ("yolov8n_" + form + "_mpk.json"), options);
  const std::vector<Buffer> frames = mla_frames(model.plan.decoder_tensors());
  StageByStage stages(model);
  const bool in_place = engine == Engine::fused;
  Decoder decoder =
      plan_decoder(model, in_place ? model.plan.decoder_tensors() : stages.tensors(), engine);
  Results results;
  std::size_t calls = 0;
  double detections = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    // Each frame is decoded several times running, so that it is in the cache.
    const Bytes frame = frames[calls++ / 16 % frames.size()];
    decoder.decode(in_place ? std::span(&frame, 1) : stages.run(frame), results);
    detections += static_cast<double>(results.scores.size());
  }
  state.counters["detections"] = {detections, benchmark::Counter::kAvgIterations};
}

BENCHMARK_CAPTURE(mpk, int8_in_place, "int8", Engine::fused)
    ->Unit(benchmark::kMicrosecond)
    ->Iterations(6400);
BENCHMARK_CAPTURE(mpk, int8_stages_then_onnxruntime, "int8", Engine::onnxruntime)
    ->Unit(benchmark::kMicrosecond)
    ->Iterations(128);
BENCHMARK_CAPTURE(mpk, bf16_in_place, "bf16", Engine::fused)
    ->Unit(benchmark::kMicrosecond)
    ->Iterations(1280);
BENCHMARK_CAPTURE(mpk, bf16_stages_then_onnxruntime, "bf16", Engine::onnxruntime)
    ->Unit(benchmark::kMicrosecond)
    ->Iterations(128);

}  // namespace
}  // namespace amble
