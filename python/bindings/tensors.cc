// Tensor descriptions, layouts, and the functions of amble/convert.h.
#include <nanobind/operators.h>
#include <nanobind/stl/variant.h>

#include <variant>

#include "amble/convert.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "support.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using Pairs = std::vector<std::pair<std::int64_t, std::int64_t>>;
using Access = Borrowed::Access;

template <typename T>
using OneOrMany = std::variant<T, std::vector<T>>;

template <typename T>
std::vector<T> to_list(const std::optional<OneOrMany<T>>& given) {
  if (!given) return {};
  if (const T* one = std::get_if<T>(&*given)) return {*one};
  return std::get<std::vector<T>>(*given);
}

template <typename T>
OneOrMany<T> from_list(const std::vector<T>& list, T fallback) {
  if (list.size() > 1) return list;
  return list.empty() ? fallback : list[0];
}

using Scales = std::optional<OneOrMany<float>>;
using ZeroPoints = std::optional<OneOrMany<std::int32_t>>;

nb::tuple to_tuple(const Shape& shape) {
  return nb::tuple(nb::cast(shape));
}

std::vector<Padding> to_padding(const Pairs& pairs) {
  std::vector<Padding> padding;
  padding.reserve(pairs.size());
  for (const auto& [before, after] : pairs) padding.push_back({before, after});
  return padding;
}

Layout lay_out(nb::handle dtype, const Shape& shape, std::string_view order, const Pairs& padding,
               std::int64_t block, std::int64_t plane_alignment) {
  return make_layout(element_type(dtype), shape, order,
                     {to_padding(padding), block, plane_alignment});
}

std::string axis_repr(const RegionAxis& axis) {
  const std::string blocks = axis.block == 0 ? ""
                                             : text(", block={}, block_stride={}, phase={}",
                                                    axis.block, axis.block_stride, axis.phase);
  return text("RegionAxis(begin={}, extent={}, stride={}{})", axis.begin, axis.extent, axis.stride,
              blocks);
}

std::string region_repr(const Region& region) {
  std::vector<std::string> axes;
  axes.reserve(region.axes.size());
  for (const RegionAxis& axis : region.axes) axes.push_back(axis_repr(axis));
  return text("Region(offset={}, axes=[{}], plane_stride={})", region.offset, join(axes),
              region.plane_stride);
}

// A layout in tiles may have thousands of regions.
std::string layout_repr(const Layout& layout) {
  if (layout.regions.size() != 1) {
    return text("<Layout of {} regions in {} bytes>", layout.regions.size(), layout.bytes);
  }
  return text("Layout(regions=[{}], nbytes={})", region_repr(layout.regions[0]), layout.bytes);
}

void bind_layouts(nb::module_& module) {
  using Int = std::int64_t;
  nb::class_<RegionAxis>(module, "RegionAxis", "One logical axis of a region. Strides count bytes.")
      .def(nb::init<Int, Int, Int, Int, Int, Int>(), "begin"_a, "extent"_a, "stride"_a,
           "block"_a = 0, "block_stride"_a = 0, "phase"_a = 0)
      .def_ro("begin", &RegionAxis::begin)
      .def_ro("extent", &RegionAxis::extent)
      .def_ro("stride", &RegionAxis::stride)
      .def_ro("block", &RegionAxis::block)
      .def_ro("block_stride", &RegionAxis::block_stride)
      .def_ro("phase", &RegionAxis::phase)
      .def("__repr__", axis_repr);
  nb::class_<Region>(module, "Region", "A box of logical elements that share their strides.")
      .def(nb::init<Int, std::vector<RegionAxis>, Int>(), "offset"_a, "axes"_a,
           "plane_stride"_a = 1)
      .def_ro("offset", &Region::offset)
      .def_ro("axes", &Region::axes)
      .def_ro("plane_stride", &Region::plane_stride)
      .def("__repr__", region_repr);
  nb::class_<Layout>(module, "Layout", "Says where each logical element lies in a buffer.")
      .def(nb::init<std::vector<Region>, Int>(), "regions"_a, "nbytes"_a)
      .def_ro("regions", &Layout::regions)
      .def_ro("nbytes", &Layout::bytes)
      .def("__repr__", layout_repr)
      .def(nb::self == nb::self);  // NOLINT(misc-redundant-expression)
  module.def("make_layout", lay_out, "dtype"_a, "shape"_a, "order"_a, nb::kw_only(),
             "padding"_a = Pairs(), "block"_a = 0, "plane_alignment"_a = 1,
             "Lays out an NCHW shape in an order such as 'nhwc', or 'nchwc' with a block. "
             "`padding` has (before, after) for each logical axis.");
  module.def(
      "make_tiled_layout",
      [](nb::handle dtype, const Shape& shape, const Shape& tile, bool align, bool blocks) {
        return make_tiled_layout(element_type(dtype), shape, {tile, align, blocks});
      },
      "dtype"_a, "shape"_a, "tile"_a, nb::kw_only(), "align_channels"_a = false,
      "channel_blocks"_a = false, "Lays out a channels-last shape in tiles.");
}

