#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "amble/results.h"
#include "kernels/lanes.h"

// The inner loops of NMS and of masks.
namespace amble::kernels {

/// lane_group boxes, stored by field. An unused lane has the group -1.
struct BoxBlock {
  std::array<float, lane_group> x0 = {};
  std::array<float, lane_group> y0 = {};
  std::array<float, lane_group> x1 = {};
  std::array<float, lane_group> y1 = {};
  std::array<std::int32_t, lane_group> group = {-1, -1, -1, -1, -1, -1, -1, -1};
};

/// Whether any box of the same group has an IoU above `iou` with `box`.
bool overlaps_any(std::span<const BoxBlock> blocks, const Box& box, std::int32_t group, float iou);

/// Writes the weighted sum of the prototypes for each pixel of each cell. A cell is lane_group
/// pixels, and its entry in `cells` is their distance from the start of each column.
void combine_prototypes(Columns prototypes, std::span<const std::size_t> cells,
                        const float* weights, float* sums);

/// The bilinear taps of the positions start + i * step, which are clamped to a row of `size`
/// pixels. Each lies weights[i] of the way from pixel firsts[i] to the next, and no first is the
/// last pixel, unless that is the only one.
void place_taps(double start, double step, int size, std::span<std::int32_t> firsts,
                float* weights);

/// out[i] is `source` at firsts[i] + weights[i], interpolated. The firsts never fall, and `source`
/// has lane_group entries from the last of them on. The lists' length is a multiple of lane_group.
void widen_row(const float* source, std::span<const std::int32_t> firsts, const float* weights,
               float* out);

/// Writes a row of `width` pixels for each weight. Pixel i is 1 if
/// upper[i] + (lower[i] - upper[i]) * weight > 0, and otherwise 0.
void blend_signs(const float* upper, const float* lower, std::span<const float> weights, int width,
                 std::uint8_t* pixels);

}  // namespace amble::kernels
