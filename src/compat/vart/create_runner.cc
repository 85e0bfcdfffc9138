#include <cstdlib>

#include "base/strings.h"
#include "compat/vart/runner.h"
#include "compat/vart/status.h"
#include "package/package_format.h"

namespace amble::vart_compat {
namespace {

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] != '\0' ? value : fallback;
}

void keep_device_stage_only(Plan& plan) {
  std::erase_if(plan.stages, [](const Stage& stage) { return stage.kind != StageKind::device; });
  if (plan.stages.empty()) {
    fail(ErrorCode::unsupported, "the model runs wholly on the host; create it without aie_only");
  }
  if (plan.stages.size() > 1) {
    vart_ml_log(LOG_WARN, "the model has %zu device stages; aie_only runs the first\n",
                plan.stages.size());
  }
  plan.stages.resize(1);
  if (plan.inputs != plan.stages[0].inputs) plan.preprocessing.reset();
  plan.inputs = plan.stages[0].inputs;
  plan.outputs = plan.stages[0].outputs;
  for (const GateHint& hint : plan.gate_hints) std::erase(plan.outputs, hint.maxima);
}

void choose_outputs(Plan& plan, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(plan.outputs, name) == 1 && std::ranges::count(names, name) == 1) {
      continue;
    }
    fail(ErrorCode::invalid_argument, "output_names has '{}'; name any of {}, each once", name,
         join(plan.outputs));
  }
  if (!names.empty()) plan.outputs = names;
}

}  // namespace
}  // namespace amble::vart_compat

std::unique_ptr<vart::Runner> vart::Runner::create_runner(
    const std::string& model_path, const std::string& in_shape_format,
    const std::string& out_shape_format,
    const std::optional<std::vector<std::string>>& output_names, bool aie_only) {
  using namespace amble;
  using namespace amble::vart_compat;
  const std::string path =
      model_path.empty() ? environment("VAISW_SNAPSHOT_DIRECTORY", "") : model_path;
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "give a package's path, or set VAISW_SNAPSHOT_DIRECTORY");
  }
  Plan plan = read_package(path);
  if (aie_only) keep_device_stage_only(plan);
  if (output_names) choose_outputs(plan, *output_names);
  return make_runner(plan, open_device(environment("AMBLE_DEVICE", "emulator")), in_shape_format,
                     out_shape_format);
}
