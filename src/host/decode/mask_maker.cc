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
      sums_(static_cast<std::size_t>(cells_across_) * lane_group) {}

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
  wide_rows_.resize((window.bottom - window.top) * column_taps_.size());
  float* out = wide_rows_.data();
  for (int y = window.top; y < window.bottom; ++y) {
    const std::size_t cell = y * cells_across_ + window.first_cell;
    combine_prototypes(&prototypes_[cell * coefficients.size() * lane_group],
                       window.end_cell - window.first_cell, coefficients,
                       &sums_[window.first_cell * lane_group]);
    for (const Tap& tap : column_taps_) {
      const float first = sums_[tap.first];
      *out++ = first + (sums_[tap.second] - first) * tap.weight;
    }
  }
}

Mask MaskMaker::make(const Frame& frame, std::span<const float> coefficients, const Box& box,
                     const FrameMapping& mapping, std::vector<std::uint8_t>& pixels) {
  const int left = first_pixel_from(box.x0, mapping.frame.width);
  const int top = first_pixel_from(box.y0, mapping.frame.height);
  const int right = first_pixel_from(box.x1, mapping.frame.width);
  const int bottom = first_pixel_from(box.y1, mapping.frame.height);
  if (right <= left || bottom <= top) return {.offset = pixels.size()};
  const Mask mask = {left, top, right - left, bottom - top, pixels.size()};

  const double across = static_cast<double>(size_.width) / mapping.input.width;
  const double down = static_cast<double>(size_.height) / mapping.input.height;
  const auto row_tap = [&](int y) {
    return half_pixel_tap(mapping.y.to_input(y + 0.5) * down, size_.height);
  };
  column_taps_.clear();
  for (int x = left; x < right; ++x) {
    column_taps_.push_back(half_pixel_tap(mapping.x.to_input(x + 0.5) * across, size_.width));
  }
  const Window window = {.top = row_tap(top).first,
                         .bottom = row_tap(bottom - 1).second + 1,
                         .first_cell = column_taps_.front().first / lane_group,
                         .end_cell = column_taps_.back().second / lane_group + 1};
  compute_prototypes(frame, window);
  widen_rows(coefficients, window);

  const std::size_t width = mask.width;
  pixels.resize(mask.offset + width * mask.height);
  for (int y = top; y < bottom; ++y) {
    const Tap tap = row_tap(y);
    blend_signs(&wide_rows_[(tap.first - window.top) * width],
                &wide_rows_[(tap.second - window.top) * width], tap.weight,
                std::span(pixels).subspan(mask.offset + (y - top) * width, width));
  }
  return mask;
}

}  // namespace amble
