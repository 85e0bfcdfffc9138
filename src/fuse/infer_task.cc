#include <algorithm>

#include "base/element.h"
#include "base/error.h"
#include "fuse/fuse.h"
#include "fuse/infer_detection.h"
#include "fuse/trace/segmentation.h"
#include "fuse/trace_tail.h"
#include "host/program/selector.h"

namespace amble {
namespace {

std::optional<Task> classification(const Port& output) {
  const Shape& shape = output.shape;
  if (shape.size() < 2 || shape[1] < 2) return std::nullopt;
  if (std::count(shape.begin() + 2, shape.end(), 1) != std::ssize(shape) - 2) return std::nullopt;
  return Task{.kind = TaskKind::classify, .scores = output.name};
}

// An image that is merely as large as the input could as well be a restyled photo.
std::optional<Task> segmentation(const Graph& tail, const Port& output) {
  if (output.shape.size() != 3 && output.shape.size() != 4) return std::nullopt;
  const bool labels = !is_floating(output.type);
  const SegmentationEnd end = find_segmentation_end(TraceContext(tail, {}), output.name, labels);
  if (labels && end.chooses) return Task{.kind = TaskKind::segment, .classes = output.name};
  const bool has_classes = !labels && output.shape.size() == 4 && output.shape[1] > 1;
  if (!has_classes || (end.resize == nullptr && !end.chooses)) return std::nullopt;
  return Task{.kind = TaskKind::segment, .scores = output.name};
}

std::optional<Task> from_graph(const Graph& tail, const std::vector<TensorSpec>& tensors) {
  const std::vector<Port> outputs = ports_of(tail, tail.outputs);
  if (outputs.size() == 1 && have_fixed_shapes(outputs)) {
    if (std::optional<Task> task = classification(outputs[0])) return task;
    if (std::optional<Task> task = segmentation(tail, outputs[0])) return task;
  }
  return traced_detection(tail, tensors);
}

// JSON with single spaces in place of its line breaks and indents.
std::string on_one_line(const Task& task) {
  std::string line;
  bool indenting = false;
  for (const char letter : to_json(task)) {
    indenting = letter == '\n' || (indenting && letter == ' ');
    if (letter == '\n' && line.ends_with(',')) line += ' ';
    if (!indenting) line += letter;
  }
  return line;
}

Task starter_task(const std::vector<Port>& outputs) {
  if (const std::optional<Task> task = three_lists(outputs)) return *task;
  if (outputs.size() == 1 && outputs[0].shape.size() == 4 && outputs[0].shape[1] > 1) {
    return {.kind = TaskKind::segment, .scores = outputs[0].name};
  }
  for (const Port& output : outputs) {
    if (output.shape.size() != 3) continue;
    const bool rows_first = output.shape[1] >= output.shape[2];
    const auto select = [&](std::string_view range) {
      return rows_first ? text("{}[0, *, {}]", output.name, range)
                        : text("{}[0, {}, *]", output.name, range);
    };
    return {.kind = TaskKind::detect, .boxes = select("0:4"), .scores = select("4:")};
  }
  return {.kind = TaskKind::raw};
}

}  // namespace

Task infer_task(const Graph& tail, const std::vector<TensorSpec>& tensors) {
  std::optional<Task> task = stated_detection(tail);
  const std::string_view basis = task ? "the model's metadata" : "what the graph computes";
  if (!task) task = from_graph(tail, tensors);
  if (!task) {
    const std::vector<Port> outputs = ports_of(tail, tail.outputs);
    fail(
        ErrorCode::bad_task,
        "cannot tell the task from the outputs {}; write it to a file for --task, starting from {} "
        "(outputs that are raw heads also need --tail: see inspect --tail-template)",
        describe(outputs), on_one_line(starter_task(outputs)));
  }
  note("inferred the task from {}: {}", basis, on_one_line(*task));
  task->labels = metadata_labels(tail);
  return *task;
}

// The names are a Python dict, written as {0: 'person', 1: "potter's wheel"}.
std::vector<std::string> metadata_labels(const Graph& graph) {
  const auto found = graph.metadata.find("names");
  if (found == graph.metadata.end()) return {};
  const std::string& source = found->second;
  std::vector<std::string> labels;
  for (std::size_t i = source.find_first_of("'\""); i < source.size();
       i = source.find_first_of("'\"", i)) {
    const char quote = source[i++];
    std::string label;
    for (; i < source.size() && source[i] != quote; ++i) {
      if (source[i] == '\\' && i + 1 < source.size()) ++i;
      label += source[i];
    }
    ++i;
    const bool is_key = i < source.size() && source[i] == ':';
    if (!is_key) labels.push_back(std::move(label));
  }
  return labels;
}

}  // namespace amble
