#include "host/decode/executor.h"

#include "base/error.h"

namespace amble {
namespace {

float fold(Op op, std::span<const float> terms) {
  if (op == Op::add) {
    double sum = 0;
    for (const float term : terms) sum += term;
    return static_cast<float>(sum);
  }
  float result = terms[0];
  for (const float term : terms.subspan(1)) result = evaluate(op, result, term);
  return result;
}

}  // namespace

Executor::TaskRunner Executor::runner_for(const RowProgram& program,
                                          std::span<const Source> sources, const Task& task) {
  if (program.task != task.kind) {
    fail(ErrorCode::bad_task,
         "the row program was compiled for another task; compile or convert the model again with "
         "this one");
  }
  if (task.kind == TaskKind::detect) return Detector(program, sources, task);
  if (task.kind == TaskKind::classify) return Classifier(program, sources, task);
  if (task.kind == TaskKind::segment) return Segmenter(program, sources);
  return TensorWriter(program, sources);
}

Executor::Executor(const RowProgram& program, std::span<const Source> sources, const Task& task,
                   Size input_size)
    : task_(runner_for(program, sources, task)),
      input_size_(input_size),
      reduced_(program.reductions.size()) {
  for (const Reduction& reduction : program.reductions) {
    reductions_.emplace_back(reduction.op, SheetReader(reduction.terms, sources));
  }
  if (input_size.width > 0 && input_size.height > 0) return;
  if (const auto* segmenter = std::get_if<Segmenter>(&task_)) input_size_ = segmenter->size();
  if (detector() != nullptr && (task.box_units == BoxUnits::fraction || !program.tensors.empty())) {
    fail(ErrorCode::invalid_argument,
         "masks and boxes in fractions need the size of the network's input; give it on loading");
  }
}

void Executor::run(std::span<const std::byte* const> tensors, const DecodeOptions& options,
                   Results& results) {
  const Frame frame = {tensors, reduced_};
  for (std::size_t i = 0; i < reductions_.size(); ++i) {
    reduced_[i] = fold(reductions_[i].first, reductions_[i].second.read(frame));
  }
  if (auto* detector = std::get_if<Detector>(&task_)) {
    const FrameMapping mapping = map_frame(input_size_, options);
    results.size = mapping.frame;
    detector->detect(frame, options, mapping, results);
  } else if (auto* segmenter = std::get_if<Segmenter>(&task_)) {
    const FrameMapping mapping = map_frame(input_size_, options);
    results.size = mapping.frame;
    segmenter->segment(frame, mapping, results);
  } else if (auto* classifier = std::get_if<Classifier>(&task_)) {
    classifier->classify(frame, options, results);
  } else {
    std::get<TensorWriter>(task_).write(frame, results);
  }
}

void Executor::make_mask(std::span<const std::byte* const> tensors, std::size_t index,
                         Results& results) {
  auto* detector = std::get_if<Detector>(&task_);
  if (detector == nullptr) fail(ErrorCode::invalid_argument, "only the task detect makes masks");
  detector->make_mask({tensors, reduced_}, index, results);
}

std::vector<std::string> Executor::explain(const DecodeOptions& options) const {
  if (detector() != nullptr) return detector()->explain(options);
  if (std::holds_alternative<Classifier>(task_)) {
    return {"computes every class's score, with the classes as SIMD lanes, and keeps the best"};
  }
  if (std::holds_alternative<Segmenter>(task_)) {
    return {"computes the scores before the final resize, which is fused with the argmax"};
  }
  return {"computes every output straight from the raw buffers"};
}

}  // namespace amble
