#include "host/preprocess/input_writer.h"

#include <algorithm>

#include "base/layout.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "host/transfer.h"
#include "kernels/copy_matrix.h"

namespace amble::host {
namespace {

constexpr std::int64_t strip_rows = 8;

bool keeps_pixels_together(const InputSample& sample) {
  const TensorSpec& tensor = sample.tensor;
  if (sample.step != 1 || tensor.shape[1] > 3 || tensor.layout.regions.size() != 1) return false;
  const Region& region = tensor.layout.regions[0];
  const RegionAxis& c = region.axes[1];
  const RegionAxis& h = region.axes[2];
  const RegionAxis& w = region.axes[3];
  const std::int64_t size = element_size(tensor.type);
  const bool one_block = c.block == 0 || c.phase % c.block + c.extent <= c.block;
  const bool channels_adjoin = c.extent == 1 || (one_block && c.stride == size);
  const bool pixels_follow = w.block == 0 &&
                             w.stride >= std::max<std::int64_t>(c.extent, 2) * size &&
                             w.stride % size == 0;
  const bool rows_follow = h.block == 0 && h.stride >= w.extent * w.stride;
  const bool may_write_gaps = tensor.buffer.empty() || w.stride == c.extent * size;
  const std::int64_t end = address_of(tensor.layout, {0, 0, h.extent - 1, 0}) + w.extent * w.stride;
  return (size == 1 || region.plane_stride == 1) && channels_adjoin && pixels_follow &&
         rows_follow && may_write_gaps && end <= tensor.layout.bytes;
}

// Where the first element of a tensor of one region lies. Calling address_of would allocate its
// coordinates for every frame.
std::int64_t first_address(const TensorSpec& tensor) {
  const Region& region = tensor.layout.regions[0];
  std::int64_t address = region.offset;
  for (const RegionAxis& axis : region.axes) address += axis_offset(axis, 0);
  return address;
}

bool has_plain_rows(const TensorSpec& tensor) {
  if (tensor.layout.regions.size() != 1) return false;
  const Region& region = tensor.layout.regions[0];
  const std::int64_t size = element_size(tensor.type);
  const auto is_blocked = [](const RegionAxis& axis) { return axis.block != 0; };
  return std::ranges::none_of(region.axes, is_blocked) && region.axes[3].stride == size &&
         (size == 1 || region.plane_stride == 1);
}

}  // namespace

std::optional<PixelWriter> PixelWriter::make(const InputSample& sample) {
  if (!keeps_pixels_together(sample)) return std::nullopt;
  const TensorSpec& tensor = sample.tensor;
  const std::vector<ChannelSource>& channels = sample.channels;
  const std::int64_t width = tensor.shape[3];
  const std::int64_t size = element_size(tensor.type);
  const std::int64_t stride = tensor.layout.regions[0].axes[3].stride;
  // A map repeats after four levels, so three lanes serve only if they are all alike.
  const auto is_like_first = [&](const ChannelSource& channel) {
    return channel.scale == channels[0].scale && channel.bias == channels[0].bias;
  };
  const bool is_dense =
      channels.size() == 3 && stride == 3 * size && std::ranges::all_of(channels, is_like_first);

  PixelWriter writer;
  writer.lanes_.count = is_dense ? 3 : 4;
  kernels::LevelMap map = {.type = tensor.type};
  const std::vector<std::int32_t>& zero_points = tensor.quantization.zero_points;
  map.offsets.fill(zero_points.empty() ? 0 : static_cast<float>(zero_points[0]));
  for (std::size_t lane = 0; lane < (is_dense ? 4 : channels.size()); ++lane) {
    const ChannelSource& channel = channels[lane % 3];
    writer.lanes_.colors[lane % 3] = channel.color;
    map.gains[lane] = channel.scale;
    map.offsets[lane] = channel.bias;
  }
  writer.map_ = kernels::with_shortcut(map);
  writer.lanes_.mask = writer.map_.mask.value_or(kernels::ByteMask());
  writer.levels_.resize(writer.lanes_.count * width);
  writer.codes_.resize(writer.levels_.size() * size);
  FittedFrame bars({.size = {static_cast<int>(width), 1}, .fill = sample.fill}, writer.lanes_);
  writer.bar_.resize(width * stride);
  writer.write_row(tensor, bars, 0, writer.bar_);
  return writer;
}

void PixelWriter::write_row(const TensorSpec& tensor, FittedFrame& frame, int y, MutableBytes row) {
  const std::int64_t width = tensor.shape[3];
  const bool fits = row.size() == codes_.size();
  std::byte* codes = fits ? row.data() : codes_.data();
  frame.write_pixels(y, map_.mask ? reinterpret_cast<std::uint8_t*>(codes) : levels_.data());
  if (!map_.mask) kernels::encode_levels(map_, levels_.data(), std::ssize(levels_), codes);
  if (fits) return;
  if (row.size() > codes_.size()) fill_with_zero_code(tensor, row);
  kernels::space_pixels(codes_.data(), width, element_size(tensor.type), std::ssize(row) / width,
                        row.data());
}

// Padding is written on the way, so that no byte is touched twice.
void PixelWriter::write(const InputSample& sample, FittedFrame& frame, std::byte* bytes) {
  const TensorSpec& tensor = sample.tensor;
  const Region& region = tensor.layout.regions[0];
  const std::int64_t first = first_address(tensor);
  std::byte* done = bytes;
  const auto pad_until = [&](std::byte* end) {
    if (end > done && tensor.buffer.empty()) fill_with_zero_code(tensor, {done, end});
  };
  for (int y = 0; y < tensor.shape[2]; ++y) {
    const MutableBytes row(bytes + first + y * region.axes[2].stride, bar_.size());
    pad_until(row.data());
    if (frame.is_bar(y)) {
      std::ranges::copy(bar_, row.begin());
    } else {
      write_row(tensor, frame, y, row);
    }
    done = row.data() + row.size();
  }
  pad_until(bytes + tensor.layout.bytes);
}

StripWriter::StripWriter(const InputSample& sample) {
  const TensorSpec& tensor = sample.tensor;
  const Shape& shape = tensor.shape;
  const TensorSpec dense =
      checked({tensor.name, tensor.type, {1, shape[1], strip_rows, shape[3]}, tensor.quantization});
  for (std::int64_t top = 0; top < shape[2]; top += strip_rows) {
    const std::int64_t rows = std::min(strip_rows, shape[2] - top);
    strips_.push_back({sliced(dense, {0, 0, 0, 0}, {1, shape[1], rows, shape[3]}),
                       sliced(tensor, {0, 0, top, 0}, {1, shape[1], top + rows, shape[3]})});
  }
  for (const ChannelSource& channel : sample.channels) {
    kernels::LevelMap map = {.type = tensor.type};
    map.gains.fill(channel.scale);
    map.offsets.fill(channel.bias);
    maps_.push_back(kernels::with_shortcut(map));
  }
  phases_.resize(3 * shape[3] * sample.step);
  codes_.resize(buffer_size(dense));
  const std::vector<std::uint8_t> fill(shape[3], sample.fill);
  const std::int64_t bar_bytes = shape[3] * element_size(tensor.type);
  bar_.resize(maps_.size() * bar_bytes);
  for (std::size_t c = 0; c < maps_.size(); ++c) {
    kernels::encode_levels(maps_[c], fill.data(), shape[3], &bar_[c * bar_bytes]);
  }
}

void StripWriter::encode_row(const InputSample& sample, kernels::Planes planes, int dy,
                             std::byte* codes, std::int64_t channel_stride) {
  const std::int64_t width = sample.tensor.shape[3];
  for (int color = 0; sample.step > 1 && color < 3; ++color) {
    std::uint8_t* phases = &phases_[width * sample.step * color];
    kernels::copy_matrix(1, sample.step, width,
                         {reinterpret_cast<const std::byte*>(planes[color]), 1, sample.step},
                         {reinterpret_cast<std::byte*>(phases), width, 1});
    planes[color] = phases;
  }
  for (std::size_t c = 0; c < sample.channels.size(); ++c) {
    const ChannelSource& channel = sample.channels[c];
    if (channel.dy != dy) continue;
    kernels::encode_levels(maps_[c], planes[channel.color] + channel.dx * width, width,
                           codes + c * channel_stride);
  }
}

// The strip must have plain rows.
void StripWriter::encode_strip(const InputSample& sample, FittedFrame& frame, int top,
                               const TensorSpec& strip, std::byte* bytes) {
  const Region& region = strip.layout.regions[0];
  std::byte* first = bytes + first_address(strip);
  for (int i = 0; i < strip.shape[2] * sample.step; ++i) {
    std::byte* codes = first + i / sample.step * region.axes[2].stride;
    const int dy = i % sample.step;
    if (!frame.is_bar(top + i)) {
      encode_row(sample, frame.planes(top + i), dy, codes, region.axes[1].stride);
      continue;
    }
    const std::size_t bar_bytes = bar_.size() / maps_.size();
    for (std::size_t c = 0; c < maps_.size(); ++c) {
      if (sample.channels[c].dy != dy) continue;
      std::copy_n(&bar_[c * bar_bytes], bar_bytes, codes + c * region.axes[1].stride);
    }
  }
}

void StripWriter::write(const InputSample& sample, FittedFrame& frame, std::byte* bytes) {
  if (owns_padding(sample.tensor)) {
    fill_with_zero_code(sample.tensor, {bytes, bytes + sample.tensor.layout.bytes});
  }
  int y = 0;
  bool holds_bars = false;  // Then the next strip of bars needs no new codes.
  for (const Strip& strip : strips_) {
    const int rows = static_cast<int>(strip.to.shape[2]) * sample.step;
    bool bars = true;
    for (int i = 0; i < rows; ++i) bars = bars && frame.is_bar(y + i);
    if (has_plain_rows(strip.to)) {
      encode_strip(sample, frame, y, strip.to, bytes);
    } else {
      if (!(bars && holds_bars)) encode_strip(sample, frame, y, strip.from, codes_.data());
      transfer(strip.from, codes_.data(), strip.to, bytes);
      holds_bars = bars;
    }
    y += rows;
  }
}

}  // namespace amble::host
