#include "host/decode/mask_maker.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/shape.h"
#include "kernels/detection.h"

namespace amble {
namespace {

constexpr int cells_at_once = lane_count / lane_group;

// The first pixel whose centre is not before `edge`. A NaN edge gives 0.
int first_pixel_from(float edge, int size) {
  return edge > 0 ? static_cast<int>(std::min<double>(std::ceil(edge - 0.5), size)) : 0;
}

// The bilinear tap for a position, in source pixels from the source's edge.
Tap half_pixel_tap(double position, int source_size) {
  const double centre = std::clamp(position - 0.5, 0.0, source_size - 1.0);
  const int first = static_cast<int>(centre);
  return {first, std::min(first + 1, source_size - 1), static_cast<float>(centre - first)};
}

}  // namespace

MaskMaker::MaskMaker(const TensorSheet& prototypes, std::span<const Source> sources)
    : routine_(bind_segment(prototypes.values.segments[0], sources), {Role::scores}),
      size_{static_cast<int>(prototypes.shape[2]), static_cast<int>(prototypes.shape[1])},
      cells_across_(static_cast<int>(divide_up(size_.width, lane_group))),
      prototypes_(static_cast<std::size_t>(size_.height) * cells_across_ * routine_.width() *
                  lane_group),
      computed_(static_cast<std::size_t>(size_.height) * cells_across_),
      sums_(static_cast<std::size_t>(cells_across_ + 1) * lane_group) {}

void MaskMaker::start_frame() {
  std::ranges::fill(computed_, 0);
}

std::size_t MaskMaker::computed_pixels() const {
  return std::ranges::count(computed_, 1) * lane_group;
}

void MaskMaker::compute_cells(const Frame& frame, std::span<const int> cells) {
  std::array<std::int32_t, lane_count> pixels;
  std::size_t count = 0;
  for (const int cell : cells) {
    const int row_start = cell / cells_across_ * size_.width;
    const int x = cell % cells_across_ * lane_group;
    for (int i = 0; i < lane_group; ++i)
      pixels[count++] = row_start + std::min(x + i, size_.width - 1);
  }
  routine_.run(frame, std::span(pixels).first(count));
  const int width = routine_.width();
  std::array<float*, cells_at_once> outs;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const std::size_t cell = cells[i];
    outs[i] = &prototypes_[cell * width * lane_group];
    computed_[cell] = 1;
  }
  for (int k = 0; k < width; ++k) {
    const float* column = routine_.column(k);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      std::memcpy(outs[i] + k * lane_group, column + i * lane_group, sizeof(float) * lane_group);
    }
  }
}

void MaskMaker::compute_prototypes(const Frame& frame, const Window& window) {
  std::array<int, cells_at_once> missing;
  std::size_t count = 0;
  for (int y = window.top; y < window.bottom; ++y) {
    for (int x = window.first_cell; x < window.end_cell; ++x) {
      const int cell = y * cells_across_ + x;
      if (computed_[cell] != 0) continue;
      missing[count++] = cell;
      if (count < missing.size()) continue;
      compute_cells(frame, missing);
      count = 0;
    }
  }
  if (count > 0) compute_cells(frame, std::span(missing).first(count));
}

void MaskMaker::widen_rows(std::span<const float> coefficients, const Window& window) {
  wide_rows_.resize((window.bottom - window.top) * first_columns_.size());
  float* out = wide_rows_.data();
  for (int y = window.top; y < window.bottom; ++y) {
    const std::size_t cell = y * cells_across_ + window.first_cell;
    combine_prototypes(&prototypes_[cell * coefficients.size() * lane_group],
                       window.end_cell - window.first_cell, coefficients,
                       &sums_[window.first_cell * lane_group]);
    widen_row(sums_.data(), first_columns_, column_weights_.data(), out);
    out += first_columns_.size();
  }
}

MaskMaker::Window MaskMaker::place_taps(const Mask& mask, const FrameMapping& mapping) {
  const double across = static_cast<double>(size_.width) / mapping.input.width;
  const double down = static_cast<double>(size_.height) / mapping.input.height;
  const double left = mapping.x.to_input(mask.x + 0.5) * across;
  const double top = mapping.y.to_input(mask.y + 0.5) * down;
  const double column_step = across / mapping.x.scale;
  const double row_step = down / mapping.y.scale;
  row_taps_.resize(mask.height);
  for (int y = 0; y < mask.height; ++y)
    row_taps_[y] = half_pixel_tap(top + y * row_step, size_.height);
  first_columns_.resize(round_up(mask.width, lane_group));
  column_weights_.resize(first_columns_.size());
  Tap tap;
  for (int x = 0; x < std::ssize(first_columns_); ++x) {
    if (x < mask.width) tap = half_pixel_tap(left + x * column_step, size_.width);
    first_columns_[x] = tap.first;
    column_weights_[x] = tap.weight;
  }
  return {.top = row_taps_.front().first,
          .bottom = row_taps_.back().second + 1,
          .first_cell = first_columns_.front() / lane_group,
          .end_cell = tap.second / lane_group + 1};
}

Mask MaskMaker::make(const Frame& frame, std::span<const float> coefficients, const Box& box,
                     const FrameMapping& mapping, std::vector<std::uint8_t>& pixels) {
  const int left = first_pixel_from(box.x0, mapping.frame.width);
  const int top = first_pixel_from(box.y0, mapping.frame.height);
  const int right = first_pixel_from(box.x1, mapping.frame.width);
  const int bottom = first_pixel_from(box.y1, mapping.frame.height);
  if (right <= left || bottom <= top) return {.offset = pixels.size()};
  const Mask mask = {left, top, right - left, bottom - top, pixels.size()};

  const Window window = place_taps(mask, mapping);
  compute_prototypes(frame, window);
  widen_rows(coefficients, window);

  const std::size_t width = mask.width;
  const auto wide_row = [&](int y) {
    return &wide_rows_[(y - window.top) * first_columns_.size()];
  };
  pixels.resize(mask.offset + width * mask.height);
  std::uint8_t* out = &pixels[mask.offset];
  for (const Tap& tap : row_taps_) {
    blend_signs(wide_row(tap.first), wide_row(tap.second), tap.weight, {out, width});
    out += width;
  }
  return mask;
}

}  // namespace amble
