#include "runtime/device_stages.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "runtime/witness_run.h"

namespace amble::runtime {
namespace {

// Also says whether they describe their own tensors.
std::pair<std::vector<Instance>, bool> load_instances(const ModelParts& parts,
                                                      const plan::Stage& stage, int count) {
  if (!parts.device) {
    fail(ErrorCode::invalid_argument, "stage '{}' runs on a device; give one", stage.name);
  }
  const Program program = program_of(parts.plan, stage);
  std::vector<Instance> instances;
  instances.reserve(count);
  for (int i = 0; i < count; ++i) {
    const LoadedProgram& next = instances.emplace_back(parts.device->load(program)).program();
    const LoadedProgram& first = instances[0].program();
    if (next.inputs() == first.inputs() && next.outputs() == first.outputs()) continue;
    fail(ErrorCode::device,
         "the instances of stage '{}' on device '{}' store their tensors in different ways; use "
         "one instance",
         stage.name, parts.device->name());
  }
  const LoadedProgram& first = instances[0].program();
  const bool described = first.describes_itself() || first.inputs() != program.inputs ||
                         first.outputs() != program.outputs;
  return {std::move(instances), described};
}

}  // namespace

DeviceStages load_device_stages(ModelParts& parts, const RunOptions& options,
                                WitnessReport* report) {
  plan::Plan& plan = parts.plan;
  DeviceStages stages;
  bool any_described = false;
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    if (plan.stages[i].kind != plan::StageKind::device) continue;
    auto [instances, described] = load_instances(parts, plan.stages[i], options.instances);
    stages.by_place.emplace(i, LoadedStage{std::move(instances)});
    any_described |= described;
  }

  DeviceTensors tensors(plan, parts.device ? parts.device->name() : "");
  WitnessReport unread;
  std::optional<WitnessRun> run;
  if (plan.preprocessing && (report != nullptr || (any_described && options.witness))) {
    if (std::optional<plan::Witness> witness = plan::read_witness(plan)) {
      run.emplace(std::move(*witness), parts, tensors, report != nullptr ? *report : unread,
                  options.device_timeout);
    }
  }
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    plan::Stage& stage = plan.stages[i];
    WitnessRun* witness = run && run->reaches(i) ? &*run : nullptr;
    if (stage.kind != plan::StageKind::device) {
      if (witness != nullptr) witness->pass_host_stage(stage);
      continue;
    }
    LoadedStage& loaded = stages.by_place.at(i);
    const std::shared_ptr<LoadedProgram>& program = loaded.programs[0].shared_program();
    tensors.drop_unnamed_hints(stage, program->outputs());
    loaded.tensors = witness != nullptr ? witness->pass_device_stage(stage, program)
                                        : tensors.adopt(stage, *program);
  }
  stages.takes_pixels = tensors.takes_pixels() || (run && run->changed_input());
  if (run) stages.activations = run->activations();
  return stages;
}

}  // namespace amble::runtime
