#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compile/prepare/prepared_model.h"
#include "compile/quantize/equalize.h"
#include "compile/ranges.h"

namespace amble::compiler {

/// What one value held over all the samples, in memory that does not grow with their number.
class Observed {
 public:
  /// Elements below `floor` count as `floor`, for a value whose readers cannot tell them apart.
  explicit Observed(float floor = std::numeric_limits<float>::lowest()) : floor_(floor) {}

  /// Takes float32. Elements that are not finite do not count towards the range.
  void add(const Tensor& tensor);

  /// What would have been seen with each index of axis 1 divided by its factor. It has no
  /// histogram.
  Observed divided(const std::vector<float>& factors) const;

  Range range() const;

  /// The centres of the histogram's bins that are not empty, each with its count.
  std::vector<std::pair<float, double>> histogram() const;

  /// The mean of each index of axis 1.
  std::vector<double> channel_means() const;
  const std::vector<Range>& channel_ranges() const { return channel_ranges_; }

 private:
  float floor_;
  std::vector<std::pair<std::uint32_t, std::uint64_t>> filled_bins_;  // Each with its count.
  std::vector<Range> channel_ranges_;
  std::vector<double> channel_sums_;
  double per_channel_ = 0;
};

struct Calibration {
  std::map<std::string, Observed> values;
  int calls = 0;                 ///< Of the model, on the samples as they are.
  bool from_photos = true;       ///< False if the first input was given as numbers.
  bool has_few_samples = false;  ///< So few that many channels have not yet shown their range.
};

/// Runs the float model on the samples. Where there are few photos, it also sees each of them
/// mirrored and turned.
Calibration calibrate(const SourceModel& source, const Samples& samples);

/// What `calibrate` would give for the equalized graph.
Calibration equalized(const Calibration& calibration, const Equalization& equalization);

}  // namespace amble::compiler
