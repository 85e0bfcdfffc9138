#include "host/decode/mask_maker.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/shape.h"
#include "kernels/detection.h"

namespace amble::host {
namespace {

using kernels::Frame;

constexpr int cells_at_once = kernels::lane_count / kernels::lane_group;
constexpr std::size_t not_computed = std::numeric_limits<std::size_t>::max();

// Prototypes are combined a few rows at a time, while those are still in the cache.
constexpr int band_rows = 8;

// The first pixel whose centre is not before `edge`. A NaN edge gives 0.
int first_pixel_from(float edge, int size) {
  return edge > 0 ? static_cast<int>(std::min<double>(std::ceil(edge - 0.5), size)) : 0;
}

}  // namespace

// `start` is the first pixel's centre, in prototype pixels from the prototypes' edge.
void MaskMaker::Taps::place(double start, double step, int count, int original_size) {
  firsts.resize(count);
  weights.resize(count);
  kernels::place_taps(start - 0.5, step, original_size, firsts, weights.data());
}

MaskMaker::MaskMaker(const TensorSheet& prototypes, std::span<const BoundInput> inputs)
    : routine_(bind_segment(prototypes.values.segments[0], inputs), {Role::scores}),
      size_{static_cast<int>(prototypes.shape[2]), static_cast<int>(prototypes.shape[1])},
      cells_across_(static_cast<int>(divide_up(size_.width, kernels::lane_group))),
      places_(static_cast<std::size_t>(size_.height) * cells_across_, not_computed),
      sums_((static_cast<std::size_t>(cells_across_) * band_rows + 1) * kernels::lane_group) {}

void MaskMaker::start_frame() {
  if (used_ > 0) std::ranges::fill(places_, not_computed);
  used_ = 0;
}

std::size_t MaskMaker::computed_pixels() const {
  return (places_.size() - std::ranges::count(places_, not_computed)) * kernels::lane_group;
}

float* MaskMaker::next_batch() {
  const std::span<const float> workspace = routine_.workspace();
  if (used_ == batches_.size()) batches_.insert(batches_.end(), workspace.begin(), workspace.end());
  return &batches_[std::exchange(used_, used_ + workspace.size())];
}

void MaskMaker::compute_cells(const Frame& frame, std::span<const Cell> cells) {
  std::array<std::int32_t, kernels::lane_count> pixels;
  std::size_t count = 0;
  for (const auto [across, y] : cells) {
    places_[y * cells_across_ + across] = used_ + count;
    const int first = y * size_.width + across * kernels::lane_group;
    const int last = (y + 1) * size_.width - 1;
    for (int i = 0; i < kernels::lane_group; ++i) pixels[count + i] = std::min(first + i, last);
    count += kernels::lane_group;
  }
  routine_.run_in(next_batch(), frame, std::span(pixels).first(count));
}

void MaskMaker::compute_prototypes(const Frame& frame, const Window& window) {
  std::array<Cell, cells_at_once> missing;
  std::size_t count = 0;
  for (int y = window.top; y < window.bottom; ++y) {
    for (int across = window.first_cell; across < window.end_cell; ++across) {
      if (places_[y * cells_across_ + across] != not_computed) continue;
      missing[count++] = {across, y};
      if (count < missing.size()) continue;
      compute_cells(frame, missing);
      count = 0;
    }
  }
  if (count > 0) compute_cells(frame, std::span(missing).first(count));
}

void MaskMaker::widen_rows(std::span<const float> coefficients, const Window& band, float* out) {
  const int cells = band.end_cell - band.first_cell;
  band_cells_.clear();
  for (int y = band.top; y < band.bottom; ++y) {
    const std::size_t* row = &places_[y * cells_across_ + band.first_cell];
    band_cells_.insert(band_cells_.end(), row, row + cells);
  }
  kernels::combine_prototypes({batches_.data(), routine_.columns().places}, band_cells_,
                              coefficients.data(), sums_.data());
  for (int row = 0; row < band.bottom - band.top; ++row) {
    kernels::widen_row(&sums_[row * cells * kernels::lane_group], columns_.firsts,
                       columns_.weights.data(), out + row * columns_.firsts.size());
  }
}

// Rows of the mask that lie between the same two rows of the prototypes are blended together.
void MaskMaker::blend_rows(const Window& window, int width, std::uint8_t* pixels) const {
  const auto wide_row = [&](int y) {
    return &wide_rows_[(std::min(y, window.bottom - 1) - window.top) * columns_.firsts.size()];
  };
  for (std::size_t first = 0, end = 0; first < rows_.firsts.size(); first = end) {
    const int y = rows_.firsts[first];
    while (end < rows_.firsts.size() && rows_.firsts[end] == y) ++end;
    kernels::blend_signs(wide_row(y), wide_row(y + 1),
                         std::span(rows_.weights).subspan(first, end - first), width,
                         pixels + first * width);
  }
}

MaskMaker::Window MaskMaker::place_taps(const Mask& mask, const FrameMapping& mapping) {
  const double across = static_cast<double>(size_.width) / mapping.input.width;
  const double down = static_cast<double>(size_.height) / mapping.input.height;
  const double left = mapping.x.to_input(mask.x + 0.5) * across;
  const double top = mapping.y.to_input(mask.y + 0.5) * down;
  columns_.place(left, across / mapping.x.scale, mask.width, size_.width);
  rows_.place(top, down / mapping.y.scale, mask.height, size_.height);
  const int last_column = std::min(columns_.firsts.back() + 1, size_.width - 1);
  const Window window = {.top = rows_.firsts.front(),
                         .bottom = std::min(rows_.firsts.back() + 2, size_.height),
                         .first_cell = columns_.firsts.front() / kernels::lane_group,
                         .end_cell = last_column / kernels::lane_group + 1};
  for (std::int32_t& first : columns_.firsts) first -= window.first_cell * kernels::lane_group;
  columns_.firsts.resize(round_up(mask.width, kernels::lane_group), columns_.firsts.back());
  columns_.weights.resize(columns_.firsts.size());
  return window;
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
  const std::size_t wide = columns_.firsts.size();
  wide_rows_.resize(std::max(wide_rows_.size(), (window.bottom - window.top) * wide));
  for (Window band = window; band.top < window.bottom; band.top += band_rows) {
    band.bottom = std::min(band.top + band_rows, window.bottom);
    compute_prototypes(frame, band);
    widen_rows(coefficients, band, &wide_rows_[(band.top - window.top) * wide]);
  }
  pixels.resize(mask.offset + static_cast<std::size_t>(mask.width) * mask.height);
  blend_rows(window, mask.width, &pixels[mask.offset]);
  return mask;
}

}  // namespace amble::host
