#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "amble/export.h"

namespace amble {

/// Device buffers hold the types up to float32. The others occur only in graphs.
enum class ElementType {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  float16,
  bfloat16,
  float32,
  int64,
  float64,
  boolean,
};

AMBLE_API int element_size(ElementType type);

/// NumPy's spelling: "int8", "float32", "bool", and also "bfloat16".
AMBLE_API std::string_view type_name(ElementType type);

using Shape = std::vector<std::int64_t>;

/// Borrowed bytes, with no demand on their alignment.
using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

/// Maps a code q to the real value (q - zero_point) * scale. With no scales, codes are the values.
/// Each list has one entry for the whole tensor, or one for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<std::int32_t> zero_points;  ///< May lie outside the codes' range. Empty means 0.
  int axis = 1;

  bool operator==(const Quantization&) const = default;
};

/// One logical axis of a region. Index i, for begin <= i < begin + extent, has the position
/// p = i - begin + phase. It lies p * stride bytes along or, where there are blocks,
/// (p / block) * block_stride + (p % block) * stride.
struct RegionAxis {
  std::int64_t begin = 0;
  std::int64_t extent = 0;
  std::int64_t stride = 0;
  std::int64_t block = 0;  ///< 0 for an axis that is not cut into blocks.
  std::int64_t block_stride = 0;
  std::int64_t phase = 0;

  bool operator==(const RegionAxis&) const = default;
};

/// A box of logical elements that share their strides.
struct Region {
  std::int64_t offset = 0;
  std::vector<RegionAxis> axes;
  std::int64_t plane_stride = 1;  ///< From one byte of a value to its next more significant byte.

  bool operator==(const Region&) const = default;
};

/// Says where each logical element lies in a buffer. The regions cover the tensor once.
/// A layout with no regions stands for dense row-major order.
struct Layout {
  std::vector<Region> regions;
  std::int64_t bytes = 0;  ///< The size of the whole buffer, padding included.

  bool operator==(const Layout&) const = default;
};

/// Unused elements on both sides of an axis.
struct Padding {
  std::int64_t before = 0;
  std::int64_t after = 0;

  bool operator==(const Padding&) const = default;
};

struct LayoutOptions {
  std::vector<Padding> padding;      ///< Empty, or an entry for each logical axis.
  std::int64_t block = 0;            ///< The block's length, for an order that repeats a letter.
  std::int64_t plane_alignment = 1;  ///< H x W takes a multiple of this many pixels.
};

/// Lays out a tensor whose logical axes are n, nc, ncw, nchw or ncdhw, by its rank. `order` names
/// them from the outermost in memory; a repeated letter cuts that axis into blocks. So "nhwc" is
/// channels-last, "nchwc" is NC1HWC2 and "nhcwc" has channel blocks inside each row.
AMBLE_API Layout make_layout(ElementType type, const Shape& shape, std::string_view order,
                             const LayoutOptions& options = {});

struct TileOptions {
  Shape tile;                   ///< The tile's size on the trailing axes; the last is the channels.
  bool align_channels = false;  ///< Pads a tile's channels to a multiple of 16.
  bool channel_blocks = false;  ///< Stores a tile in blocks of 16 channels. Implies the padding.
};

/// Lays out a channels-last tensor in tiles: short edge tiles, each tile a multiple of 16
/// bytes, and values wider than a byte stored in byte planes.
AMBLE_API Layout make_tiled_layout(ElementType type, const Shape& shape,
                                   const TileOptions& options);

/// Describes a tensor in a raw buffer. `shape` is logical: unpadded, in the graph's axis order.
struct TensorSpec {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;
  Quantization quantization;
  Layout layout;
  /// Tensors that give the same name here share one buffer. Empty for a buffer of its own.
  std::string buffer;

  bool operator==(const TensorSpec&) const = default;
};

/// A buffer as a runtime reports it. C, Python, plug-ins and JSON have these same fields.
///
/// The shape is either the graph's own, or the buffer's physical one, such as NHWC with padded
/// channels or N,C1,H,W,C2. Binding to a model derives the axis order and the padding of a physical
/// shape. Give either `strides`, or `order` and the three fields after it; with neither, the
/// elements are dense and row-major.
struct TensorDescription {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;
  Quantization quantization;
  std::string order;  ///< As for make_layout, like the next three.
  std::int64_t block = 0;
  std::vector<Padding> padding;
  std::int64_t plane_alignment = 1;
  Shape strides;           ///< In bytes, for each axis of `shape`.
  std::int64_t bytes = 0;  ///< The size of the buffer, or 0 to derive it.
};

/// Throws if the fields contradict each other, as when `bytes` shows padding that the others omit.
AMBLE_API TensorSpec make_spec(const TensorDescription& description);

/// The size in bytes of the buffer that holds the tensor.
AMBLE_API std::int64_t buffer_size(const TensorSpec& spec);

/// The same bytes with the logical axes reordered: new axis i is old axis `order[i]`.
AMBLE_API TensorSpec transposed(const TensorSpec& spec, const std::vector<int>& order);

/// A dense row-major tensor that owns its bytes.
struct Tensor {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;
  std::vector<std::byte> bytes;

  bool operator==(const Tensor&) const = default;
};

}  // namespace amble
