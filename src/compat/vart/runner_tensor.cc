#include "compat/vart/runner_tensor.h"

#include <array>
#include <numeric>

#include "amble/convert.h"
#include "base/limits.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "compat/vart/status.h"

namespace amble::vart_compat {
namespace {

using namespace vart_ml_error;
using vart::DataType;

// In the order of ElementType.
constexpr std::array data_types = {DataType::INT8,    DataType::UINT8,   DataType::INT16,
                                   DataType::UINT16,  DataType::INT32,   DataType::FP16,
                                   DataType::BF16,    DataType::FLOAT32, DataType::INT64,
                                   DataType::UNKNOWN, DataType::BOOLEAN};

DataType data_type_of(ElementType type) {
  return data_types.at(static_cast<std::size_t>(type));
}

// The first sample, with a batch axis of 1, in a buffer that ends where the next one starts.
TensorSpec first_sample(TensorSpec spec, int batch) {
  if (!spec.buffer.empty()) {
    refuse(CONFIG_UNSUPPORTED_SNAPSHOT_LAYOUT,
           "tensor {} shares its buffer with others, which vart::Runner cannot express",
           describe(spec));
  }
  if (!spec.shape.empty() && spec.shape[0] == batch) {
    if (batch == 1) return spec;
    const std::int64_t stride = sample_stride(spec);
    Shape end = spec.shape;
    end[0] = 1;
    spec = sliced(spec, Shape(end.size(), 0), end);
    spec.layout.bytes = stride;
    return checked(spec);
  }
  if (batch != 1) {
    refuse(CONFIG_UNSUPPORTED_DIMENSION, "tensor {} does not start with the batch of {}",
           describe(spec), batch);
  }
  spec.shape.insert(spec.shape.begin(), 1);
  for (Region& region : spec.layout.regions) region.axes.insert(region.axes.begin(), {.extent = 1});
  ++spec.quantization.axis;
  return spec;
}

bool has_plain_codes(const Quantization& q) {
  return q.scales.size() == 1 && q.zero_points[0] == 0;
}

// The axes of a rank-4 tensor's only region as N, C, H, W. Empty for any other tensor.
std::vector<RegionAxis> image_axes(const TensorSpec& spec, bool channels_last) {
  if (spec.shape.size() != 4 || spec.layout.regions.size() != 1) return {};
  return (channels_last ? transposed(spec, {0, 3, 1, 2}) : spec).layout.regions[0].axes;
}

// A group size for which the padded channels are the next multiple.
std::int64_t channel_group(const std::vector<RegionAxis>& axes, int element) {
  if (axes.empty()) return 1;
  if (axes[1].block != 0) return axes[1].block;
  if (axes[1].stride != element) return 1;
  const std::int64_t padded = std::max(axes[3].stride / element, axes[1].extent);
  for (std::int64_t group = 4; group < padded; group *= 2) {
    if (round_up(axes[1].extent, group) == padded) return group;
  }
  return padded;
}

// Whether the elements of a tensor of one region follow each other in row-major order.
bool is_plain(const TensorSpec& spec) {
  const std::vector<RegionAxis>& axes = spec.layout.regions[0].axes;
  std::int64_t stride = element_size(spec.type);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const bool is_cut = axis->block != 0 && axis->block < axis->extent;
    if (is_cut && axis->block_stride != axis->block * stride) return false;
    if (axis->extent > 1 && axis->stride != stride) return false;
    stride *= axis->extent;
  }
  return true;
}

}  // namespace

RunnerTensor::RunnerTensor(const TensorSpec& spec, Traits traits)
    : traits_(traits), stored_(first_sample(checked(spec), traits.batch)) {
  const Quantization& q = stored_.quantization;
  // Values that are not codes, such as a graph's indices, keep their type.
  const bool as_float = !q.scales.empty() || !traits.on_host;
  seen_ = {.name = spec.name,
           .type = as_float ? ElementType::float32 : spec.type,
           .shape = stored_.shape};
  order_.resize(stored_.shape.size());
  std::iota(order_.begin(), order_.end(), 0);
  shape_format_ = order_.size() != 4 ? "default" : traits.channels_last ? "NHWC" : "NCHW";

  descriptor_.name = spec.name;
  descriptor_.size = element_count(stored_.shape);
  descriptor_.native_size = stored_.layout.bytes;
  descriptor_.coeff = has_plain_codes(q) ? 1 / q.scales[0] : 0;
  descriptor_.big_pixel =
      channel_group(image_axes(stored_, traits.channels_last), element_size(stored_.type));
  pack_strides();
}

DataType RunnerTensor::native_data_type() const {
  return data_type_of(stored_.type);
}

std::string RunnerTensor::native_shape_format() const {
  const std::vector<RegionAxis> axes = image_axes(stored_, traits_.channels_last);
  if (axes.empty()) return stored_.layout.regions.size() > 1 ? "tiled" : "default";
  const RegionAxis& channel = axes[1];
  if (channel.block != 0) return channel.block_stride >= axes[2].stride ? "NCHWc" : "NHCWc";
  if (channel.stride <= axes[3].stride) return "NHWC";
  return channel.stride >= axes[2].stride ? "NCHW" : "NHCW";
}

void RunnerTensor::require_on_device() const {
  if (!traits_.on_host) return;
  refuse(CONFIG_BAD_ARGUMENT,
         "tensor '{}' belongs to a CPU node, so its format is fixed; create the runner with "
         "aie_only to reach the device's tensors",
         stored_.name);
}

