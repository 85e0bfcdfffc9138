#include "runtime/witness_run.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "amble/convert.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "host/binding/binder.h"
#include "host/preprocess/input_levels.h"
#include "runtime/host_stage.h"
#include "runtime/input_scalings.h"
#include "runtime/witnessed_gates.h"

namespace amble::runtime {
namespace {

using host::Reading;
using host::Verdict;

// Above this, no other scaling of the input is tried.
constexpr double convincing_correlation = 0.95;
constexpr int most_figures_shown = 6;
constexpr std::array verdict_names = {"agrees", "flat", "differs"};

// Descriptions that cannot be right whatever the buffers hold get the binder's own error, before
// the device is run with them.
void require_candidates(const std::vector<TensorSpec>& wanted,
                        const std::vector<TensorSpec>& described) {
  for (const TensorSpec& tensor : wanted) {
    std::vector<TensorSpec> fitting = described;
    std::erase_if(fitting, [&](const TensorSpec& offered) {
      return host::possible_views(offered, tensor.shape).empty();
    });
    if (fitting.empty()) host::bind_tensors(std::vector{tensor}, described);
    std::erase_if(fitting, [&](const TensorSpec& offered) {
      return element_count(offered.shape) != element_count(tensor.shape);
    });
    if (fitting.size() == 1 && holds_real_values(tensor)) host::require_scale(fitting[0]);
  }
}

WitnessedTensor entry_for(const std::string& name, const Reading& reading,
                          const std::vector<TensorSpec>& described) {
  const std::string& buffer = described[reading.tensor].name;
  return {.name = name,
          .buffer = buffer.empty() ? text("output {}", reading.tensor) : buffer,
          .axes = reading.view.axes,
          .activation = reading.activation ? host::activation_name(*reading.activation) : "",
          .verdict = verdict_names.at(static_cast<std::size_t>(reading.agreement.verdict)),
          .correlation = reading.agreement.correlation,
          .error = reading.agreement.error};
}

std::string worst_figures(std::vector<WitnessedTensor> tensors) {
  std::erase_if(tensors, [](const WitnessedTensor& tensor) { return tensor.verdict == "flat"; });
  std::ranges::stable_sort(tensors, {}, [](const WitnessedTensor& tensor) {
    return std::pair(tensor.verdict == "agrees", tensor.correlation);
  });
  std::vector<std::string> parts;
  for (const WitnessedTensor& tensor : tensors | std::views::take(most_figures_shown)) {
    parts.push_back(text("{:.2f} for '{}' in '{}' (error {:.3g})", tensor.correlation, tensor.name,
                         tensor.buffer, tensor.error));
  }
  return parts.empty() ? "nothing, as every output is flat" : join(parts);
}

}  // namespace

WitnessRun::WitnessRun(plan::Witness witness, ModelParts& parts, DeviceTensors& tensors,
                       WitnessReport& report, std::chrono::milliseconds timeout)
    : witness_(std::move(witness)),
      parts_(parts),
      tensors_(tensors),
      report_(report),
      timeout_(timeout) {
  const plan::Plan& plan = parts.plan;
  const auto has_samples = [&](const std::string& name) {
    return host::samples_of(plan.tensor(name), witness_.tensors) != nullptr;
  };
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    const plan::Stage& stage = plan.stages[i];
    if (stage.kind != plan::StageKind::device) continue;
    if (std::ranges::any_of(stage.outputs, has_samples)) end_ = i + 1;
  }
  held_ = inputs_for_photo(plan, witness_.image(), witness_.preprocessing);
  report_.color = witness_.preprocessing.color;
  report_.mean = witness_.preprocessing.mean;
  report_.std = witness_.preprocessing.std;
}

void WitnessRun::pass_host_stage(const plan::Stage& stage) {
  run_stage(load_on_host(parts_.plan, stage, parts_.host.get()), held_);
}

