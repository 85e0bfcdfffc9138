#include <algorithm>
#include <ranges>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "graph/operators.h"
#include "host/program/selector.h"
#include "infer/infer.h"
#include "infer/infer_detection.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::Node;
using host::NamedShape;

// An output with many rows for one photo is a table, whatever its rank.
std::optional<Task> classification(const NamedShape& output, std::int64_t batch) {
  const Shape& shape = output.shape;
  if (shape.size() < 2 || shape[1] < 2 || (shape[0] != 1 && shape[0] != batch)) return std::nullopt;
  if (std::count(shape.begin() + 2, shape.end(), 1) != std::ssize(shape) - 2) return std::nullopt;
  return Task{.kind = TaskKind::classify, .scores = output.name};
}

// Some classifiers give the number of their best class beside the scores.
bool is_one_class_number(const NamedShape& output, std::int64_t batch) {
  return !is_floating(output.type) && element_count(output.shape) == batch;
}

// What the nodes that lead straight to an image output do.
struct ImageEnding {
  bool resizes = false;
  bool chooses = false;  // It has an ArgMax or a Softmax over the channels.
  bool sigmoid = false;
  std::optional<bool> channels_last;  // Of the output, by the last node that shows it.
};

// Returns false for a node that does more than finish an image.
bool add_to_ending(const Node& node, const Shape& from, const Shape& to, ImageEnding& ending) {
  const auto shows_channels = [&](bool last) {
    ending.channels_last = ending.channels_last.value_or(last);
  };
  if (graph::is_any(node, {"Softmax", "LogSoftmax", "ArgMax"}) && from.size() == 4) {
    const auto axis = (node.attribute<std::int64_t>("axis", node.is("ArgMax") ? 0 : -1) + 4) % 4;
    if (axis != 1 && axis != 3) return false;
    ending.chooses = true;
    shows_channels(axis == 3);
  } else if (node.is("Resize") && from.size() == 4 && (from[1] == to[1] || from[3] == to[3])) {
    ending.resizes = true;
    shows_channels(from[1] != to[1]);
  } else if (node.is("Transpose") && from.size() == 4) {
    const Shape order = node.attribute<Shape>("perm", {});
    if (order != Shape{0, 2, 3, 1} && order != Shape{0, 3, 1, 2}) return false;
    shows_channels(order[3] == 1);
  } else if (node.is("Sigmoid")) {
    ending.sigmoid = true;
  } else if (graph::is_any(node, {"Reshape", "Slice"})) {
    return from.size() >= 3 && to.size() >= 3;
  } else {
    return graph::is_any(node, {"Identity", "Cast", "Squeeze", "Unsqueeze", "Tanh", "Exp", "Mul",
                                "Div", "Add", "Sub", "QuantizeLinear", "DequantizeLinear"});
  }
  return true;
}

ImageEnding image_ending(const Graph& tail, std::string value) {
  ImageEnding ending;
  for (const Node& node : std::views::reverse(tail.nodes)) {
    if (node.outputs[0] != value) continue;
    const graph::ValueType* from = node.has_input(0) ? tail.fixed_type(node.inputs[0]) : nullptr;
    const auto varies = [&](const std::string& name) { return tail.constant(name) == nullptr; };
    if (from == nullptr || std::ranges::count_if(node.reads(), varies) > 1) break;
    if (!add_to_ending(node, from->shape, tail.types.at(value).shape, ending)) break;
    value = node.inputs[0];
  }
  return ending;
}

// An image that is merely as large as the input could as well be a restyled photo or a depth map.
std::optional<Task> segmentation(const Graph& tail, const NamedShape& output) {
  const Shape& shape = output.shape;
  if (shape.size() != 3 && shape.size() != 4) return std::nullopt;
  const ImageEnding ending = image_ending(tail, output.name);
  const bool last =
      shape.size() == 4 && ending.channels_last.value_or(shape[3] == 1 && shape[1] > 1);
  const std::string selector = last ? text("{}[0, *, *, :]", output.name) : output.name;
  const std::int64_t planes = shape.size() == 4 ? shape[last ? 3 : 1] : 1;
  if (!is_floating(output.type)) {
    if (!ending.chooses || planes > 1) return std::nullopt;
    return Task{.kind = TaskKind::segment, .classes = selector};
  }
  const bool one_mask = ending.sigmoid && (shape.size() == 4 || ending.resizes);
  if (planes == 1 ? !one_mask : !ending.resizes && !ending.chooses) return std::nullopt;
  Task task = {.kind = TaskKind::segment, .scores = selector};
  if (planes > 1 && fuse::ends_in_sigmoid(tail, task)) task.independent_planes = true;
  return task;
}

}  // namespace

std::optional<Inferred> task_from_graph(const Graph& tail, const std::vector<TensorSpec>& tensors,
                                        std::int64_t batch) {
  if (const std::optional<Task> stated = stated_detection(tail)) {
    const std::optional<Task> task = overruled_by_graph(*stated, tail, tensors);
    if (task == stated) {
      return Inferred{*task, "the model's metadata",
                      !task->classes.empty() && !shows_boxes(*task, tail, tensors)};
    }
    if (task) return Inferred{*task, "what the graph computes and the model's metadata"};
  }
  const std::vector<NamedShape> outputs = fuse::shapes_of(tail, tail.outputs);
  std::optional<Task> task;
  if (outputs.size() == 1 && fuse::have_fixed_shapes(outputs)) {
    task = classification(outputs[0], batch);
    if (!task) task = segmentation(tail, outputs[0]);
  } else if (outputs.size() == 2 && fuse::have_fixed_shapes(outputs)) {
    for (const int i : {0, 1}) {
      if (is_one_class_number(outputs[1 - i], batch)) task = classification(outputs[i], batch);
    }
  }
  if (!task) task = traced_detection(tail, tensors);
  if (!task) return std::nullopt;
  return Inferred{*task, "what the graph computes"};
}

Task infer_task(const Graph& tail, const std::vector<TensorSpec>& tensors) {
  const graph::ValueType* input = tail.inputs.empty() ? nullptr : tail.fixed_type(tail.inputs[0]);
  const std::int64_t batch = input != nullptr && !input->shape.empty() ? input->shape[0] : 1;
  const std::optional<Inferred> inferred = task_from_graph(tail, tensors, batch);
  if (!inferred) {
    fail(ErrorCode::bad_task,
         "cannot tell the task from the outputs {}; write it to a file for --task (for raw heads, "
         "with a \"head\", or beside a --tail: see inspect --tail-template)",
         host::describe(fuse::shapes_of(tail, tail.outputs)));
  }
  note("inferred the task from {}: {}", inferred->basis, on_one_line(inferred->task));
  return inferred->task;
}

std::string on_one_line(Task task) {
  task.labels.clear();
  std::string line;
  bool indenting = false;
  for (const char letter : to_json(task)) {
    indenting = letter == '\n' || (indenting && letter == ' ');
    if (letter == '\n' && line.ends_with(',')) line += ' ';
    if (!indenting) line += letter;
  }
  return line;
}

}  // namespace amble::infer
