#include "package/host_side.h"

#include "amble/package.h"
#include "host/stored_decoder.h"
#include "package/model_files.h"
#include "package/postamble_kernels.h"

namespace amble {

Plan read_finished(const std::filesystem::path& package) {
  const ModelFiles model = find_model(package);
  if (model.format != ModelFormat::amble) {
    fail(ErrorCode::unsupported,
         "'{}' is a vendor's build; make a package of it with 'amble convert --to amble'",
         package.string());
  }
  return read_plan(model);
}

Decoder host_decoder(const Plan& plan, std::vector<TensorSpec> tensors) {
  if (plan.task && names_kernel(plan)) {
    return kernel_decoder(plan, std::move(tensors), plan.input_size());
  }
  if (plan.postamble && plan.task) {
    fail(ErrorCode::unsupported,
         "package '{}' asks for ONNX Runtime with an empty Postamble; open it with load_decoder, "
         "or make it again without one",
         plan.name);
  }
  if (!plan.task || plan.row_program.empty()) {
    fail(ErrorCode::unsupported,
         "package '{}' has no row program, since {}; open it with load_decoder of the full library",
         plan.name, plan.task ? "part of its tail needs ONNX Runtime" : "it has no task");
  }
  return stored_decoder(plan.row_program, std::move(tensors), *plan.task, plan.input_size(),
                        plan.gate_hints);
}

Preprocessor host_preprocessor(const Plan& plan, const std::optional<TensorSpec>& tensor) {
  if (!plan.preprocessing || plan.inputs.empty()) {
    fail(ErrorCode::unsupported,
         "model '{}' does not read photos; fill its inputs with pack() of amble/convert.h",
         plan.name);
  }
  for (const Stage& stage : plan.stages) {
    if (stage.kind == StageKind::device || &stage == plan.tail()) continue;
    if (std::ranges::count(stage.inputs, plan.inputs[0]) == 0) continue;
    fail(ErrorCode::unsupported,
         "stage '{}' of model '{}' does more than move and scale pixels, so a Preprocessor cannot "
         "feed the device; run the model with load_model",
         stage.name, plan.name);
  }
  return {*plan.preprocessing, tensor.value_or(plan.tensor(plan.inputs[0]))};
}

Decoder open_decoder(const std::filesystem::path& package, std::vector<TensorSpec> tensors) {
  const Plan plan = read_finished(package);
  return host_decoder(plan, tensors.empty() ? plan.decoder_tensors() : std::move(tensors));
}

Preprocessor open_preprocessor(const std::filesystem::path& package,
                               const std::optional<TensorSpec>& tensor) {
  return host_preprocessor(read_finished(package), tensor);
}

}  // namespace amble