void construct_spec(TensorSpec* self, const std::string& name, nb::handle dtype, const Shape& shape,
                    const Scales& scale, const ZeroPoints& zero_point, int axis,
                    const std::string& order, std::int64_t block, const Pairs& padding,
                    std::int64_t plane_alignment, const Shape& strides, std::int64_t bytes,
                    const std::optional<Layout>& layout, const std::string& buffer) {
  TensorSpec spec = make_spec({name,
                               element_type(dtype),
                               shape,
                               {to_list(scale), to_list(zero_point), axis},
                               order,
                               block,
                               to_padding(padding),
                               plane_alignment,
                               strides,
                               bytes});
  if (layout && spec.layout != checked({name, spec.type, shape}).layout) {
    fail(ErrorCode::invalid_argument,
         "tensor '{}' has a layout, and also keywords that describe one; give only one of the two",
         name);
  }
  if (layout) spec.layout = *layout;
  spec.buffer = buffer;
  new (self) TensorSpec(checked(spec));
}

std::optional<Pairs> storage_padding(const TensorSpec& spec) {
  const Storage storage = storage_of(spec);
  if (storage.padding.empty()) return std::nullopt;
  Pairs pairs;
  for (const Padding& padding : storage.padding) pairs.emplace_back(padding.before, padding.after);
  return pairs;
}

void bind_spec(nb::module_& module) {
  using Spec = const TensorSpec&;
  nb::class_<TensorSpec>(module, "TensorSpec", "Describes a tensor in a raw buffer.")
      .def("__init__", construct_spec, "name"_a, "dtype"_a, "shape"_a, nb::kw_only(),
           "scale"_a = nb::none(), "zero_point"_a = nb::none(), "axis"_a = 1, "order"_a = "",
           "block"_a = 0, "padding"_a = Pairs(), "plane_alignment"_a = 1, "strides"_a = Shape(),
           "nbytes"_a = 0, "layout"_a = nb::none(), "buffer"_a = "",
           "`shape` is the graph's, or the physical one that a runtime reports. Say how it lies "
           "with `strides` in bytes, with the keywords of make_layout, or with a `layout`.")
      .def_ro("name", &TensorSpec::name)
      .def_prop_ro("dtype", [](Spec s) { return type_name(s.type); })
      .def_prop_ro(
          "shape", [](Spec s) { return to_tuple(s.shape); },
          "The logical shape: unpadded, in the graph's axis order.")
      .def_prop_ro("scale", [](Spec s) { return from_list(s.quantization.scales, 1.0f); })
      .def_prop_ro("zero_point", [](Spec s) { return from_list(s.quantization.zero_points, 0); })
      .def_prop_ro("axis", [](Spec s) { return s.quantization.axis; })
      .def_ro("layout", &TensorSpec::layout)
      .def_ro("buffer", &TensorSpec::buffer, "The name of a buffer shared with other tensors.")
      .def_prop_ro("nbytes", &buffer_size, "The size of the whole buffer.")
      .def_prop_ro(
          "buffer_shape", [](Spec s) { return to_tuple(storage_of(s).shape); },
          "The padded axes in the order of memory, or the flat size for blocks, tiles and shared "
          "buffers.")
      .def_prop_ro("buffer_padding", storage_padding,
                   "(before, after) for each axis of buffer_shape. None for blocks and tiles.")
      .def("transposed", &transposed, "order"_a, "The same bytes with the logical axes reordered.")
      .def(nb::self == nb::self)  // NOLINT(misc-redundant-expression)
      .def("__repr__", [](Spec s) { return "<TensorSpec " + describe(s) + ">"; });
}

// The array of a whole buffer that holds the tensor `to`.
Array converted(const TensorSpec& from, Bytes source, const TensorSpec& to) {
  const Storage storage = storage_of(to);
  Tensor result = {to.name, storage.type, storage.shape};
  {
    const GilRelease release;
    result.bytes.resize(storage.bytes);
    convert(from, source, to, result.bytes);
  }
  return to_array(std::move(result));
}

Array convert_buffer(const TensorSpec& from, const Array& buffer, const TensorSpec& to) {
  return converted(from, storage_of(from).borrow(buffer, Access::read).bytes(), to);
}

Array to_dense(const TensorSpec& spec, const Array& buffer, const TensorSpec& dense) {
  return nb::borrow<Array>(convert_buffer(spec, buffer, dense).attr("reshape")(dense.shape));
}

void bind_conversions(nb::module_& module) {
  module.def("convert", convert_buffer, "source"_a, "buffer"_a, "target"_a,
             "Copies a buffer into another description's type, scale and layout.");
  module.def(
      "unpack",
      [](const TensorSpec& spec, const Array& buffer) {
        return to_dense(spec, buffer, {.name = spec.name, .shape = spec.shape});
      },
      "spec"_a, "buffer"_a, "Depads, transposes and dequantizes a raw buffer into float32.");
  module.def(
      "depad",
      [](const TensorSpec& spec, const Array& buffer) {
        return to_dense(spec, buffer, {spec.name, spec.type, spec.shape, spec.quantization});
      },
      "spec"_a, "buffer"_a, "The codes of a raw buffer, in the logical shape.");
  module.def(
      "pack",
      [](const TensorSpec& spec, const Array& values) {
        const Borrowed memory(values, Access::read, "the values");
        return converted({"the values", memory.known_type(), memory.shape()}, memory.bytes(), spec);
      },
      "spec"_a, "values"_a, "The inverse of unpack: real values into a new raw buffer.");
}

}  // namespace

void bind_tensors(nb::module_& module) {
  bind_layouts(module);
  bind_spec(module);
  bind_conversions(module);
}

}  // namespace amble::python
