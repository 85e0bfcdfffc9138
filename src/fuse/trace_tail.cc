#include "fuse/trace_tail.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <variant>

#include "base/error.h"
#include "base/shape.h"
#include "fuse/dense_nodes.h"
#include "fuse/fuse.h"
#include "fuse/trace/detections.h"
#include "fuse/trace/rules.h"
#include "fuse/trace/segmentation.h"
#include "graph/edit.h"
#include "graph/operators.h"
#include "host/binding/binder.h"
#include "host/program/direct_program.h"
#include "host/program/selector.h"

namespace amble::fuse {
namespace {

using graph::Graph;
using graph::Node;
using graph::ValueType;
using host::NamedShape;
using host::RowProgram;
using host::TensorCells;

constexpr std::size_t most_dense_nodes = 32;

// Swaps a whole image for what comes before its final Resize and ArgMax.
std::optional<Obstacle> peel_segmentation(TraceContext& context, const Task& task,
                                          TensorCells& image) {
  RowProgram& program = context.program;
  program.holds_labels = !task.classes.empty();
  const NamedShape output = {image.cells.tensor, context.info(image.cells.tensor).type->shape};
  const auto is_whole_image = [&](bool channels_last) {
    if (output.shape.size() != 3 && output.shape.size() != 4) return false;
    const TensorCells whole = host::image_tensor(output, channels_last);
    return whole.cells == image.cells && whole.sheet.shape == image.sheet.shape;
  };
  SegmentationEnd end;
  if (const bool channels_first = is_whole_image(false); channels_first || is_whole_image(true)) {
    const SegmentationForm form = {.channels_last = !channels_first,
                                   .masks = host::planes_are_masks(task, image.sheet.shape[0])};
    end = find_segmentation_end(context, output.name, program.holds_labels, form);
    image =
        host::image_tensor({end.tensor, context.info(end.tensor).type->shape}, end.channels_last);
    program.holds_labels = end.holds_labels;
    program.holds_logits = end.holds_logits;
  }
  Tracer tracer(context, {0}, 1);
  const auto taps = [&](std::size_t sheet_axis) {
    if (end.resize == nullptr) return host::identity_taps(image.sheet.shape[sheet_axis]);
    return resize_taps(Site(tracer, *end.resize, 0, {}), sheet_axis + (end.channels_last ? 0 : 1));
  };
  program.row_taps = taps(1);
  program.column_taps = taps(2);
  return tracer.obstacle();
}

std::optional<Obstacle> trace_tensor(TraceContext& context, TensorCells tensor, bool may_split) {
  const host::Cells& cells = tensor.cells;
  const auto columns = [&](Tracer& tracer) {
    host::ByRole<std::vector<host::Value>> values;
    const host::Index rows = tracer.by_row(cells.rows);
    for (const std::int32_t column : cells.columns) {
      values[host::Role::scores].push_back(tracer.value(cells.tensor, rows + column));
    }
    return values;
  };
  tensor.sheet.type = context.info(cells.tensor).type->type;
  auto sheet = trace_sheet(context, std::ssize(cells.rows), {}, columns, may_split);
  if (auto* obstacle = std::get_if<Obstacle>(&sheet)) return std::move(*obstacle);
  tensor.sheet.values = std::get<host::Sheet>(std::move(sheet));
  context.program.tensors.push_back(std::move(tensor.sheet));
  return std::nullopt;
}

std::variant<RowProgram, Obstacle> trace_program(const Graph& tail, const Task& task,
                                                 const std::set<const Node*>& dense) {
  const std::vector<NamedShape> outputs = shapes_of(tail, tail.outputs);
  TraceContext context(tail, dense);
  context.program.task = task.kind;
  if (task.kind == TaskKind::detect) {
    if (auto obstacle = trace_detections(context, task, host::detection_cells(task, outputs))) {
      return *obstacle;
    }
  }
  for (TensorCells& tensor : host::tensor_cells(task, outputs)) {
    if (task.kind == TaskKind::segment) {
      if (auto obstacle = peel_segmentation(context, task, tensor)) return *obstacle;
    }
    const bool may_split = task.kind != TaskKind::detect;
    if (auto obstacle = trace_tensor(context, std::move(tensor), may_split)) return *obstacle;
  }
  return std::move(context.program);
}

std::int64_t batch_of(const Graph& tail, const Task& task) {
  std::vector<NamedShape> ports = shapes_of(tail, tail.inputs);
  for (const NamedShape& output : shapes_of(tail, tail.outputs)) ports.push_back(output);
  return task.kind == TaskKind::raw ? 1 : host::shared_batch(ports);
}

void narrow_to_one_frame(const Graph& tail, const Task& task, RowProgram& program) {
  const bool batched = batch_of(tail, task) > 1;
  for (NamedShape& input : program.inputs) {
    if (batched && std::ranges::count(tail.inputs, input.name) > 0) input.shape[0] = 1;
  }
  try {
    verify(program);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::limit || !batched) throw;
    fail(ErrorCode::bad_task,
         "the tail takes a batch, and the task reads beyond its first sample; use 0 as each "
         "selector's first index, and every sample is decoded in turn");
  }
}

}  // namespace

