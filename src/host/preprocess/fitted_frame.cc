#include "host/preprocess/fitted_frame.h"

#include <algorithm>
#include <utility>

#include "base/placement.h"
#include "base/shape.h"
#include "host/preprocess/image.h"
#include "kernels/copy_matrix.h"

namespace amble::host {
namespace {

constexpr int turned_rows_at_once = 16;

// The cache lines for a plane's row, in which whole groups of samples may start at any pixel.
std::size_t lines_for(int pixels) {
  return divide_up(pixels + kernels::sample_group, sizeof(kernels::CacheLine));
}

}  // namespace

FittedFrame::FittedFrame(const Preprocessing& settings, const std::optional<PixelLanes>& lanes)
    : size_(settings.size),
      fit_(settings.fit),
      color_(settings.color),
      fill_(settings.fill),
      lanes_(lanes),
      bar_(size_.width, fill_) {
  if (!lanes_) return;
  bar_pixels_.resize(bar_.size() * lanes_->count);
  kernels::weave_planes({bar_.data(), bar_.data(), bar_.data()}, size_.width, lanes_->count,
                        lanes_->mask, bar_pixels_.data());
}

void FittedFrame::set(const Image& image) {
  const Image whole = resolved(image);
  if (whole.size != image_.size || whole.format != image_.format || whole.view != image_.view) {
    image_ = {};
    plan(whole);
  }
  image_ = whole;
  resized_.set(whole);
  strip_top_ = strip_end_ = 0;
  for (int row = 0; is_sideways() && row < shown_.width; ++row) {
    resized_.write_planes(row, {sideways_row(0, row), sideways_row(1, row), sideways_row(2, row)});
  }
}

void FittedFrame::plan(const Image& image) {
  const auto [scaled, left, top] = place(size_of(image.view), size_, fit_);
  shown_ = {std::max(left, 0), std::max(top, 0), std::min(scaled.width, size_.width),
            std::min(scaled.height, size_.height)};
  ResizedAxis across = {.scaled = scaled.width, .first = shown_.x - left, .count = shown_.width};
  ResizedAxis down = {.scaled = scaled.height, .first = shown_.y - top, .count = shown_.height};
  // A quarter turn is a transpose of the frame with one axis mirrored.
  const auto [area, turn] = image.view;
  const bool sideways = turn % 180 != 0;
  if (sideways) std::swap(across, down);
  across.start = area.x;
  across.length = area.width;
  across.mirrored = turn == 180 || turn == 270;
  down.start = area.y;
  down.length = area.height;
  down.mirrored = turn == 90 || turn == 180;

  writes_in_place_ =
      lanes_ && !sideways && ResizedFrame::writes_pixels(image.format, color_, *lanes_);
  resized_.plan(image, color_, writes_in_place_ ? *lanes_ : PixelLanes(), across, down);
  kernels::CacheLine bar;
  bar.bytes.fill(fill_);
  strip_.assign(3 * lines_for(size_.width) * (sideways ? turned_rows_at_once : 1), bar);
  sideways_.resize(sideways ? 3 * lines_for(shown_.height) * shown_.width : 0);
}

std::uint8_t* FittedFrame::strip_row(int color, int row) {
  return reinterpret_cast<std::uint8_t*>(&strip_[(3 * row + color) * lines_for(size_.width)]);
}

std::uint8_t* FittedFrame::sideways_row(int color, int row) {
  const std::size_t index = static_cast<std::size_t>(color) * shown_.width + row;
  return reinterpret_cast<std::uint8_t*>(&sideways_[index * lines_for(shown_.height)]);
}

// The last strip overlaps the one before it, as whole strips transpose fastest.
void FittedFrame::turn_strip(int top) {
  const int rows = std::min(turned_rows_at_once, shown_.height);
  strip_top_ = std::min(top, shown_.y + shown_.height - rows);
  strip_end_ = strip_top_ + rows;
  constexpr std::int64_t line = sizeof(kernels::CacheLine);
  const auto column_stride = static_cast<std::int64_t>(lines_for(shown_.height)) * line;
  const auto row_stride = static_cast<std::int64_t>(lines_for(size_.width)) * 3 * line;
  for (int color = 0; color < (color_ == ColorOrder::grey ? 1 : 3); ++color) {
    const std::uint8_t* from = sideways_row(color, 0) + (strip_top_ - shown_.y);
    std::uint8_t* to = strip_row(color, 0) + shown_.x;
    kernels::copy_matrix(1, rows, shown_.width,
                         {reinterpret_cast<const std::byte*>(from), 1, column_stride},
                         {reinterpret_cast<std::byte*>(to), row_stride, 1});
  }
}

kernels::Planes FittedFrame::planes(int y) {
  if (is_bar(y)) return {bar_.data(), bar_.data(), bar_.data()};
  if (is_sideways() && (y < strip_top_ || y >= strip_end_)) turn_strip(y);
  const int row = is_sideways() ? y - strip_top_ : 0;
  const kernels::MutablePlanes rows = {strip_row(0, row), strip_row(1, row), strip_row(2, row)};
  if (!is_sideways()) {
    resized_.write_planes(y - shown_.y,
                          {rows[0] + shown_.x, rows[1] + shown_.x, rows[2] + shown_.x});
    // The last group of samples has run into the bar on the right.
    const int right = shown_.x + shown_.width;
    for (std::uint8_t* plane : rows) std::fill(plane + right, plane + size_.width, fill_);
  }
  if (color_ == ColorOrder::grey) return {rows[0], rows[0], rows[0]};
  return {rows[0], rows[1], rows[2]};
}

void FittedFrame::write_pixels(int y, std::uint8_t* pixels) {
  const PixelLanes& lanes = *lanes_;
  if (is_bar(y)) {
    std::ranges::copy(bar_pixels_, pixels);
  } else if (writes_in_place_) {
    const int left = shown_.x * lanes.count;
    const int right = left + shown_.width * lanes.count;
    std::copy_n(bar_pixels_.begin(), left, pixels);
    resized_.write_pixels(y - shown_.y, pixels + left);
    std::copy(bar_pixels_.begin() + right, bar_pixels_.end(), pixels + right);
  } else {
    const kernels::Planes rows = planes(y);
    kernels::weave_planes({rows[lanes.colors[0]], rows[lanes.colors[1]], rows[lanes.colors[2]]},
                          size_.width, lanes.count, lanes.mask, pixels);
  }
}

}  // namespace amble::host
