#pragma once

#include <optional>

#include "amble/tensor.h"

// A runtime reports the shape of its buffer, where a graph has a logical shape. For the logical
// 1x80x20x20, it may report 1x20x20x80, 1x20x20x128 with padded channels, or 1x5x20x20x16 with the
// channels in blocks. These functions relate the two.
namespace amble::host {

/// How the axes of a reported shape follow from the logical ones.
enum class AxisOrder {
  logical,
  channels_last,   ///< Axis 1 has moved to the end.
  channels_first,  ///< The last axis has moved to axis 1.
  channel_blocks,  ///< Axis 1 is cut into blocks, whose elements form an extra last axis.
};

/// How closely a reported shape matches a logical one, from the best.
enum class Likeness {
  exact,
  padded,  ///< The channels or the width are rounded up to a multiple of a power of two.
  none,
};

/// The first axis may hold a batch where `logical` has 1. A logical size of -1 matches any size.
AMBLE_INTERNAL Likeness likeness(const Shape& reported, const Shape& logical, AxisOrder order);

/// The same bytes under the logical shape, keeping the batch. The shapes must be alike.
AMBLE_INTERNAL TensorSpec logical_view(const TensorSpec& reported, const Shape& logical,
                                       AxisOrder order);

/// Whether the layout shows that axis 1 is the channels, by storing it, or a block of it, inside
/// the last axis. Such a shape is a logical one.
AMBLE_INTERNAL bool layout_shows_channels(const TensorSpec& spec);

}  // namespace amble::host
