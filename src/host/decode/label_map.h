#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "amble/geometry.h"

namespace amble::host {

/// How one pixel along a resized axis is blended from two pixels of the original:
/// original[first] * (1 - weight) + original[second] * weight.
struct Tap {
  std::int32_t first = 0;
  std::int32_t second = 0;
  float weight = 0;

  bool operator==(const Tap&) const = default;
};

/// Resizes class scores and takes each pixel's best class, with no full-size float tensor.
class LabelResizer {
 public:
  /// The result has a column for each of `columns` and a row for each of `rows`. Taps lie inside
  /// `original` and have weights from 0 to 1. They may enlarge or shrink by any factor.
  LabelResizer(int classes, Size original, const std::vector<Tap>& columns,
               const std::vector<Tap>& rows);
  ~LabelResizer();

  /// Writes the scores of the original's pixels from `begin` to `end`, in row-major order, as
  /// [class][pixel] with the classes `class_stride` apart.
  using ReadScores = std::function<void(int begin, int end, int class_stride, float* scores)>;

  /// Reads a strip of original rows at a time, so that scores stay in the cache. Ties go to the
  /// first class, and NaN never wins. Allocates nothing.
  void run(const ReadScores& read, std::span<std::uint16_t> labels);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace amble::host
