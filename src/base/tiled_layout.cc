#include <algorithm>
#include <utility>

#include "amble/tensor.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"

namespace amble {
namespace {

constexpr std::int64_t alignment = 16;

// Lays out the tiles that share one range of channels. Along each spatial axis, the full tiles
// form one part and the short edge tile another; a region is a choice of part on every axis.
class ChannelSlab {
 public:
  ChannelSlab(ElementType type, const Shape& shape, const TileOptions& options,
              RegionAxis channel_axis)
      : size_(element_size(type)),
        shape_(shape),
        options_(options),
        first_tiled_(shape.size() - options.tile.size()),
        channel_axis_(channel_axis) {}

  // Appends the regions, with offsets from the slab's start, and returns the slab's size.
  std::int64_t lay_out(std::vector<Region>& regions) const {
    Region region{.axes = std::vector<RegionAxis>(shape_.size())};
    return lay_out_axis(first_tiled_, region, regions);
  }

 private:
  std::int64_t lay_out_axis(std::size_t axis, Region& region, std::vector<Region>& regions) const {
    if (axis + 1 == shape_.size()) return lay_out_tile(region, regions);
    const std::int64_t tile = std::min(options_.tile[axis - first_tiled_], shape_[axis]);
    const std::int64_t full = shape_[axis] / tile * tile;
    const std::int64_t edge = shape_[axis] - full;
    std::int64_t bytes = 0;
    for (const RegionAxis& part : {RegionAxis{.extent = full, .block = tile},
                                   RegionAxis{.begin = full, .extent = edge, .block = edge}}) {
      if (part.extent == 0) continue;
      region.axes[axis] = part;
      const std::size_t first = regions.size();
      const std::int64_t step = lay_out_axis(axis + 1, region, regions);
      for (std::size_t i = first; i < regions.size(); ++i) {
        regions[i].axes[axis].block_stride = step;
        regions[i].offset += bytes;
      }
      bytes += step * (part.extent / part.block);
    }
    return bytes;
  }

  std::int64_t lay_out_tile(Region region, std::vector<Region>& regions) const {
    const bool padded = options_.align_channels || options_.channel_blocks;
    const std::int64_t stored = round_up(channel_axis_.extent, padded ? alignment : 1);
    const std::int64_t lanes = options_.channel_blocks ? alignment : stored;
    std::int64_t step = lanes * size_;
    for (std::size_t axis = shape_.size() - 1; axis-- > first_tiled_;) {
      region.axes[axis].stride = step;
      step *= region.axes[axis].block;
    }
    region.axes.back() = channel_axis_;
    if (options_.channel_blocks) {
      region.axes.back().block = alignment;
      region.axes.back().block_stride = step;
    }
    region.plane_stride = size_ > 1 ? lanes : 1;
    regions.push_back(std::move(region));
    return round_up(step * (stored / lanes), alignment);
  }

  std::int64_t size_;
  const Shape& shape_;
  const TileOptions& options_;
  std::size_t first_tiled_;
  RegionAxis channel_axis_;
};

void check_tiling(const Shape& shape, const Shape& tile) {
  const auto in_range = [](std::int64_t n) { return n > 0 && n <= limits::tensor_elements; };
  if (element_count(shape) == 0 || shape.size() > limits::rank || tile.empty() ||
      tile.size() > shape.size() || !std::ranges::all_of(tile, in_range)) {
    fail(ErrorCode::invalid_argument,
         "the tile {} does not fit the shape {}; give a positive size for each trailing axis",
         shape_text(tile), shape_text(shape));
  }
}

}  // namespace

Layout make_tiled_layout(ElementType type, const Shape& shape, const TileOptions& options) {
  check_tiling(shape, options.tile);
  Layout layout;
  for (std::int64_t channel = 0; channel < shape.back(); channel += options.tile.back()) {
    const std::int64_t channels = std::min(options.tile.back(), shape.back() - channel);
    const RegionAxis channel_axis{.begin = channel, .extent = channels, .stride = 1};
    std::vector<Region> regions;
    const std::int64_t bytes = ChannelSlab(type, shape, options, channel_axis).lay_out(regions);
    for (Region& region : regions) {
      region.offset += layout.bytes;
      layout.regions.push_back(std::move(region));
    }
    layout.bytes += bytes;
    if (layout.regions.size() > limits::layout_regions) {
      fail(ErrorCode::limit, "the tile {} cuts the shape {} into more than the limit of {} regions",
           shape_text(options.tile), shape_text(shape), limits::layout_regions);
    }
  }
  for (std::size_t axis = shape.size() - options.tile.size(); axis-- > 0;) {
    for (Region& region : layout.regions) {
      region.axes[axis] = {.extent = shape[axis], .stride = layout.bytes};
    }
    layout.bytes *= shape[axis];
  }
  return layout;
}

}  // namespace amble
