#include "host/decode/mask_maker.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/shape.h"
#include "kernels/detection.h"

namespace amble::host {
namespace {

using kernels::Frame;

constexpr std::size_t uncovered = std::numeric_limits<std::size_t>::max();

// With the usual 32 prototypes, a band that is covered whole takes 32 KB.
constexpr int band_pixels = 256;
// The sums of so many windows are held at once.
constexpr std::size_t masks_at_once = 32;

// The first pixel whose centre is not before `edge`. A NaN edge gives 0.
int first_pixel_from(float edge, int size) {
  return edge > 0 ? static_cast<int>(std::min<double>(std::ceil(edge - 0.5), size)) : 0;
}

Mask pixels_inside(const Box& box, Size frame) {
  const int left = first_pixel_from(box.x0, frame.width);
  const int top = first_pixel_from(box.y0, frame.height);
  const int right = first_pixel_from(box.x1, frame.width);
  const int bottom = first_pixel_from(box.y1, frame.height);
  return right > left && bottom > top ? Mask{left, top, right - left, bottom - top} : Mask{};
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
      band_rows_(std::max(band_pixels / size_.width, 2)),
      places_(static_cast<std::size_t>(band_rows_) * cells_across_),
      window_places_(places_.size()),
      drafts_(masks_at_once) {}

void MaskMaker::place_taps(const FrameMapping& mapping, Draft& draft) const {
  const Mask& mask = *draft.mask;
  Taps& columns = draft.columns;
  const double across = static_cast<double>(size_.width) / mapping.input.width;
  const double down = static_cast<double>(size_.height) / mapping.input.height;
  const double left = mapping.x.to_input(mask.x + 0.5) * across;
  const double top = mapping.y.to_input(mask.y + 0.5) * down;
  columns.place(left, across / mapping.x.scale, mask.width, size_.width);
  draft.rows.place(top, down / mapping.y.scale, mask.height, size_.height);
  const int last_column = std::min(columns.firsts.back() + 1, size_.width - 1);
  draft.window = {.top = draft.rows.firsts.front(),
                  .bottom = std::min(draft.rows.firsts.back() + 2, size_.height),
                  .first_cell = columns.firsts.front() / kernels::lane_group,
                  .end_cell = last_column / kernels::lane_group + 1};
  const int first_column = draft.window.first_cell * kernels::lane_group;
  for (std::int32_t& first : columns.firsts) first -= first_column;
  columns.firsts.resize(round_up(mask.width, kernels::lane_group), columns.firsts.back());
  columns.weights.resize(columns.firsts.size());
}

void MaskMaker::compute_band(const Frame& frame, int top, std::span<const Draft> drafts) {
  std::ranges::fill(places_, uncovered);
  for (const Draft& draft : drafts) {
    const Window& window = draft.window;
    for (int y = std::max(window.top, top); y < std::min(window.bottom, top + band_rows_); ++y) {
      std::fill_n(&places_[(y - top) * cells_across_ + window.first_cell], window.cells(), 0);
    }
  }
  const std::span<const float> workspace = routine_.workspace();
  std::array<std::int32_t, kernels::lane_count> pixels;
  std::size_t count = 0;
  std::size_t batch = 0;
  const auto compute = [&] {
    if (batch == batches_.size()) {
      batches_.insert(batches_.end(), workspace.begin(), workspace.end());
    }
    routine_.run_in(&batches_[batch], frame, std::span(pixels).first(count));
    computed_cells_ += count / kernels::lane_group;
    batch += workspace.size();
    count = 0;
  };
  for (int row = 0; row < band_rows_; ++row) {
    const int start = (top + row) * size_.width;
    const int last = start + size_.width - 1;
    for (int cell = 0; cell < cells_across_; ++cell) {
      std::size_t& place = places_[row * cells_across_ + cell];
      if (place == uncovered) continue;
      place = batch + count;
      const int first = start + cell * kernels::lane_group;
      for (int i = 0; i < kernels::lane_group; ++i) pixels[count + i] = std::min(first + i, last);
      count += kernels::lane_group;
      if (count == pixels.size()) compute();
    }
  }
  if (count > 0) compute();
}

void MaskMaker::weigh_band(int top, const Draft& draft) {
  const Window& window = draft.window;
  const int first = std::max(window.top, top);
  const int end = std::min(window.bottom, top + band_rows_);
  if (first >= end) return;
  auto last = window_places_.begin();
  for (int y = first; y < end; ++y) {
    last =
        std::copy_n(&places_[(y - top) * cells_across_ + window.first_cell], window.cells(), last);
  }
  const int done = (first - window.top) * window.cells() * kernels::lane_group;
  kernels::combine_prototypes({batches_.data(), routine_.columns().places},
                              {window_places_.begin(), last}, draft.coefficients,
                              &sums_[draft.first_sum + done]);
}

// Rows of the mask that lie between the same two rows of the prototypes are blended together.
void MaskMaker::resize(const Draft& draft, std::vector<std::uint8_t>& pixels) {
  const auto& [mask, coefficients, window, columns, rows, first_sum] = draft;
  const std::size_t wide = columns.firsts.size();
  const std::size_t height = window.bottom - window.top;
  wide_rows_.resize(std::max(wide_rows_.size(), height * wide));
  for (std::size_t row = 0; row < height; ++row) {
    kernels::widen_row(&sums_[first_sum + row * window.cells() * kernels::lane_group],
                       columns.firsts, columns.weights.data(), &wide_rows_[row * wide]);
  }
  pixels.resize(mask->offset + static_cast<std::size_t>(mask->width) * mask->height);
  for (std::size_t first = 0, end = 0; first < rows.firsts.size(); first = end) {
    while (end < rows.firsts.size() && rows.firsts[end] == rows.firsts[first]) ++end;
    const std::size_t upper = rows.firsts[first] - window.top;
    const std::size_t lower = std::min(upper + 1, height - 1);
    kernels::blend_signs(&wide_rows_[upper * wide], &wide_rows_[lower * wide],
                         std::span(rows.weights).subspan(first, end - first), mask->width,
                         &pixels[mask->offset + first * mask->width]);
  }
}

void MaskMaker::make(const Frame& frame, const Detections& detections, const FrameMapping& mapping,
                     Mask* masks, std::vector<std::uint8_t>& pixels) {
  computed_cells_ = 0;
  std::size_t offset = pixels.size();
  for (std::size_t next = 0; next < detections.boxes.size();) {
    std::size_t count = 0;
    std::size_t sums = 0;
    Window all = {.top = size_.height};
    for (; next < detections.boxes.size() && count < drafts_.size(); ++next) {
      Mask& mask = masks[next] = pixels_inside(detections.boxes[next], mapping.frame);
      mask.offset = offset;
      if (mask.width == 0) continue;
      offset += static_cast<std::size_t>(mask.width) * mask.height;
      Draft& draft = drafts_[count++];
      draft.mask = &mask;
      draft.coefficients = detections.coefficients + next * detections.stride;
      place_taps(mapping, draft);
      const Window& window = draft.window;
      draft.first_sum = sums;
      sums += static_cast<std::size_t>(window.bottom - window.top) * window.cells() *
              kernels::lane_group;
      all = {.top = std::min(all.top, window.top), .bottom = std::max(all.bottom, window.bottom)};
    }
    // Widening reads up to a group past a row's end.
    sums_.resize(std::max(sums_.size(), sums + kernels::lane_group));
    const auto drafts = std::span(drafts_).first(count);
    for (int top = all.top; top < all.bottom; top += band_rows_) {
      compute_band(frame, top, drafts);
      for (const Draft& draft : drafts) weigh_band(top, draft);
    }
    for (const Draft& draft : drafts) resize(draft, pixels);
  }
}

}  // namespace amble::host
