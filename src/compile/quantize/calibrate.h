#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compile/prepare/prepared_model.h"
#include "compile/ranges.h"

namespace amble::compiler {

/// What one value held over all the samples, in memory that does not grow with their number.
class Observed {
 public:
  /// Takes float32. Elements that are not finite do not count towards the range.
  void add(const Tensor& tensor);

  Range range() const { return range_; }

  /// The centres of the histogram's bins that are not empty, each with its count.
  std::vector<std::pair<float, double>> histogram() const;

  /// The mean of each index of axis 1.
  std::vector<double> channel_means() const;
  const std::vector<Range>& channel_ranges() const { return channel_ranges_; }

 private:
  Range range_;
  std::vector<std::pair<std::uint32_t, std::uint64_t>> filled_bins_;  // Each with its count.
  std::vector<Range> channel_ranges_;
  std::vector<double> channel_sums_;
  double per_channel_ = 0;
};

struct Calibration {
  std::map<std::string, Observed> values;
  int calls = 0;
  bool from_photos = true;  ///< False if the first input was given as numbers.
};

/// Runs the float model on the samples. `watch` sees the values named in `watched` for each.
Calibration calibrate(const SourceModel& source, const Samples& samples,
                      const std::vector<std::string>& watched,
                      const std::function<void(const std::vector<Bytes>&)>& watch);

}  // namespace amble::compiler
