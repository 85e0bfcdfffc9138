#include "host/binding/binder.h"

#include <algorithm>

#include "base/element.h"
#include "base/error.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::host {
namespace {

TensorSpec first_sample(const TensorSpec& tensor) {
  Shape end = tensor.shape;
  end[0] = 1;
  TensorSpec sample = sliced(tensor, Shape(end.size()), end);
  sample.layout.bytes -= (tensor.shape[0] - 1) * sample_stride(tensor);
  if (tensor.quantization.scales.size() > 1 && tensor.quantization.axis == 0) {
    fail(ErrorCode::unsupported, "tensor {} has a scale for each sample; use one for the batch",
         describe(tensor));
  }
  return sample;
}

TensorSpec view_of(const TensorSpec& tensor, const Shape& wanted, const Match& match) {
  if (element_count(tensor.shape, tensor.name) == 0 || !match.axes) return checked(tensor);
  return logical_view(tensor, wanted, *match.axes);
}

}  // namespace

Binding bind_tensors(const std::vector<NamedShape>& wanted,
                     const std::vector<TensorSpec>& described, const Clues& clues) {
  const std::vector<Match> matches = match_tensors(wanted, described, clues);
  Binding binding;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto seen = clues.witnessed.find(wanted[i].name);
    TensorSpec view = view_of(described[matches[i].tensor], wanted[i].shape, matches[i]);
    if (seen != clues.witnessed.end()) view = seen->second.view.value_or(view);
    const bool batched =
        element_count(view.shape) != element_count(wanted[i].shape, wanted[i].name);
    const int batch = batched ? static_cast<int>(view.shape[0]) : 1;
    if (batch == 0 || (i > 0 && batch != binding.batch)) {
      fail(ErrorCode::invalid_argument, "tensor {} holds a batch of {}, but the others hold {}",
           describe(view), batch, binding.batch);
    }
    TensorSpec sample = batched ? first_sample(view) : view;
    if (sample.type == wanted[i].type && !is_floating(sample.type)) sample.quantization = {};
    binding.batch = batch;
    binding.tensors.push_back(matches[i].tensor);
    binding.views.push_back(std::move(view));
    binding.samples.push_back(std::move(sample));
  }
  return binding;
}

Binding bind_tensors(const std::vector<TensorSpec>& wanted,
                     const std::vector<TensorSpec>& described, const Clues& clues) {
  std::vector<NamedShape> shapes;
  shapes.reserve(wanted.size());
  for (const TensorSpec& tensor : wanted) shapes.push_back({tensor.name, tensor.shape});
  return bind_tensors(shapes, described, clues);
}

TensorSpec bind_input(const TensorSpec& wanted, const TensorSpec& described) {
  Shape sample = wanted.shape;
  if (sample.size() > 1) sample[0] = 1;
  const Clues clues = {.chosen = {{described.name, wanted.name}}};
  const Match match = match_tensors({{wanted.name, sample}}, {described}, clues)[0];
  if (match.axes) return view_of(described, sample, match);
  if (const std::optional<TensorSpec> view = with_unit_axes(described, wanted.shape)) return *view;
  fail(ErrorCode::invalid_argument,
       "tensor {} does not show where the axes of the input {} lie; give it that shape, or the one "
       "that the runtime reports",
       describe(described), describe(wanted));
}

void require_scale(const TensorSpec& described) {
  const bool holds_codes = !is_floating(described.type) && element_size(described.type) <= 2 &&
                           described.type != ElementType::boolean;
  if (!holds_codes || !described.quantization.scales.empty()) return;
  fail(ErrorCode::invalid_argument,
       "tensor {} has no scale, so its codes cannot be read as values; give the scale and zero "
       "point that your runtime reports, or a scale of 1 if the codes are the values",
       describe(described));
}

std::int64_t shared_batch(const std::vector<NamedShape>& tensors) {
  const auto leading = [](const NamedShape& t) { return t.shape.size() > 1 ? t.shape[0] : 1; };
  const std::int64_t batch = tensors.empty() ? 1 : leading(tensors[0]);
  const bool shared = std::ranges::count(tensors, batch, leading) == std::ssize(tensors);
  return shared && batch > 0 ? batch : 1;
}

}  // namespace amble::host
