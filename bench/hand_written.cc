#include "hand_written.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace amble::bench {
namespace {

using Order = HandWritten::Order;

constexpr int input_side = 640;
constexpr int classes = 80;
constexpr int bins = 16;
constexpr int block = 16;
constexpr std::size_t most_detections = 300;

template <Order order>
std::ptrdiff_t place_of(std::ptrdiff_t channel, std::ptrdiff_t channels, std::ptrdiff_t cell,
                        std::ptrdiff_t cells) {
  if (order == Order::nchw) return channel * cells + cell;
  if (order == Order::nhwc) return cell * channels + channel;
  return (channel / block * cells + cell) * block + channel % block;
}

std::int8_t least_code_above(float value, const Quantization& q) {
  int code = -128;
  while (code < 127 && static_cast<float>(code - q.zero_points[0]) * q.scales[0] <= value) ++code;
  return static_cast<std::int8_t>(code);
}

// The compiler's own vectors, which need no intrinsics.
using Lanes = std::int8_t __attribute__((vector_size(block)));

// Each lane has the highest code of five classes. It is for the orders that have runs of classes.
template <Order order>
Lanes highest_lanes(const std::int8_t* codes, int cell, int cells) {
  Lanes highest = Lanes{} + std::int8_t{-128};
  for (int first = 0; first < classes; first += block) {
    Lanes run;
    std::memcpy(&run, codes + place_of<order>(first, classes, cell, cells), block);
    highest = run > highest ? run : highest;
  }
  return highest;
}

bool any_from(std::int8_t least, Lanes lanes) {
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(lanes >= least);
  return (halves[0] | halves[1]) != 0;
}

void highest_of_planes(const std::int8_t* __restrict codes, std::ptrdiff_t cells,
                       std::int8_t* __restrict highest) {
  std::fill_n(highest, cells, -128);
  for (int label = 0; label < classes; ++label, codes += cells) {
    for (int cell = 0; cell < cells; ++cell) highest[cell] = std::max(highest[cell], codes[cell]);
  }
}

float overlap(const Box& a, const Box& b) {
  const float width = std::max(std::min(a.x1, b.x1) - std::max(a.x0, b.x0), 0.0f);
  const float height = std::max(std::min(a.y1, b.y1) - std::max(a.y0, b.y0), 0.0f);
  const float both = (a.x1 - a.x0) * (a.y1 - a.y0) + (b.x1 - b.x0) * (b.y1 - b.y0);
  return width * height / (both - width * height);
}

}  // namespace

HandWritten::HandWritten(const std::vector<TensorSpec>& tensors, Style style, float conf, float iou)
    : style_(style), iou_(iou), highest_(tensors[0].shape[2] * tensors[0].shape[3]) {
  for (std::size_t i = 0; i < grids_.size(); ++i) {
    const Quantization& box = tensors[3 * i].quantization;
    const Quantization& score = tensors[3 * i + 1].quantization;
    const Quantization& sum = tensors[3 * i + 2].quantization;
    Grid& grid =
        grids_[i] = {.side = static_cast<int>(tensors[3 * i].shape[3]),
                     .box_scale = box.scales[0],
                     .box_zero = box.zero_points[0],
                     .class_scale = score.scales[0],
                     .class_zero = score.zero_points[0],
                     .least_class = least_code_above(conf, score),
                     .least_sum = least_code_above(std::max(conf - sum.scales[0], 0.0f), sum)};
    for (int code = -128; code < 128; ++code) {
      grid.exponentials[code + 128] =
          std::exp(static_cast<float>(code - grid.box_zero) * grid.box_scale);
    }
  }
}

