#pragma once

#include <hwy/aligned_allocator.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "host/bound/bind.h"
#include "kernels/lanes.h"

namespace amble {

/// The steps that compute some columns of a segment, with the registers that they work in.
class Routine {
 public:
  /// Computes the columns of `roles`, numbered in that order.
  Routine(const std::shared_ptr<const BoundSegment>& segment, std::initializer_list<Role> roles);

  /// Computes any values of the segment, as its columns.
  Routine(std::shared_ptr<const BoundSegment> segment, const std::vector<Value>& values);

  /// Takes 1 to lane_count places in the segment's rows.
  void run(const Frame& frame, std::span<const std::int32_t> rows) {
    run_steps(steps_, frame, rows, workspace_.data());
  }

  /// Runs as many places from `first` on, and before `end`, as there are lanes. Returns their
  /// number.
  int run_from(const Frame& frame, std::int32_t first, std::int32_t end);

  /// A column's value for each row of the last run.
  const float* column(int index) const { return &workspace_[outputs_[index]]; }

  /// The same for all columns from `first` on.
  Columns columns(int first = 0) const {
    return {workspace_.data(), std::span(outputs_).subspan(first)};
  }

  /// For callers that keep the results of many runs: any copy of workspace() can be run in, and
  /// then holds each column at the same place as columns() does.
  std::span<const float> workspace() const { return workspace_; }
  void run_in(float* workspace, const Frame& frame, std::span<const std::int32_t> rows) const {
    run_steps(steps_, frame, rows, workspace);
  }

  int width() const { return static_cast<int>(outputs_.size()); }
  int step_count() const { return static_cast<int>(steps_.size()); }

 private:
  class Scheduler;

  std::shared_ptr<const BoundSegment> segment_;  // The steps point into it.
  std::vector<Step> steps_;
  std::vector<std::int32_t> outputs_;
  hwy::AlignedVector<float> workspace_;
};

}  // namespace amble
