#include "open/host_side.h"

#include <algorithm>

#include "amble/package.h"
#include "base/element.h"
#include "formats/model_files.h"
#include "formats/pixel_scaling.h"
#include "host/binding/binder.h"
#include "host/decode/decoder_impl.h"
#include "host/decode/stored_decoder.h"
#include "open/postamble_kernels.h"

namespace amble {

using plan::Plan;

Plan open::read_finished(const std::filesystem::path& package) {
  const formats::ModelFiles model = formats::find_model(package);
  if (model.vendor != nullptr) {
    fail(ErrorCode::unsupported,
         "'{}' is a vendor's build; make a package of it with 'amble convert --to amble'",
         package.string());
  }
  return formats::read_plan(model);
}

Decoder open::adapted(Decoder decoder, const Plan& plan) {
  // A float tensor has no scale that ties it to the tail, so it is known only from Amble's own
  // core.
  const auto is_foreign = [](const plan::Stage& stage) {
    return stage.kind == plan::StageKind::device && (stage.format != "onnx" || stage.file.empty());
  };
  std::vector<TensorSpec> known = plan.decoder_tensors();
  if (std::ranges::any_of(plan.stages, is_foreign)) {
    std::erase_if(known, [](const TensorSpec& tensor) { return is_floating(tensor.type); });
  }
  if (plan.preprocessing) decoder.impl().set_fit(plan.preprocessing->fit);
  decoder.impl().examine_tensors(known);
  return decoder;
}

Decoder open::host_decoder(const Plan& plan, std::vector<TensorSpec> tensors) {
  if (plan.task && open::names_kernel(plan)) {
    return adapted(open::kernel_decoder(plan, std::move(tensors), plan.input_size()), plan);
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
  return adapted(host::stored_decoder(plan.row_program, std::move(tensors), *plan.task,
                                      plan.input_size(), plan.gate_hints),
                 plan);
}

Preprocessor open::host_preprocessor(const Plan& plan, const std::optional<TensorSpec>& tensor) {
  if (!plan.preprocessing || plan.inputs.empty()) {
    fail(ErrorCode::unsupported,
         "model '{}' does not read photos; fill its inputs with pack() of amble/convert.h",
         plan.name);
  }
  for (const plan::Stage& stage : plan.stages) {
    if (stage.kind == plan::StageKind::device || &stage == plan.tail()) continue;
    if (std::ranges::count(stage.inputs, plan.inputs[0]) == 0) continue;
    fail(ErrorCode::unsupported,
         "stage '{}' of model '{}' does more than move and scale pixels, so a Preprocessor cannot "
         "feed the device; run the model with load_model",
         stage.name, plan.name);
  }
  formats::require_known_scaling(plan.unexplained_input_range);
  const TensorSpec& input = plan.tensor(plan.inputs[0]);
  return {*plan.preprocessing, tensor ? host::bind_input(input, *tensor) : input};
}

Decoder open_decoder(const std::filesystem::path& package, std::vector<TensorSpec> tensors) {
  const Plan plan = open::read_finished(package);
  return open::host_decoder(plan, tensors.empty() ? plan.decoder_tensors() : std::move(tensors));
}

Preprocessor open_preprocessor(const std::filesystem::path& package,
                               const std::optional<TensorSpec>& tensor) {
  return open::host_preprocessor(open::read_finished(package), tensor);
}

}  // namespace amble
