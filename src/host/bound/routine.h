#pragma once

#include <hwy/aligned_allocator.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "host/bound/bind.h"
#include "kernels/lanes.h"

namespace amble::host {

/// Computes some columns of a segment, for up to lane_count rows at a time, each row in a SIMD
/// lane. It holds the kernel steps that those columns need, and the memory that the steps work in.
class Routine {
 public:
  /// Computes the columns of `roles`, numbered in that order.
  Routine(const std::shared_ptr<const BoundSegment>& segment, std::initializer_list<Role> roles);

  /// Computes any values of the segment, as its columns.
  Routine(std::shared_ptr<const BoundSegment> segment, const std::vector<Value>& values);

  /// Computes 1 to lane_count rows, given as indices into Segment::rows.
  void run(const kernels::Frame& frame, std::span<const std::int32_t> rows) {
    kernels::run_steps(steps_, frame, rows, workspace_.data());
  }

  /// Computes the rows from `first` up to `end`, but no more than lane_count. Returns how many.
  int run_from(const kernels::Frame& frame, std::int32_t first, std::int32_t end);

  /// A column's value for each row of the last run.
  const float* column(int index) const { return &workspace_[outputs_[index]]; }

  /// The same for all columns from `first` on.
  kernels::Columns columns(int first = 0) const {
    return {workspace_.data(), std::span(outputs_).subspan(first)};
  }

  /// A caller that keeps the results of many runs makes a copy of workspace() for each, and passes
  /// it to run_in. The copy then holds each column at the offset that columns() gives.
  std::span<const float> workspace() const { return workspace_; }
  void run_in(float* workspace, const kernels::Frame& frame,
              std::span<const std::int32_t> rows) const {
    kernels::run_steps(steps_, frame, rows, workspace);
  }

  int width() const { return static_cast<int>(outputs_.size()); }
  int step_count() const { return static_cast<int>(steps_.size()); }

 private:
  class Scheduler;
  struct Tables;

  // The steps point into these two.
  std::shared_ptr<const BoundSegment> segment_;
  std::shared_ptr<const Tables> tables_;
  std::vector<kernels::Step> steps_;
  std::vector<std::int32_t> outputs_;
  hwy::AlignedVector<float> workspace_;
};

}  // namespace amble::host