StageTensors WitnessRun::pass_device_stage(plan::Stage& stage,
                                           const std::shared_ptr<LoadedProgram>& program) {
  WitnessedGates gates(parts_.plan, stage);
  StageTensors bound = {.inputs = tensors_.adopt_inputs(stage, *program)};
  const std::vector<TensorSpec> wanted = parts_.plan.tensors_named(stage.outputs);
  tensors_.naming_stage(stage, [&] { require_candidates(wanted, program->outputs()); });
  const bool takes_photo = std::ranges::any_of(
      stage.inputs, [&](const std::string& name) { return tensors_.is_photo_for_one_stage(name); });
  const Attempt attempt = best_attempt(stage, program, bound.inputs, takes_photo);
  if (takes_photo) take_input(attempt);
  if (!attempt.passed) {
    for (std::size_t w = 0; w < wanted.size(); ++w) {
      const std::vector<Reading>& readings = attempt.testimony.readings[w];
      if (readings.empty()) continue;
      if (holds_real_values(wanted[w])) host::require_scale(program->outputs()[readings[0].tensor]);
      report_.tensors.push_back(entry_for(wanted[w].name, readings[0], program->outputs()));
    }
    refuse(refusal_for(stage, attempt));
  }
  if (!attempt.testimony.correlation()) {
    warn(
        "the outputs of stage '{}' hardly vary on the witness photo, so they cannot show that "
        "device '{}' is fed rightly; compare its results on photos of your own",
        stage.name, parts_.device->name());
  }
  form_ = attempt.testimony.form;
  bound.outputs =
      tensors_.adopt_outputs(stage, *program, host::clues_from(attempt.testimony, wanted));
  take_outputs(stage, attempt, *program, bound.outputs);
  WitnessedGates::Call call = {program->outputs(), attempt.outputs, activations_};
  for (const WitnessedTensor& tensor : report_.tensors) call.axes[tensor.name] = tensor.axes;
  gates.find(call, bound.outputs);
  return bound;
}

// The colour order shows in one call, as the witness has samples for both. A wrong scale leaves
// nothing to compare, so each scaling takes a call of its own.
WitnessRun::Attempt WitnessRun::best_attempt(const plan::Stage& stage,
                                             const std::shared_ptr<LoadedProgram>& program,
                                             const std::vector<TensorSpec>& inputs,
                                             bool takes_photo) {
  const plan::Plan& plan = parts_.plan;
  const std::vector<TensorSpec> wanted = plan.tensors_named(stage.outputs);
  const TensorSpec photo = plan.tensor(plan.inputs[0]);
  const ProgramCall call(program, *parts_.device);
  std::optional<Attempt> best;
  for (const Preprocessing& settings : takes_photo
                                           ? input_scalings(witness_.preprocessing, checked(photo))
                                           : std::vector{witness_.preprocessing}) {
    if (takes_photo) held_[photo.name] = preprocessed(witness_.image(), settings, photo);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const HeldTensor& value = held_.at(inputs[i].name);
      convert(value.spec, value.bytes, plan.tensor(inputs[i].name), call.input(i));
    }
    Attempt attempt = {settings, call_device(call, stage)};
    const std::vector<Bytes> buffers(attempt.outputs.begin(), attempt.outputs.end());
    attempt.testimony =
        host::take_testimony(wanted, witness_.tensors, program->outputs(), buffers, form_);
    const int form = attempt.testimony.form;
    const bool can_be_fed = takes_photo ? host::photo_forms[form].contrast == 1 : form == form_;
    attempt.passed = can_be_fed && attempt.testimony.agrees();
    // Scalings that are nearly the same must not displace the model's own by chance.
    const bool is_better = !best || std::pair(!attempt.passed, 1.5 * attempt.testimony.misfit()) <
                                        std::pair(!best->passed, best->testimony.misfit());
    if (is_better) best = std::move(attempt);
    if (best->passed && best->testimony.correlation() >= convincing_correlation) break;
  }
  return std::move(best).value_or(Attempt());
}

std::vector<std::vector<std::byte>> WitnessRun::call_device(const ProgramCall& call,
                                                            const plan::Stage& stage) {
  ++report_.calls;
  try {
    return call.run(timeout_);
  } catch (const Error& error) {
    fail(error.code(), "device '{}' failed on the witness photo, in stage '{}': {}",
         parts_.device->name(), stage.name, error.what());
  }
}

