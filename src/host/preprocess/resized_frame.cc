#include "host/preprocess/resized_frame.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/shape.h"
#include "host/preprocess/image.h"

namespace amble::host {
namespace {

// Where a colour of the network lies in a pixel of the frame. A grey network starts from RGB.
int byte_of_color(PixelFormat format, ColorOrder order, int color) {
  if (format == PixelFormat::grey) return 0;
  const bool source_is_bgr = format == PixelFormat::bgr || format == PixelFormat::bgra;
  return source_is_bgr == (order == ColorOrder::bgr) ? color : 2 - color;
}

}  // namespace

// Half-pixel centres. The weight is below `parts`, and is 0 at the area's last index.
ResizedFrame::Between ResizedFrame::locate(const ResizedAxis& axis, int index, int parts) {
  const int scaled = axis.mirrored ? axis.scaled - 1 - (axis.first + index) : axis.first + index;
  const double centre = (scaled + 0.5) * axis.length / axis.scaled - 0.5;
  const std::int64_t fixed = std::llrint(std::clamp(centre, 0.0, axis.length - 1.0) * parts);
  return {axis.start + static_cast<int>(fixed / parts), static_cast<int>(fixed % parts)};
}

// Plans a sample for each of `offsets` of each resized pixel. Pixel x of the frame has its own at
// x / pixels_a_step * step_bytes + offset. Chroma thus blends as its luma does, which gives the
// same colours as converting each pixel first.
void ResizedFrame::plan_samples(const ResizedAxis& across, int pixels_a_step, int step_bytes,
                                std::span<const int> offsets, int row_bytes,
                                kernels::ResamplePlan& plan) {
  taps_.clear();
  for (int i = 0; i < across.count; ++i) {
    const Between x = locate(across, i, 256);
    const int first = x.first / pixels_a_step * step_bytes;
    const int second = x.weight == 0 ? first : (x.first + 1) / pixels_a_step * step_bytes;
    for (const int offset : offsets) taps_.push_back({first + offset, second + offset, x.weight});
  }
  kernels::plan_resampling(taps_, row_bytes, plan);
}

void ResizedFrame::plan(const Image& image, ColorOrder color, const PixelLanes& lanes,
                        const ResizedAxis& across, const ResizedAxis& down) {
  const PixelFormat format = image.format;
  color_ = color;
  lanes_ = lanes;
  blue_first_ = (color == ColorOrder::bgr) != (lanes.colors[0] == 2);
  width_ = across.count;
  rows_.resize(down.count);
  for (int y = 0; y < down.count; ++y) rows_[y] = locate(down, y, 32768);
  samples_.resize(3 * sizeof(std::int16_t) * divide_up(width_, kernels::sample_group));

  const auto bytes = [&](int plane) {
    return static_cast<int>(row_bytes(format, image.size.width, plane));
  };
  if (!is_yuv(format)) {
    std::array<int, 4> offsets = {};
    for (int i = 0; i < 3; ++i) offsets[i] = byte_of_color(format, color, lanes.colors[i]);
    return plan_samples(across, 1, bytes(0) / image.size.width,
                        std::span(offsets).first(lanes.count), bytes(0), colors_);
  }
  plan_samples(across, 1, format == PixelFormat::yuyv ? 2 : 1, std::array{0}, bytes(0), colors_);
  const int u = blue_first_ != (format == PixelFormat::nv21) ? 1 : 0;
  if (format == PixelFormat::yuyv) {
    plan_samples(across, 2, 4, std::array{1 + 2 * u, 3 - 2 * u}, bytes(0), chroma_);
  } else if (format == PixelFormat::i420) {
    plan_samples(across, 2, 1, std::array{0}, bytes(1), chroma_);
  } else {
    plan_samples(across, 2, 2, std::array{u, 1 - u}, bytes(1), chroma_);
  }
}

bool ResizedFrame::writes_pixels(PixelFormat format, ColorOrder color, const PixelLanes& lanes) {
  if (color == ColorOrder::grey) return false;
  if (!is_yuv(format)) return true;
  const auto is_plain = [&](int lane) {
    return lanes.mask.keep[lane] == 255 && lanes.mask.flip[lane] == lanes.mask.flip[0];
  };
  const bool in_order = lanes.colors == std::array{0, 1, 2} || lanes.colors == std::array{2, 1, 0};
  return in_order && is_plain(0) && is_plain(1) && is_plain(2);
}

void ResizedFrame::set(const Image& image) {
  image_ = image;
  if (!is_yuv(image.format)) return;
  if (image.format == PixelFormat::i420 && blue_first_) {
    std::swap(image_.planes[1], image_.planes[2]);
    std::swap(image_.strides[1], image_.strides[2]);
  }
  const bool is_hd = image.matrix == YuvMatrix::bt709;
  const double red = is_hd ? 0.2126 : 0.299;
  const double blue = is_hd ? 0.0722 : 0.114;
  factors_ =
      kernels::yuv_factors(blue_first_ ? blue : red, blue_first_ ? red : blue, image.full_range);
}

// The planes after the first have half its rows. A `y` past the end stands for the last row.
kernels::RowPair ResizedFrame::source_rows(int plane, int y) const {
  const Between at = rows_[std::min<std::size_t>(y, rows_.size() - 1)];
  const int shift = plane == 0 ? 0 : 1;
  const int upper = at.first >> shift;
  const int lower = (at.weight == 0 ? at.first : at.first + 1) >> shift;
  const auto row = [&](int index) { return image_.planes[plane] + index * image_.strides[plane]; };
  return {row(upper), row(lower), upper == lower ? 0 : at.weight};
}

kernels::FineYuv ResizedFrame::resample_yuv(int y) {
  const std::int64_t room = round_up(width_, kernels::sample_group);
  auto* luma = reinterpret_cast<std::int16_t*>(samples_.data());
  std::int16_t* u = luma + room;
  std::int16_t* v = image_.format == PixelFormat::i420 ? u + room : nullptr;
  const auto resample = [&](const kernels::ResamplePlan& plan, int plane, std::int16_t* samples) {
    kernels::resample_fine(plan, source_rows(plane, y), source_rows(plane, y + 1), samples);
  };
  resample(colors_, 0, luma);
  resample(chroma_, image_.format == PixelFormat::yuyv ? 0 : 1, u);
  if (v != nullptr) resample(chroma_, 2, v);
  return {luma, u, v};
}

void ResizedFrame::write_pixels(int y, std::uint8_t* pixels) {
  if (is_yuv(image_.format)) {
    kernels::yuv_to_pixels(resample_yuv(y), factors_, width_, lanes_.count, lanes_.mask, pixels);
  } else {
    kernels::resample_levels(colors_, source_rows(0, y), source_rows(0, y + 1), lanes_.mask,
                             pixels);
  }
}

void ResizedFrame::write_planes(int y, const kernels::MutablePlanes& planes) {
  if (is_yuv(image_.format)) {
    kernels::yuv_to_planes(resample_yuv(y), factors_, width_, planes);
  } else {
    auto* pixels = reinterpret_cast<std::uint8_t*>(samples_.data());
    kernels::resample_levels(colors_, source_rows(0, y), source_rows(0, y + 1), {}, pixels);
    kernels::split_pixels(pixels, width_, planes);
  }
  if (color_ == ColorOrder::grey && image_.format != PixelFormat::grey) {
    kernels::rgb_to_grey({planes[0], planes[1], planes[2]}, width_, planes[0]);
  }
}

}  // namespace amble::host
