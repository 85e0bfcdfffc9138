// The yolov8n case as a SiMa MLA's one buffer: decoded in place, and stage by stage.
#include <algorithm>
#include <cmath>

#include "base/reshape.h"
#include "case_frames.h"
#include "load/open_plan.h"
#include "plan/transform.h"
#include "support/paths.h"

namespace amble::bench {
namespace {

using plan::Stage;

// The case's frames under the names of the MLA's heads, with its class heads as probabilities.
std::vector<FrameValues> mla_frames(const std::filesystem::path& folder,
                                    const std::vector<TensorSpec>& heads) {
  const std::vector<TensorSpec> originals = load_decoder(folder).tensors();
  std::vector<FrameValues> frames = read_frames(folder);
  for (FrameValues& frame : frames) {
    for (const TensorSpec& head : heads) {
      const auto original = std::ranges::find(originals, head.shape, &TensorSpec::shape);
      frame[head.name] = frame[original->name];
      if (head.shape[1] != 80) continue;
      for (float& value : frame[head.name]) value = 1 / (1 + std::exp(-value));
    }
  }
  return frames;
}

// Runs the EV74 stages that follow the MLA, but for the last, which only passes their outputs on.
class StageByStage {
 public:
  explicit StageByStage(const load::OpenPlan& model) : plan_(*model.unfolded) {
    const auto mla = std::ranges::find(plan_.stages, plan::StageKind::device, &Stage::kind);
    stages_.assign(mla + 1, plan_.stages.end() - 1);
    for (const TensorSpec& tensor : plan_.tensors) {
      buffers_[tensor.name].resize(buffer_size(tensor));
    }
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
      plan::run_transform(stage, {&input, 1}, outputs);
    }
    return outputs_;
  }

 private:
  const plan::Plan& plan_;
  std::vector<Stage> stages_;
  std::map<std::string, std::vector<std::byte>> buffers_;
  std::vector<TensorSpec> tensors_;
  std::vector<Bytes> outputs_;
};

void mpk(benchmark::State& state, const std::string& form) {
  const std::filesystem::path folder = case_folder(state, "yolov8n");
  if (state.skipped()) return;
  const std::filesystem::path shared = test::shared_dir();
  LoadOptions options{.source = shared / "models/yolov8n.onnx"};
  for (const char* head : {"class_prob_0", "class_prob_1", "class_prob_2"}) {
    options.bind[head] = "probabilities";
  }
  const load::OpenPlan model =
      load::open_plan(shared / "mpk" / ("yolov8n_" + form + "_mpk.json"), options);
  const std::vector<TensorSpec> heads = model.plan.decoder_tensors();
  const auto frames = std::make_shared<const Frames>(mla_frames(folder, heads), heads, Cache::warm);
  StageByStage stages(model);
  Decoder dense = load::plan_decoder(model, stages.tensors(), Engine::onnxruntime);
  const auto results = std::make_shared<Results>();
  const std::vector<Side> sides = {
      decoding("in_place", load::plan_decoder(model, heads, Engine::fused), frames),
      {"stages",
       [&](std::size_t frame) { dense.decode(stages.run((*frames)[frame][0]), *results); },
       results}};
  compare(state, sides, Cache::warm, frames->size(), frames->size());
}

BENCHMARK_CAPTURE(mpk, int8, "int8")->Unit(benchmark::kMillisecond)->Iterations(20);
BENCHMARK_CAPTURE(mpk, bf16, "bf16")->Unit(benchmark::kMillisecond)->Iterations(20);

}  // namespace
}  // namespace amble::bench