void RunnerTensor::require_usable_codes() const {
  const Quantization& q = stored_.quantization;
  if (q.scales.empty() || has_plain_codes(q)) return;
  refuse(
      CONFIG_INVALID_QUANTIZATION_TYPE,
      "tensor '{}' has {}, but coeff presumes one scale and a zero point of 0; use FLOAT32, or "
      "compile with --target versal",
      stored_.name,
      q.scales.size() > 1 ? "a scale for each channel" : text("zero point {}", q.zero_points[0]));
}

void RunnerTensor::require_usable_native_data() const {
  require_usable_codes();
  if (stored_.shape.size() == 4 || stored_.layout.regions.size() != 1 || is_plain(stored_)) return;
  refuse(CONFIG_UNSUPPORTED_SNAPSHOT_LAYOUT,
         "tensor '{}' has a layout that no native shape format describes; use native format 0",
         stored_.name);
}

void RunnerTensor::set_shape_format(const std::string& format) {
  require_on_device();
  if (format != "NHWC" && format != "NCHW" && format != "default") {
    refuse(CONFIG_UNKNOWN_SHAPE_TYPE, "the shape format is '{}'; use NHWC, NCHW or default",
           format);
  }
  if (order_.size() != 4) return;
  const std::string own = traits_.channels_last ? "NHWC" : "NCHW";
  shape_format_ = format == "default" ? own : format;
  if (shape_format_ == own) {
    order_ = {0, 1, 2, 3};
  } else {
    order_ = traits_.channels_last ? std::vector{0, 3, 1, 2} : std::vector{0, 2, 3, 1};
  }
  pack_strides();
}

void RunnerTensor::set_data_type(DataType type) {
  require_on_device();
  const bool saturated =
      traits_.is_input && type == DataType::UINT8 && stored_.type == ElementType::int8;
  if (type == DataType::FLOAT32) {
    seen_.type = ElementType::float32;
    seen_.quantization = {};
  } else if (type == native_data_type() || saturated) {
    require_usable_codes();
    seen_.type = saturated ? ElementType::uint8 : stored_.type;
    seen_.quantization = stored_.quantization;
  } else {
    refuse(SYSTEM_ERROR_INVALID_ARG,
           "tensor {} has no conversion for that data type; use FLOAT32 or its native type",
           describe(stored_));
  }
  pack_strides();
}

void RunnerTensor::set_native_format(int format) {
  require_on_device();
  if (format < 0 || format > 2) {
    refuse(CONFIG_BAD_ARGUMENT, "the native format is {}; use 0, 1 or 2", format);
  }
  if (format != 0) require_usable_native_data();
  native_format_ = static_cast<NativeFormat>(format);
}

void RunnerTensor::set_strides(const std::vector<std::uint32_t>& strides) {
  require_on_device();
  const std::vector<std::uint32_t>& shape = descriptor_.shape;
  bool fits = strides.size() == shape.size();
  std::int64_t inner = element_size(seen_.type);
  for (std::size_t axis = shape.size(); fits && axis-- > 1;) {
    fits = strides[axis] >= inner && strides[axis] <= limits::bytes / shape[axis];
    inner = std::int64_t{strides[axis]} * shape[axis];
  }
  if (!fits) {
    refuse(CONFIG_BAD_ARGUMENT,
           "tensor '{}' takes {} strides in bytes, the batch's first, each at least as long as the "
           "axes after it",
           stored_.name, shape.size());
  }
  descriptor_.strides = strides;
  describe_caller_memory();
}

void RunnerTensor::pack_strides() {
  descriptor_.data_type = data_type_of(seen_.type);
  descriptor_.shape.resize(order_.size());
  descriptor_.strides.resize(order_.size());
  std::int64_t stride = element_size(seen_.type);
  for (std::size_t axis = order_.size(); axis-- > 0;) {
    descriptor_.shape[axis] = axis == 0 ? traits_.batch : seen_.shape[order_[axis]];
    descriptor_.strides[axis] = stride;
    stride *= descriptor_.shape[axis];
  }
  describe_caller_memory();
}

void RunnerTensor::describe_caller_memory() {
  Region region = {.axes = std::vector<RegionAxis>(order_.size(), {.extent = 1})};
  std::int64_t end = element_size(seen_.type);
  for (std::size_t axis = 1; axis < order_.size(); ++axis) {
    const std::int64_t extent = descriptor_.shape[axis];
    region.axes[order_[axis]] = {.extent = extent, .stride = descriptor_.strides[axis]};
    end += (extent - 1) * descriptor_.strides[axis];
  }
  seen_.layout = {{region}, end};
  seen_.buffer = "caller";  // As if shared, so that the gaps between the strides stay untouched.
  descriptor_.nbytes =
      order_.size() > 1 ? std::size_t{descriptor_.shape[1]} * descriptor_.strides[1] : end;
}

void RunnerTensor::write(const std::byte* memory, bool native, int sample,
                         MutableBytes buffer) const {
  const MutableBytes place = buffer.subspan(native_offset(sample), descriptor_.native_size);
  if (native) {
    std::copy_n(memory, place.size(), place.data());
  } else {
    convert(seen_, {memory, static_cast<std::size_t>(seen_.layout.bytes)}, stored_, place);
  }
}

void RunnerTensor::read(Bytes buffer, int sample, bool native, std::byte* memory) const {
  const Bytes place = buffer.subspan(native_offset(sample), descriptor_.native_size);
  if (native) {
    std::ranges::copy(place, memory);
  } else {
    convert(stored_, place, seen_, {memory, static_cast<std::size_t>(seen_.layout.bytes)});
  }
}

}  // namespace amble::vart_compat
