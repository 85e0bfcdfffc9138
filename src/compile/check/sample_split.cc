#include "compile/check/sample_split.h"

#include <algorithm>
#include <vector>

namespace amble::compiler {
namespace {

constexpr int fewest_to_hold_out = 16;
constexpr int most_held_out = 16;

// A pass over some of the samples shows as a whole pass over all of them.
Samples some_of(const Samples& samples, const std::vector<int>& indices) {
  const std::int64_t count = std::ssize(indices);
  return {static_cast<int>(count), [=](int index) { return samples.get(indices[index]); },
          [=](std::int64_t done) {
            return !samples.progress ||
                   samples.progress(static_cast<int>(done * samples.count / count));
          }};
}

}  // namespace

SampleSplit split_samples(const Samples& samples) {
  if (samples.count < fewest_to_hold_out) return {samples, samples};
  // Neighbours may be frames of one video, so those that are held out are spread evenly.
  const int distance = samples.count / std::min(samples.count / 4, most_held_out);
  std::vector<int> calibration;
  std::vector<int> check;
  for (int index = 0; index < samples.count; ++index) {
    const bool held = index % distance == distance - 1 && std::ssize(check) < most_held_out;
    (held ? check : calibration).push_back(index);
  }
  return {some_of(samples, calibration), some_of(samples, check), true};
}

}  // namespace amble::compiler