void WitnessRun::take_input(const Attempt& attempt) {
  plan::Plan& plan = parts_.plan;
  const Preprocessing& own = witness_.preprocessing;
  const bool swapped = host::photo_forms[attempt.testimony.form].swapped;
  const Preprocessing found = corrected(own, own, attempt.settings, swapped);
  const Preprocessing fed = host::suited_to_input(found, checked(plan.tensor(plan.inputs[0])));
  report_.color = fed.color;
  report_.mean = fed.mean;
  report_.std = fed.std;
  changed_input_ = found != own;
  plan.preprocessing = corrected(plan.preprocessing.value_or(own), own, attempt.settings, swapped);
}

// Where the evidence left a choice, the binder has made it, and it must be one of those left.
void WitnessRun::take_outputs(const plan::Stage& stage, const Attempt& attempt,
                              const LoadedProgram& program, const std::vector<TensorSpec>& bound) {
  const plan::Plan& plan = parts_.plan;
  for (std::size_t w = 0; w < stage.outputs.size(); ++w) {
    const std::string& name = stage.outputs[w];
    const auto tensor = std::ranges::find(bound, name, &TensorSpec::name) - bound.begin();
    held_[name] = {plan.tensor(name), attempt.outputs[tensor]};
    std::vector<Reading> readings = attempt.testimony.readings[w];
    if (readings.empty()) continue;
    std::erase_if(readings, [&](const Reading& reading) { return reading.tensor != tensor; });
    if (readings.empty()) {
      refuse(
          text("by its name or shape, tensor {} of device '{}' is '{}', but on the witness photo "
               "it holds something else; correct the device's descriptions",
               describe(program.outputs()[tensor]), parts_.device->name(), name));
    }
    WitnessedTensor& entry =
        report_.tensors.emplace_back(entry_for(name, readings[0], program.outputs()));
    const std::optional<host::Activation> applied = readings[0].activation;
    if (std::ranges::count(readings, applied, &Reading::activation) < std::ssize(readings)) {
      // Flat probabilities also pass for logits that were clipped at 0.
      const bool by_range = host::content_of(plan.tensor(name), attempt.outputs[tensor]) ==
                            host::Content::probabilities;
      entry.activation = by_range ? host::activation_name(host::Activation::sigmoid) : "";
      continue;
    }
    activations_[name] = applied;
    for (const plan::Stage& later : plan.stages) {
      if (!applied || &later == plan.tail() || std::ranges::count(later.inputs, name) == 0) {
        continue;
      }
      refuse(
          text("device '{}' applies a {} to '{}', which stage '{}' needs without it; compile "
               "the device's program without that activation",
               parts_.device->name(), entry.activation, name, later.name));
    }
  }
}

std::string WitnessRun::refusal_for(const plan::Stage& stage, const Attempt& attempt) const {
  const host::Testimony& testimony = attempt.testimony;
  const host::PhotoForm& form = host::photo_forms[testimony.form];
  const auto has_wrong_values = [](const std::vector<Reading>& readings) {
    return !readings.empty() && readings[0].agreement.verdict == Verdict::differs &&
           readings[0].agreement.correlation >= convincing_correlation;
  };
  std::string cause = "no reading of its buffers gives the model's outputs";
  std::string remedy =
      "that it runs the program of this model, that the pixels are normalised once and not twice, "
      "that its buffers are described rightly, and that quantization has not ruined the model";
  if (form.contrast != 1 && testimony.agrees()) {
    cause = text("its outputs are nearer to those for a photo of {} contrast",
                 form.contrast > 1 ? "more" : "less");
    remedy = "the mean and std that its program was compiled with, which must be applied once";
  } else if (testimony.agrees()) {
    cause = "its outputs are those for a photo with red and blue swapped";
    remedy = "the colour order that its program was compiled with";
  } else if (std::ranges::any_of(testimony.readings, has_wrong_values)) {
    cause = "an output has the right pattern but the wrong values";
    remedy = "the scales and zero points of its outputs, and any activation that it adds";
  }
  return text(
      "device '{}' fails the witness of stage '{}': on the witness photo, {}. The best "
      "correlations, which are near 1 for a right device, are {}. Check {}",
      parts_.device->name(), stage.name, cause, worst_figures(report_.tensors), remedy);
}

void WitnessRun::refuse(std::string refusal) {
  report_.refusal = std::move(refusal);
  fail(ErrorCode::device, "{}", report_.refusal);
}

}  // namespace amble::runtime
