#include "host/ports.h"

#include <algorithm>
#include <numeric>

#include "base/element.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"

namespace amble {
namespace {

constexpr int unbound = -1;

Shape one_sample(Shape shape) {
  if (shape.size() > 1) shape[0] = 1;
  return shape;
}

bool holds(const TensorSpec& tensor, const Port& input) {
  return tensor.shape == input.shape || one_sample(tensor.shape) == input.shape;
}

std::string listed(const std::vector<TensorSpec>& tensors) {
  std::vector<std::string> parts;
  parts.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) parts.push_back(describe(tensor));
  return join(parts);
}

int find_by_name(const Port& input, const std::vector<TensorSpec>& tensors) {
  if (std::ranges::count(tensors, input.name, &TensorSpec::name) > 1) {
    fail(ErrorCode::invalid_argument, "several tensors are named '{}'; give each its own name",
         input.name);
  }
  const auto found = std::ranges::find(tensors, input.name, &TensorSpec::name);
  return found == tensors.end() ? unbound : static_cast<int>(found - tensors.begin());
}

// `by_name` says which inputs and tensors are already taken.
int find_by_shape(std::size_t index, const std::vector<Port>& inputs,
                  const std::vector<TensorSpec>& tensors, const std::vector<int>& by_name) {
  const Port& input = inputs[index];
  std::vector<int> matches;
  for (int i = 0; i < std::ssize(tensors); ++i) {
    if (std::ranges::count(by_name, i) == 0 && holds(tensors[i], input)) matches.push_back(i);
  }
  if (matches.empty()) {
    fail(ErrorCode::invalid_argument,
         "no tensor has the name or the shape of the tail's input '{}' ({}); give one that name. "
         "The tensors are {}",
         input.name, shape_text(input.shape), listed(tensors));
  }
  std::vector<std::string> rivals;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (by_name[i] == unbound && inputs[i].shape == input.shape) rivals.push_back(inputs[i].name);
  }
  if (matches.size() == 1 && rivals.size() == 1) return matches[0];
  fail(ErrorCode::invalid_argument,
       "binding by shape is ambiguous: {} tensor(s) of shape {} could feed the tail's input(s) "
       "'{}'; give the tensors these names",
       matches.size(), shape_text(input.shape), join(rivals, "', '"));
}

TensorSpec first_sample(const TensorSpec& tensor) {
  TensorSpec sample = sliced(tensor, Shape(tensor.shape.size()), one_sample(tensor.shape));
  sample.layout.bytes -= (tensor.shape[0] - 1) * sample_stride(tensor);
  if (tensor.quantization.scales.size() > 1 && tensor.quantization.axis == 0) {
    fail(ErrorCode::unsupported, "tensor {} has a scale for each sample; use one for the batch",
         describe(tensor));
  }
  return sample;
}

// Undoes a move of the channel axis to the end, or from the end.
TensorSpec in_input_order(const TensorSpec& tensor, const Shape& shape) {
  if (tensor.shape == shape || tensor.shape.size() != shape.size() || shape.size() < 3) {
    return tensor;
  }
  for (const bool channels_are_last : {true, false}) {
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, channels_are_last ? order.end() - 1 : order.begin() + 2,
                order.end());
    TensorSpec turned = transposed(tensor, order);
    if (turned.shape == shape) return turned;
  }
  return tensor;
}

}  // namespace

std::int64_t shared_batch(const std::vector<Port>& ports) {
  const auto leading = [](const Port& port) { return port.shape.size() > 1 ? port.shape[0] : 1; };
  const std::int64_t batch = ports.empty() ? 1 : leading(ports[0]);
  const bool shared = std::ranges::count(ports, batch, leading) == std::ssize(ports);
  return shared && batch > 0 ? batch : 1;
}

Binding bind_ports(const std::vector<Port>& inputs, const std::vector<TensorSpec>& tensors) {
  std::vector<int> by_name;
  by_name.reserve(inputs.size());
  for (const Port& input : inputs) by_name.push_back(find_by_name(input, tensors));
  Binding binding;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const int index =
        by_name[i] != unbound ? by_name[i] : find_by_shape(i, inputs, tensors, by_name);
    TensorSpec tensor = checked(tensors[index]);
    if (tensor.type == inputs[i].type && !is_floating(tensor.type)) tensor.quantization = {};
    const std::int64_t wanted = element_count(inputs[i].shape, inputs[i].name);
    const bool batched = element_count(tensor.shape) != wanted;
    if (batched && element_count(one_sample(tensor.shape)) != wanted) {
      fail(ErrorCode::invalid_argument,
           "tensor {} does not fit the tail's input of shape {}; describe it by its unpadded shape",
           describe(tensor), shape_text(inputs[i].shape));
    }
    const int batch = batched ? static_cast<int>(tensor.shape[0]) : 1;
    if (batch == 0 || (i > 0 && batch != binding.batch)) {
      fail(ErrorCode::invalid_argument, "tensor {} holds a batch of {}, but the others hold {}",
           describe(tensor), batch, binding.batch);
    }
    binding.batch = batch;
    binding.tensors.push_back(index);
    binding.samples.push_back(
        in_input_order(batched ? first_sample(tensor) : tensor, inputs[i].shape));
  }
  return binding;
}

}  // namespace amble
