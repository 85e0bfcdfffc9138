#include "runtime/device_tensors.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/layout.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "host/binding/binder.h"

namespace amble::runtime {
namespace {

// The binder leaves a tensor that is a reshape of the wanted one in its own shape.
TensorSpec reshaped(TensorSpec view, const TensorSpec& planned) {
  if (view.shape == planned.shape) return view;
  if (std::optional<TensorSpec> same = with_unit_axes(view, planned.shape)) return *same;
  const bool plain = view.layout.regions == dense_layout(view.type, view.shape).regions &&
                     view.quantization.scales.size() <= 1;
  if (!plain || element_count(view.shape) != element_count(planned.shape)) {
    fail(ErrorCode::device,
         "tensor {} has another batch or shape than the model's {}; compile the device's program "
         "from this model",
         describe(view), describe(planned));
  }
  view.shape = planned.shape;
  view.layout.regions = dense_layout(view.type, view.shape).regions;
  return view;
}

host::Binding bind_side(const std::vector<TensorSpec>& planned,
                        const std::vector<TensorSpec>& described, Direction direction,
                        const host::Clues& clues) {
  if (direction == Direction::to_host) return host::bind_tensors(planned, described, clues);
  if (planned.size() != described.size()) {
    fail(ErrorCode::device,
         "its program has {} inputs, but the model has {}; check that it loaded this model's "
         "program",
         described.size(), planned.size());
  }
  if (planned.size() != 1) return host::bind_tensors(planned, described);
  return {.tensors = {0}, .views = {host::bind_input(planned[0], described[0])}};
}

}  // namespace

bool holds_real_values(const TensorSpec& planned) {
  return is_floating(planned.type) || !planned.quantization.scales.empty();
}

DeviceTensors::DeviceTensors(plan::Plan& plan, std::string device)
    : plan_(plan), device_(std::move(device)) {}

StageTensors DeviceTensors::adopt(const plan::Stage& stage, const LoadedProgram& program) {
  return {adopt_inputs(stage, program), adopt_outputs(stage, program)};
}

std::vector<TensorSpec> DeviceTensors::adopt_inputs(const plan::Stage& stage,
                                                    const LoadedProgram& program) {
  std::vector<TensorSpec> bound;
  naming_stage(stage,
               [&] { bound = adopt(stage.inputs, program.inputs(), Direction::to_device, {}); });
  return bound;
}

std::vector<TensorSpec> DeviceTensors::adopt_outputs(const plan::Stage& stage,
                                                     const LoadedProgram& program,
                                                     const host::Clues& clues) {
  std::vector<TensorSpec> bound;
  naming_stage(stage,
               [&] { bound = adopt(stage.outputs, program.outputs(), Direction::to_host, clues); });
  return bound;
}

void DeviceTensors::naming_stage(const plan::Stage& stage,
                                 const std::function<void()>& action) const {
  try {
    action();
  } catch (const Error& error) {
    fail(error.code(), "device '{}' does not fit stage '{}': {}", device_, stage.name,
         error.what());
  }
}

std::vector<TensorSpec> DeviceTensors::adopt(const std::vector<std::string>& names,
                                             std::vector<TensorSpec> described, Direction direction,
                                             const host::Clues& clues) {
  std::vector<TensorSpec> planned = plan_.tensors_named(names);
  for (TensorSpec& tensor : planned) tensor = checked(std::move(tensor));
  if (described == planned && clues.witnessed.empty()) {
    adopted_.insert(names.begin(), names.end());
    return described;
  }
  const host::Binding binding = bind_side(planned, described, direction, clues);
  for (TensorSpec& tensor : described) tensor.name = text("(unused {})", unused_outputs_++);
  for (std::size_t i = 0; i < names.size(); ++i) {
    replace(planned[i], in_place_of(planned[i], binding.views[i]));
    described[binding.tensors[i]].name = names[i];
  }
  return described;
}

// A transform that moves the whole tensor must move it as the device stores it.
void DeviceTensors::replace(const TensorSpec& planned, const TensorSpec& stored) {
  *std::ranges::find(plan_.tensors, planned.name, &TensorSpec::name) = stored;
  for (plan::Stage& stage : plan_.stages) {
    for (plan::Copy& copy : stage.copies) {
      for (TensorSpec* view : {&copy.from.view, &copy.to.view}) {
        if (view->name == planned.name && checked(*view) == planned) *view = stored;
      }
    }
  }
}

// A gate hint only speeds up the decoder, so a program may lack it. Binding one by its shape could
// take another output for it, such as a sum of the scores, and so lose detections.
void DeviceTensors::drop_unnamed_hints(plan::Stage& stage, const std::vector<TensorSpec>& outputs) {
  std::erase_if(plan_.gate_hints, [&](const host::GateHint& hint) {
    const bool named = std::ranges::count(outputs, hint.maxima, &TensorSpec::name) > 0;
    return hint.added && !named && std::erase(stage.outputs, hint.maxima) > 0;
  });
}

TensorSpec DeviceTensors::in_place_of(const TensorSpec& planned, TensorSpec view) {
  const bool has_real_values = holds_real_values(planned);
  const bool is_bytes = view.type == ElementType::uint8 && view.quantization.scales.empty();
  if (has_real_values && is_bytes && is_photo_for_one_stage(planned.name)) {
    takes_pixels_ = true;
  } else if (has_real_values) {
    host::require_scale(view);
  }
  view = reshaped(std::move(view), planned);
  view.name = planned.name;
  const bool is_new = adopted_.insert(planned.name).second;
  if (!is_new && view != planned) {
    fail(ErrorCode::device,
         "it stores tensor {} in another way than an earlier stage does; give both the same type, "
         "scale and layout",
         describe(view));
  }
  return view;
}

bool DeviceTensors::is_photo_for_one_stage(const std::string& name) const {
  const auto reads_it = [&](const plan::Stage& stage) {
    return std::ranges::count(stage.inputs, name) > 0;
  };
  return plan_.preprocessing && !plan_.inputs.empty() && plan_.inputs[0] == name &&
         std::ranges::count_if(plan_.stages, reads_it) == 1;
}

}  // namespace amble::runtime
