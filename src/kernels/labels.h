#pragma once

#include <cstdint>

// The best class of each pixel. Ties go to the first class, and NaN never wins.
namespace amble::kernels {

/// `scores` is [class][pixel].
void best_classes(const float* scores, int classes, std::int64_t class_stride, std::int64_t pixels,
                  std::uint16_t* labels);

/// Columns are resized in groups of this many.
inline constexpr int label_group = 8;

/// The taps of a group of columns, and the range of source columns that they read.
struct ColumnGroup {
  std::int32_t first[label_group] = {};
  std::int32_t second[label_group] = {};
  float weight[label_group] = {};
  std::int32_t lowest = 0;
  std::int32_t highest = 0;
  std::int32_t start = 0;  ///< Its first column in the result.
  std::int32_t count = 0;
};

/// The rows of the result that lie between one pair of source rows.
struct LabelBand {
  const float* upper = nullptr;  ///< The two rows of class 0.
  const float* lower = nullptr;
  std::int64_t class_stride = 0;
  int classes = 0;
  int source_width = 0;
  const float* weights = nullptr;  ///< Of the lower source row, for each row.
  int rows = 0;
  std::uint16_t* labels = nullptr;
  std::int64_t width = 0;
};

/// A class that may win somewhere in a group: its resized scores on the two source rows.
struct Contender {
  float upper[label_group] = {};
  float lower[label_group] = {};
};

/// Labels a group of columns in a band. The work spaces have an entry for each class.
void label_columns(const LabelBand& band, const ColumnGroup& group, Contender* contenders,
                   std::int32_t* survivors);

}  // namespace amble::kernels
