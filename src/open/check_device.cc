#include <algorithm>
#include <utility>

#include "amble/witness.h"
#include "host/decode/decoder_impl.h"
#include "open/host_side.h"
#include "plan/witness.h"
#include "runtime/device_stages.h"

namespace amble {

WitnessReport check_device(const std::filesystem::path& package, std::shared_ptr<Device> device,
                           const RunOptions& options) {
  const plan::Plan stored = open::read_finished(package);
  if (!stored.preprocessing || !plan::read_witness(stored)) {
    fail(ErrorCode::unsupported,
         "package '{}' has no witness; only a model that reads photos gets one, from `amble "
         "compile` or `amble convert --to parts`, so make the package again with those",
         package.string());
  }
  runtime::ModelParts parts = {.plan = stored, .device = std::move(device)};
  // Only the full library has this device, and only graphs between device stages need it.
  if (std::ranges::count(device_names(), "onnxruntime") > 0) {
    parts.host = open_device("onnxruntime:CPU");
  }
  WitnessReport report;
  runtime::DeviceStages stages;
  try {
    stages =
        runtime::load_device_stages(parts, {.device_timeout = options.device_timeout}, &report);
  } catch (const Error&) {
    if (report.passed()) throw;
    return report;
  }
  if (stored.row_program.empty() || stored.postamble) return report;
  Decoder decoder = open::host_decoder(stored, parts.plan.decoder_tensors());
  try {
    decoder.impl().take_activations(stages.activations);
  } catch (const Error& error) {
    report.refusal = error.what();
  }
  return report;
}

}  // namespace amble
