#include "host/decode/plane_masker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/decode/options.h"

namespace amble::host {
namespace {

// Resizes one row of a plane to the columns of the frame.
void widen(std::span<const float> row, std::span<const Tap> columns, std::vector<float>& wide) {
  wide.resize(columns.size());
  std::ranges::transform(columns, wide.begin(), [&](const Tap& tap) {
    if (tap.weight == 0) return row[tap.first];
    return row[tap.first] * (1 - tap.weight) + row[tap.second] * tap.weight;
  });
}

// One row of the window, in a plane's mask and in the results that all planes share.
struct RowOutputs {
  std::uint8_t* mask;
  std::uint16_t* classes;
  float* best;
};

void mark_row(std::span<const float> upper, std::span<const float> lower, float weight, float limit,
              std::uint16_t plane, RowOutputs out) {
  for (std::size_t x = 0; x < upper.size(); ++x) {
    const float value = weight == 0 ? upper[x] : upper[x] * (1 - weight) + lower[x] * weight;
    const bool wins = value > std::max(limit, out.best[x]);
    out.mask[x] = value > limit ? 1 : 0;
    out.classes[x] = wins ? plane : out.classes[x];
    out.best[x] = wins ? value : out.best[x];
  }
}

}  // namespace

PlaneMasker::PlaneMasker(int planes, Size size, int sigmoids)
    : planes_(planes), size_(size), sigmoids_(sigmoids), row_passes_(size.height) {}

// The value above which a pixel's probability is above `conf`.
float PlaneMasker::limit_for(float conf) const {
  double limit = conf;
  for (int i = 0; i < sigmoids_; ++i) {
    const double probability = std::clamp(limit, 0.0, 1.0);
    limit = std::log(probability) - std::log1p(-probability);
  }
  return static_cast<float>(limit);
}

void PlaneMasker::run(std::span<const float> values, std::span<const Tap> columns,
                      std::span<const Tap> rows, const Mask& seen, const DecodeOptions& options,
                      Results& results) {
  const std::size_t width = seen.width;
  const std::size_t area = width * seen.height;
  results.class_map.assign(columns.size() * rows.size(), Results::no_class);
  results.masks.assign(planes_, {});
  best_.assign(area, -INFINITY);
  const std::span<const Tap> seen_columns = columns.subspan(seen.x, width);
  for (int plane = 0; plane < planes_ && area > 0; ++plane) {
    if (!is_listed(options, plane)) continue;
    const float limit = limit_for(threshold_of(options, plane));
    const std::size_t plane_area = static_cast<std::size_t>(size_.width) * size_.height;
    const std::span<const float> own = values.subspan(plane * plane_area, plane_area);
    const auto row = [&](std::size_t y) { return own.subspan(y * size_.width, size_.width); };
    // A blend of two rows can pass only if one of them does, and most rows of most planes are
    // empty.
    for (int y = 0; y < size_.height; ++y) {
      row_passes_[y] = std::ranges::any_of(row(y), [&](float value) { return value > limit; });
    }
    if (std::ranges::count(row_passes_, true) == 0) continue;
    Mask& mask = results.masks[plane];
    mask = {seen.x, seen.y, seen.width, seen.height, results.mask_pixels.size()};
    results.mask_pixels.resize(mask.offset + area);
    std::pair<int, int> widened = {-1, -1};  // The rows that upper_ and lower_ hold.
    for (std::size_t y = 0; std::cmp_less(y, seen.height); ++y) {
      const Tap& tap = rows[seen.y + y];
      if (!row_passes_[tap.first] && !row_passes_[tap.second]) continue;
      if (widened != std::pair(tap.first, tap.second)) {
        widen(row(tap.first), seen_columns, upper_);
        widen(row(tap.second), seen_columns, lower_);
        widened = {tap.first, tap.second};
      }
      mark_row(upper_, lower_, tap.weight, limit, static_cast<std::uint16_t>(plane),
               {.mask = &results.mask_pixels[mask.offset + y * width],
                .classes = &results.class_map[(seen.y + y) * columns.size() + seen.x],
                .best = &best_[y * width]});
    }
  }
}

}  // namespace amble::host
