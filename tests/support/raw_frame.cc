#include "support/raw_frame.h"

#include <array>

#include "base/element.h"
#include "base/layout.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::test {

RawFrame::RawFrame(const std::vector<TensorSpec>& tensors, unsigned seed) {
  for (const TensorSpec& tensor : tensors) tensors_.push_back(checked(tensor));
  const BufferMap map = map_buffers(tensors_);
  buffer_of_tensor_ = map.buffer_of_tensor;
  std::mt19937 random(seed);
  for (const std::int64_t size : map.sizes) {
    for (std::byte& byte : buffers_.emplace_back(size)) byte = static_cast<std::byte>(random());
  }
}

void RawFrame::set(std::size_t tensor, std::int64_t element, double code) {
  const TensorSpec& spec = tensors_[tensor];
  std::array<std::byte, 8> bytes = {};
  store_element(spec.type, code, bytes.data());
  const Shape coordinates = unravel(element, spec.shape);
  for (int byte = 0; byte < element_size(spec.type); ++byte) {
    buffers_[buffer_of_tensor_[tensor]][address_of(spec.layout, coordinates, byte)] = bytes[byte];
  }
}

void RawFrame::fill(std::size_t tensor, double code) {
  const std::int64_t count = element_count(tensors_[tensor].shape);
  for (std::int64_t element = 0; element < count; ++element) set(tensor, element, code);
}

Tensor RawFrame::values(std::size_t tensor) const {
  const TensorSpec& spec = tensors_[tensor];
  const Quantization& q = spec.quantization;
  std::vector<double> values(element_count(spec.shape));
  for (std::int64_t element = 0; element < std::ssize(values); ++element) {
    const Shape coordinates = unravel(element, spec.shape);
    std::array<std::byte, 8> bytes = {};
    for (int byte = 0; byte < element_size(spec.type); ++byte) {
      bytes[byte] = buffers_[buffer_of_tensor_[tensor]][address_of(spec.layout, coordinates, byte)];
    }
    values[element] = load_element(spec.type, bytes.data());
    if (q.scales.empty()) continue;
    const std::int64_t channel = q.scales.size() > 1 ? coordinates[q.axis] : 0;
    values[element] = (values[element] - q.zero_points[channel]) * q.scales[channel];
  }
  Tensor result = make_tensor(ElementType::float32, spec.shape, values);
  result.name = spec.name;
  return result;
}

Results RawFrame::decoded_by(Decoder& decoder, const DecodeOptions& options) const {
  Results results;
  decoder.decode(buffers(), results, options);
  return results;
}

TensorSpec in_device_layout(TensorSpec spec, unsigned kind) {
  const Shape& shape = spec.shape;
  const auto up_to = [&](int axis, int multiple) {
    return Padding{0, round_up(shape[axis], multiple) - shape[axis]};
  };
  const auto ordered = [&](std::string_view order, const LayoutOptions& options) {
    spec.layout = make_layout(spec.type, shape, order, options);
    return spec;
  };
  const auto tiled = [&](const TileOptions& options) {
    TensorSpec last = spec;
    last.shape = {shape[0], shape[2], shape[3], shape[1]};
    last.quantization.axis = 3;
    last.layout = make_tiled_layout(spec.type, last.shape, options);
    return transposed(last, {0, 3, 1, 2});
  };
  switch (kind % device_layout_count) {
    case 0:
      return ordered("nhwc", {.padding = {{}, up_to(1, 64), {}, {}}});
    case 1:
      return ordered("nchw", {});
    case 2:
      return ordered("nchwc", {.block = 16, .plane_alignment = 4});
    case 3:
      return tiled({{1, shape[3], shape[1]}, true, true});
    case 4:
      return ordered("nhwc", {});
    case 5:
      return ordered("nhwc", {.padding = {{}, {3, 2}, {1, 0}, {2, 5}}});
    case 6:
      return ordered("nhcw", {.padding = {{}, {}, {}, up_to(3, 8)}});
    case 7:
      return ordered("nhcwc", {.block = 8});
    case 8:
      return tiled({{3, 5, 24}, true, true});
    default:
      return tiled({{2, 3, 7}});
  }
}

}  // namespace amble::test
