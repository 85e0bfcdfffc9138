#include "formats/sima/mpk_layout.h"

#include <algorithm>

#include "amble/padding.h"
#include "base/element.h"
#include "base/error.h"
#include "base/layout.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::formats {
namespace {

// Whether `layout`, starting at `offset`, puts every byte where the tensor has it.
bool same_addresses(const TensorSpec& spec, const Layout& layout, std::int64_t offset) {
  const int last_byte = element_size(spec.type) - 1;
  Shape at(spec.shape.size());
  for (std::int64_t left = element_count(spec.shape); left > 0; --left) {
    for (const int byte : {0, last_byte}) {
      if (address_of(spec.layout, at, byte) != offset + address_of(layout, at, byte)) return false;
    }
    for (std::size_t axis = at.size(); axis-- > 0;) {
      if (++at[axis] < spec.shape[axis]) break;
      at[axis] = 0;
    }
  }
  return true;
}

MpkForm dense_form(const TensorSpec& spec) {
  return {spec, std::nullopt, spec.shape, Shape(spec.shape.size()),
          element_count(spec.shape) * element_size(spec.type)};
}

// The tensor's piece of the buffer is [offset, end).
std::optional<MpkForm> sliced_form(const TensorSpec& spec, std::int64_t offset, std::int64_t end) {
  TensorSpec piece = spec;
  if (piece.layout.regions.size() != 1) return std::nullopt;
  piece.layout.regions[0].offset -= offset;
  piece.layout.bytes = end - offset;
  // Samples of a batch that interleave with another tensor's have no piece of their own.
  Shape last = spec.shape;
  for (std::int64_t& index : last) --index;
  if (address_of(spec.layout, last, element_size(spec.type) - 1) >= end) return std::nullopt;
  const std::optional<PaddedForm> padded = padded_form(piece);
  if (!padded) return std::nullopt;
  MpkForm form = dense_form(spec);
  form.bytes = end - offset;
  for (std::size_t i = 0; i < spec.shape.size(); ++i) {
    form.padded_shape[padded->axes[i]] = padded->shape[i];
    form.begin[padded->axes[i]] = padded->padding[i].before;
  }
  const Layout layout = dense_layout(spec.type, form.padded_shape);
  if (!same_addresses(spec, layout, offset + address_of(layout, form.begin))) return std::nullopt;
  return form;
}

// The first region's blocks suggest a tile.
std::optional<MpkForm> tiled_form(const TensorSpec& spec, std::int64_t offset, std::int64_t end) {
  if (spec.shape.size() < 2) return std::nullopt;
  Shape tile;
  for (std::size_t i = 1; i < spec.shape.size(); ++i) {
    const RegionAxis& axis = spec.layout.regions[0].axes[i];
    tile.push_back(axis.block == 0 || i + 1 == spec.shape.size() ? axis.extent : axis.block);
  }
  for (const TileOptions& tiles : {TileOptions{tile}, {tile, true, true}, {tile, true, false}}) {
    const Layout layout = make_tiled_layout(spec.type, spec.shape, tiles);
    if (layout.bytes != end - offset || !same_addresses(spec, layout, offset)) continue;
    return MpkForm{.spec = spec, .tiles = tiles, .bytes = layout.bytes};
  }
  return std::nullopt;
}

TensorSpec with_channels_last(const TensorSpec& tensor) {
  TensorSpec spec = checked(tensor);
  if (spec.shape.empty()) spec = *with_unit_axes(spec, {1});
  if (spec.shape.size() > 3) spec = channels_last(spec);
  const Quantization& q = spec.quantization;
  if (q.scales.size() > 1 && q.axis + 1 != std::ssize(spec.shape)) {
    fail(ErrorCode::unsupported,
         "MPK cannot express the scales of tensor {}, which are not by channel", describe(tensor));
  }
  if (spec.type == ElementType::float16 || (is_floating(spec.type) && !q.scales.empty())) {
    fail(ErrorCode::unsupported, "MPK cannot express the type of tensor {}; use int8 or bfloat16",
         describe(tensor));
  }
  return spec;
}

// The forms of the tensors that share a buffer, or nothing if MPK cannot express one of them.
std::optional<std::vector<MpkForm>> forms_in_buffer(std::vector<TensorSpec> tensors, bool inputs) {
  const auto start = [](const TensorSpec& spec) { return spec.layout.regions[0].offset; };
  std::ranges::sort(tensors, {}, start);
  std::vector<MpkForm> forms;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const TensorSpec& spec = tensors[i];
    const std::int64_t offset = i == 0 ? 0 : start(spec);
    const std::int64_t end = i + 1 < tensors.size() ? start(tensors[i + 1]) : spec.layout.bytes;
    std::optional<MpkForm> form = sliced_form(spec, offset, end);
    // SiMa has no kernel that pads a dense tensor: only tiling adds padding.
    if (!form || (inputs && form->padded_shape != spec.shape)) form = tiled_form(spec, offset, end);
    if (!form || (inputs && tensors.size() > 1 && form->bytes % 16 != 0)) return std::nullopt;
    forms.push_back(*form);
  }
  return forms;
}

}  // namespace

std::vector<std::vector<MpkForm>> mpk_buffers(const plan::Plan& plan, const plan::Stage& stage,
                                              bool inputs) {
  const std::vector<TensorSpec> tensors = plan.tensors_named(inputs ? stage.inputs : stage.outputs);
  const BufferMap map = map_buffers(tensors);
  std::vector<std::vector<TensorSpec>> groups(map.sizes.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    groups[map.buffer_of_tensor[i]].push_back(with_channels_last(tensors[i]));
  }
  std::vector<std::vector<MpkForm>> buffers;
  for (const std::vector<TensorSpec>& group : groups) {
    if (std::optional<std::vector<MpkForm>> forms = forms_in_buffer(group, inputs)) {
      buffers.push_back(*forms);
      continue;
    }
    const std::string problem = text(
        "MPK cannot express the layout of tensor {}, as it has only dense channels-last tensors, "
        "padded outputs and SiMa's tiles",
        describe(plan.tensor(group[0].name)));
    if (stage.format != "onnx") fail(ErrorCode::unsupported, "{}; use --to amble", problem);
    warn("{}; the manifest makes it dense", problem);
    for (const TensorSpec& spec : group) buffers.push_back({dense_form(spec)});
  }
  return buffers;
}

}  // namespace amble::formats
