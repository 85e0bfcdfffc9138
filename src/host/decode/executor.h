#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "host/decode/detector.h"
#include "host/decode/tensor_tasks.h"
#include "host/decode/view_mapping.h"

namespace amble::host {

/// A row program, bound to its buffers and ready to run its task.
class Executor {
 public:
  Executor(const RowProgram& program, std::span<const BoundInput> inputs, const Task& task,
           Size input_size);

  /// `fit` is how the frame of `options.source` was fitted. `tensors` must stay valid for
  /// make_mask.
  void run(std::span<const std::byte* const> tensors, const DecodeOptions& options, Fit fit,
           Results& results);
  void make_mask(std::span<const std::byte* const> tensors, std::size_t index, Results& results);
  std::vector<std::string> explain(const DecodeOptions& options) const;

  /// As Decoder::class_count.
  int class_count() const { return class_count_; }

  /// Null for the other tasks.
  const Detector* detector() const { return std::get_if<Detector>(&task_); }

 private:
  using TaskRunner = std::variant<Detector, Classifier, Segmenter, TensorWriter>;

  static TaskRunner runner_for(const RowProgram& program, std::span<const BoundInput> inputs,
                               const Task& task);

  TaskRunner task_;
  Size input_size_;
  int class_count_;
  std::vector<std::pair<kernels::Op, SheetReader>> reductions_;
  std::vector<float> reduced_;
  ViewMapping view_;
};

}  // namespace amble::host
