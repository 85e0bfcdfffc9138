#include "host/decode/executor.h"

#include "base/error.h"
#include "kernels/fold.h"

namespace amble::host {
namespace {

// For std::visit, which then fails to compile unless every kind of task has its function.
template <typename... Functions>
struct Overloads : Functions... {
  using Functions::operator()...;
};
template <typename... Functions>
Overloads(Functions...) -> Overloads<Functions...>;

int class_count_of(const RowProgram& program, const Task& task) {
  switch (program.task) {
    case TaskKind::detect: {
      const Sheet& rows = program.detections;
      return rows.width(Role::classes) > 0 ? 0 : rows.width(Role::scores);
    }
    case TaskKind::classify:
      return program.tensors[0].values.rows - (task.background == Background::none ? 0 : 1);
    case TaskKind::segment:
      return program.holds_labels ? 0 : static_cast<int>(program.tensors[0].shape[0]);
    case TaskKind::raw:
      break;
  }
  return 0;
}

}  // namespace

Executor::TaskRunner Executor::runner_for(const RowProgram& program,
                                          std::span<const BoundInput> inputs, const Task& task) {
  if (program.task != task.kind) {
    fail(ErrorCode::bad_task,
         "the row program was compiled for another task; compile or convert the model again with "
         "this one");
  }
  switch (task.kind) {
    case TaskKind::detect:
      return Detector(program, inputs, task);
    case TaskKind::classify:
      return Classifier(program, inputs, task);
    case TaskKind::segment:
      return Segmenter(program, inputs, task);
    case TaskKind::raw:
      break;
  }
  return TensorWriter(program, inputs);
}

Executor::Executor(const RowProgram& program, std::span<const BoundInput> inputs, const Task& task,
                   Size input_size)
    : task_(runner_for(program, inputs, task)),
      input_size_(input_size),
      class_count_(class_count_of(program, task)),
      reduced_(program.reductions.size()) {
  for (const Reduction& reduction : program.reductions) {
    reductions_.emplace_back(reduction.op, SheetReader(reduction.terms, inputs));
  }
  if (input_size.width > 0 && input_size.height > 0) return;
  if (const auto* segmenter = std::get_if<Segmenter>(&task_)) input_size_ = segmenter->size();
  const bool has_fractions = task.box_units == BoxUnits::fraction ||
                             (!task.keypoints.empty() && task.keypoint_units == BoxUnits::fraction);
  if (detector() != nullptr && (has_fractions || !program.tensors.empty())) {
    fail(ErrorCode::invalid_argument,
         "masks and boxes in fractions need the size of the network's input; give it on loading");
  }
}

void Executor::run(std::span<const std::byte* const> tensors, const DecodeOptions& options, Fit fit,
                   Results& results) {
  const kernels::Frame frame = {tensors, reduced_};
  for (std::size_t i = 0; i < reductions_.size(); ++i) {
    reduced_[i] = kernels::fold(reductions_[i].first, reductions_[i].second.read(frame));
  }
  view_.set(options.view, options.source);
  const auto mapping = [&] {
    const FrameMapping mapped = map_frame(input_size_, view_.size(), fit);
    results.size = mapped.frame;
    return mapped;
  };
  std::visit(Overloads{[&](Detector& task) { task.detect(frame, options, mapping(), results); },
                       [&](Classifier& task) { task.classify(frame, options, results); },
                       [&](Segmenter& task) { task.segment(frame, options, mapping(), results); },
                       [&](TensorWriter& task) { task.write(frame, results); }},
             task_);
  view_.move_to_frame(results);
}

void Executor::make_mask(std::span<const std::byte* const> tensors, std::size_t index,
                         Results& results) {
  auto* detector = std::get_if<Detector>(&task_);
  if (detector == nullptr) fail(ErrorCode::invalid_argument, "only the task detect makes masks");
  view_.add_mask(index, results, [&] { detector->make_mask({tensors, reduced_}, index, results); });
}

std::vector<std::string> Executor::explain(const DecodeOptions& options) const {
  using Lines = std::vector<std::string>;
  return std::visit(
      Overloads{
          [&](const Detector& task) { return task.explain(options); },
          [](const Classifier&) {
            return Lines{
                "computes every class's score, with the classes as SIMD lanes, and keeps the best"};
          },
          [](const Segmenter& task) {
            return Lines{text("computes the scores before the final resize, which is fused with {}",
                              task.makes_masks() ? "the threshold of each plane" : "the argmax")};
          },
          [](const TensorWriter&) {
            return Lines{"computes every output straight from the raw buffers"};
          }},
      task_);
}

}  // namespace amble::host