std::vector<NamedShape> shapes_of(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<NamedShape> ports;
  for (const std::string& name : names) {
    const auto found = graph.types.find(name);
    const ValueType type = found != graph.types.end() ? found->second : ValueType{.shape = {-1}};
    ports.push_back({name, type.shape, type.type});
  }
  return ports;
}

bool have_fixed_shapes(const std::vector<NamedShape>& ports) {
  return std::ranges::all_of(ports, [](const NamedShape& port) {
    return std::ranges::all_of(port.shape, [](std::int64_t extent) { return extent > 0; });
  });
}

std::vector<NamedShape> for_one_frame(const Graph& tail, const Task& task,
                                      std::vector<NamedShape> ports) {
  if (batch_of(tail, task) <= 1) return ports;
  for (NamedShape& port : ports) port.shape[0] = 1;
  return ports;
}

TracedTail trace_tail(const Graph& tail, const Task& task) {
  TracedTail traced;
  for (const NamedShape& output : shapes_of(tail, tail.outputs)) {
    if (have_fixed_shapes({output})) continue;
    traced.obstacle = text("the shape of '{}' is known only when the graph runs", output.name);
    return traced;
  }
  std::set<const Node*> dense = network_layers(tail);
  const std::size_t most_dense = dense.size() + most_dense_nodes;
  if (!dense.empty()) {
    traced.obstacle = text("{}: it is a layer of the network", (*dense.rbegin())->label());
  }
  auto attempt = trace_program(tail, task, dense);
  while (const auto* obstacle = std::get_if<Obstacle>(&attempt)) {
    const Node* node = obstacle->node;
    if (traced.obstacle.empty()) {
      traced.obstacle =
          node != nullptr ? text("{}: {}", node->label(), obstacle->reason) : obstacle->reason;
    }
    if (node == nullptr || !dense.insert(node).second || dense.size() > most_dense) return traced;
    attempt = trace_program(tail, task, dense);
  }
  traced.program = std::get<RowProgram>(std::move(attempt));
  narrow_to_one_frame(tail, task, *traced.program);
  for (const NamedShape& input : traced.program->inputs) {
    if (std::ranges::count(tail.inputs, input.name) == 0) traced.dense_outputs.push_back(input);
  }
  if (traced.dense_outputs.empty()) traced.obstacle.clear();
  return traced;
}

bool ends_in_sigmoid(const Graph& graph, const Task& task) {
  if (task.kind != TaskKind::segment || !task.classes.empty()) return false;
  if (task.activation != ScoreActivation::none) return task.activation == ScoreActivation::sigmoid;
  const std::vector<NamedShape> outputs = shapes_of(graph, graph.outputs);
  if (!have_fixed_shapes(outputs)) return false;
  std::set<std::string> pending = {host::tensor_cells(task, outputs)[0].cells.tensor};
  for (const Node& node : std::views::reverse(graph.nodes)) {
    std::size_t made = 0;
    for (const std::string& name : node.outputs) made += pending.erase(name);
    if (made == 0 || node.is("Sigmoid")) continue;
    const bool keeps_values =
        graph::is_rounding(node) || graph::moves(node) || graph::is_any(node, {"Cast", "Resize"});
    if (!keeps_values) return false;
    pending.insert(node.inputs.begin(),
                   node.is("Concat") ? node.inputs.end() : node.inputs.begin() + 1);
  }
  return pending.empty();
}

}  // namespace amble::fuse
