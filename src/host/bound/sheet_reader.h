#pragma once

#include <span>
#include <vector>

#include "host/bound/routine.h"

namespace amble::host {

/// Computes every value of a sheet, for the tasks that cannot skip rows.
class SheetReader {
 public:
  SheetReader(const Sheet& sheet, std::span<const BoundInput> inputs);

  /// The same for a tensor, whose values then come in its own row-major order.
  SheetReader(const TensorSheet& tensor, std::span<const BoundInput> inputs);

  /// The values, column after column. They stay valid until the next call.
  std::span<const float> read(const kernels::Frame& frame);

  /// Writes the values into `values`, which has room for size() of them.
  void read(const kernels::Frame& frame, float* values);

  /// The same for the rows from `begin` to `end` alone, with their columns `column_stride` apart.
  void read_rows(const kernels::Frame& frame, std::int32_t begin, std::int32_t end,
                 std::int32_t column_stride, float* values);

  /// Writes each row's first column with the highest value, ignoring NaN, and keeps no value.
  void read_best_columns(const kernels::Frame& frame, std::span<std::uint16_t> best);

  std::size_t size() const { return static_cast<std::size_t>(rows_) * parts_[0].routine.width(); }

 private:
  struct Part {
    std::shared_ptr<const BoundSegment> segment;
    Routine routine;
  };

  std::vector<Part> parts_;
  std::int32_t rows_;
  std::int32_t column_stride_;  // The distance between the columns of a row.
  std::vector<float> values_;
};

}  // namespace amble::host