template <Order order>
void HandWritten::add_cell(const Grid& grid, Planes planes, int cell) {
  const int cells = grid.side * grid.side;
  const auto code_of = [&](int label) {
    return planes.classes[place_of<order>(label, classes, cell, cells)];
  };
  int label = 0;
  std::int8_t best = -128;
  if (style_.tuned && order != Order::nchw) {
    const Lanes lanes = highest_lanes<order>(planes.classes, cell, cells);
    for (int i = 0; i < block; ++i) best = std::max<std::int8_t>(best, +lanes[i]);
    while (best >= grid.least_class && code_of(label) != best) ++label;
  } else {
    for (int other = 0; other < classes; ++other) {
      if (code_of(other) <= best) continue;
      best = code_of(other);
      label = other;
    }
  }
  if (best < grid.least_class) return;

  std::array<float, 4> sides;
  for (int side = 0; side < 4; ++side) {
    float total = 0;
    float weighted = 0;
    for (int bin = 0; bin < bins; ++bin) {
      const std::int8_t code =
          planes.boxes[place_of<order>(side * bins + bin, 4 * bins, cell, cells)];
      const float weight =
          style_.tuned ? grid.exponentials[code + 128]
                       : std::exp(static_cast<float>(code - grid.box_zero) * grid.box_scale);
      total += weight;
      weighted += weight * static_cast<float>(bin);
    }
    sides[side] = weighted / total;
  }
  const float stride = static_cast<float>(input_side) / static_cast<float>(grid.side);
  const std::div_t position = std::div(cell, grid.side);
  const float x = static_cast<float>(position.rem) + 0.5f;
  const float y = static_cast<float>(position.quot) + 0.5f;
  found_.push_back({{(x - sides[0]) * stride, (y - sides[1]) * stride, (x + sides[2]) * stride,
                     (y + sides[3]) * stride},
                    static_cast<float>(best - grid.class_zero) * grid.class_scale,
                    label,
                    static_cast<int>(found_.size())});
}

template <Order order>
void HandWritten::search(const Grid& grid, Planes planes) {
  const int cells = grid.side * grid.side;
  const auto cells_from = [&](std::int8_t least, const auto& code_of) {
    // All grids have a multiple of this many cells.
    const int together = style_.tuned ? block : cells;
    for (int first = 0; first < cells; first += together) {
      if (style_.tuned) {
        std::int8_t highest = -128;
        for (int i = 0; i < block; ++i) highest = std::max(highest, code_of(first + i));
        if (highest < least) continue;
      }
      for (int cell = first; cell < first + together; ++cell) {
        if (code_of(cell) >= least) add_cell<order>(grid, planes, cell);
      }
    }
  };
  if (style_.reads_sum) {
    cells_from(grid.least_sum,
               [&](int cell) { return planes.sums[place_of<order>(0, 1, cell, cells)]; });
    return;
  }
  if (order == Order::nchw) {
    std::int8_t* highest = highest_.data();
    highest_of_planes(planes.classes, cells, highest);
    cells_from(grid.least_class, [&](int cell) { return highest[cell]; });
    return;
  }
  for (int cell = 0; cell < cells; ++cell) {
    const Lanes lanes = highest_lanes<order>(planes.classes, cell, cells);
    if (any_from(grid.least_class, lanes)) add_cell<order>(grid, planes, cell);
  }
}

void HandWritten::suppress(Results& results) {
  std::ranges::sort(found_, [](const Found& a, const Found& b) {
    return a.score != b.score ? a.score > b.score : a.number < b.number;
  });
  results.boxes.clear();
  results.scores.clear();
  results.classes.clear();
  for (const Found& one : found_) {
    bool kept = results.boxes.size() < most_detections;
    for (std::size_t i = 0; kept && i < results.boxes.size(); ++i) {
      kept = results.classes[i] != one.label || !(overlap(results.boxes[i], one.box) > iou_);
    }
    if (!kept) continue;
    results.boxes.push_back(one.box);
    results.scores.push_back(one.score);
    results.classes.push_back(one.label);
  }
}

void HandWritten::decode(std::span<const Bytes> buffers, Results& results) {
  found_.clear();
  for (std::size_t i = 0; i < grids_.size(); ++i) {
    const auto codes = [&](std::size_t part) {
      return reinterpret_cast<const std::int8_t*>(buffers[3 * i + part].data());
    };
    const Planes planes = {codes(0), codes(1), codes(2)};
    if (style_.order == Order::nchw) search<Order::nchw>(grids_[i], planes);
    if (style_.order == Order::nc1hwc2) search<Order::nc1hwc2>(grids_[i], planes);
    if (style_.order == Order::nhwc) search<Order::nhwc>(grids_[i], planes);
  }
  suppress(results);
}

}  // namespace amble::bench
