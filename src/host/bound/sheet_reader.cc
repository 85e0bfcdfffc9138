#include "host/bound/sheet_reader.h"

#include <algorithm>

#include "base/shape.h"

namespace amble {

SheetReader::SheetReader(const Sheet& sheet, std::span<const Source> sources)
    : size_(static_cast<std::size_t>(sheet.rows) * sheet.width(Role::scores)),
      column_stride_(sheet.rows) {
  for (const Segment& segment : sheet.segments) {
    const auto bound = bind_segment(segment, sources);
    parts_.push_back({bound, Routine(bound, {Role::scores})});
  }
}

SheetReader::SheetReader(const TensorSheet& tensor, std::span<const Source> sources)
    : SheetReader(tensor.values, sources) {
  if (tensor.column_axis < 0) return;
  column_stride_ = static_cast<std::int32_t>(dense_strides(tensor.shape)[tensor.column_axis]);
}

void SheetReader::space_columns(std::int32_t gap) {
  column_stride_ += gap;
  size_ += static_cast<std::size_t>(gap) * parts_[0].routine.width();
}

std::span<const float> SheetReader::read(const Frame& frame) {
  values_.resize(size_);
  read(frame, values_.data());
  return values_;
}

void SheetReader::read(const Frame& frame, float* values) {
  std::array<std::int32_t, lane_count> places;
  for (auto& [segment, routine] : parts_) {
    const auto rows = static_cast<std::int32_t>(segment->rows.size());
    const std::int32_t block = column_stride_ * routine.width();
    for (std::int32_t first = 0; first < rows; first += lane_count) {
      const int count = routine.run_from(frame, first, rows);
      const auto place_of = [&](int lane) {
        const std::int32_t row = segment->rows[first + lane];
        return row / column_stride_ * block + row % column_stride_;
      };
      const bool contiguous = place_of(count - 1) - place_of(0) == count - 1;
      for (int lane = 0; lane < (contiguous ? 1 : count); ++lane) places[lane] = place_of(lane);
      for (int column = 0; column < routine.width(); ++column) {
        const float* computed = routine.column(column);
        float* out = values + static_cast<std::size_t>(column) * column_stride_;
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
  std::array<float, lane_count> highest;
  std::array<std::int32_t, lane_count> winners;
  for (auto& [segment, routine] : parts_) {
    const auto rows = static_cast<std::int32_t>(segment->rows.size());
    for (std::int32_t first = 0; first < rows; first += lane_count) {
      const int count = routine.run_from(frame, first, rows);
      best_columns(routine.columns(), nullptr, count, 0, highest.data(), winners.data());
      for (int lane = 0; lane < count; ++lane) best[segment->rows[first + lane]] = winners[lane];
    }
  }
}

}  // namespace amble
