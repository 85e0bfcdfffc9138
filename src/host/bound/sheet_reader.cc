#include "host/bound/sheet_reader.h"

#include <algorithm>

#include "base/shape.h"

namespace amble::host {
namespace {

using kernels::Frame;

std::int32_t rows_before(const Segment& segment, std::int32_t row) {
  return static_cast<std::int32_t>(std::ranges::lower_bound(segment.rows, row) -
                                   segment.rows.begin());
}

}  // namespace

SheetReader::SheetReader(const Sheet& sheet, std::span<const BoundInput> inputs)
    : rows_(sheet.rows), column_stride_(sheet.rows) {
  for (const Segment& segment : sheet.segments) {
    const auto bound = bind_segment(segment, inputs);
    parts_.push_back({bound, Routine(bound, {Role::scores})});
  }
}

SheetReader::SheetReader(const TensorSheet& tensor, std::span<const BoundInput> inputs)
    : SheetReader(tensor.values, inputs) {
  if (tensor.column_axis < 0) return;
  column_stride_ = static_cast<std::int32_t>(dense_strides(tensor.shape)[tensor.column_axis]);
}

std::span<const float> SheetReader::read(const Frame& frame) {
  values_.resize(size());
  read(frame, values_.data());
  return values_;
}

void SheetReader::read(const Frame& frame, float* values) {
  read_rows(frame, 0, rows_, column_stride_, values);
}

void SheetReader::read_rows(const Frame& frame, std::int32_t begin, std::int32_t end,
                            std::int32_t column_stride, float* values) {
  std::array<std::int32_t, kernels::lane_count> places;
  for (auto& [segment, routine] : parts_) {
    const std::int32_t last = rows_before(*segment, end);
    const std::int32_t block = column_stride * routine.width();
    for (std::int32_t first = rows_before(*segment, begin); first < last;
         first += kernels::lane_count) {
      const int count = routine.run_from(frame, first, last);
      const auto place_of = [&](int lane) {
        const std::int32_t row = segment->rows[first + lane] - begin;
        return row / column_stride * block + row % column_stride;
      };
      const bool contiguous = place_of(count - 1) - place_of(0) == count - 1;
      for (int lane = 0; lane < (contiguous ? 1 : count); ++lane) places[lane] = place_of(lane);
      for (int column = 0; column < routine.width(); ++column) {
        const float* computed = routine.column(column);
        float* out = values + static_cast<std::size_t>(column) * column_stride;
        if (contiguous) {
          std::copy_n(computed, count, out + places[0]);
          continue;
        }
        for (int lane = 0; lane < count; ++lane) out[places[lane]] = computed[lane];
      }
    }
  }
}

void SheetReader::read_best_columns(const Frame& frame, std::span<std::uint16_t> best) {
  std::array<float, kernels::lane_count> highest;
  std::array<std::int32_t, kernels::lane_count> winners;
  for (auto& [segment, routine] : parts_) {
    const auto rows = static_cast<std::int32_t>(segment->rows.size());
    for (std::int32_t first = 0; first < rows; first += kernels::lane_count) {
      const int count = routine.run_from(frame, first, rows);
      kernels::best_columns(routine.columns(), nullptr, count, 0, highest.data(), winners.data());
      for (int lane = 0; lane < count; ++lane) best[segment->rows[first + lane]] = winners[lane];
    }
  }
}

}  // namespace amble::host
