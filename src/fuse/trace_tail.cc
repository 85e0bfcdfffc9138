#include "fuse/trace_tail.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/shape.h"
#include "fuse/fuse.h"
#include "fuse/trace/detections.h"
#include "fuse/trace/rules.h"
#include "fuse/trace/segmentation.h"
#include "graph/edit.h"
#include "host/ports.h"
#include "host/program/direct_program.h"
#include "host/program/selector.h"

namespace amble {
namespace {

constexpr std::size_t most_dense_nodes = 32;
constexpr std::int64_t most_cheap_weights = 1024;

// The large convolutions, if one feeds another. A plan that is mostly on the host has many, and
// finding out one by one that they pass the budget would take minutes.
std::set<const Node*> network_layers(const Graph& tail) {
  std::set<const Node*> layers;
  std::set<std::string> feeds_layer;
  bool deep = false;
  for (const Node& node : std::views::reverse(tail.nodes)) {
    const ValueType* weights = node.is("Conv") ? tail.fixed_type(node.inputs[1]) : nullptr;
    const bool large = weights != nullptr && element_count(weights->shape) > most_cheap_weights;
    const bool feeds = std::ranges::any_of(
        node.outputs, [&](const std::string& name) { return feeds_layer.contains(name); });
    if (large) layers.insert(&node);
    deep |= large && feeds;
    if (large || feeds) feeds_layer.insert(node.inputs.begin(), node.inputs.end());
  }
  return deep ? layers : std::set<const Node*>{};
}

// Swaps a whole image for what comes before its final Resize and ArgMax.
void peel_segmentation(TraceContext& context, const Task& task, TensorCells& image) {
  RowProgram& program = context.program;
  program.holds_labels = !task.classes.empty();
  const Port output = {image.cells.tensor, context.info(image.cells.tensor).type->shape};
  const bool is_image = output.shape.size() == 3 || output.shape.size() == 4;
  const Node* resize = nullptr;
  if (is_image && image_tensor(output).cells == image.cells) {
    const SegmentationEnd end = find_segmentation_end(context, output.name, program.holds_labels);
    image = image_tensor({end.tensor, context.info(end.tensor).type->shape});
    program.holds_labels = end.holds_labels;
    resize = end.resize;
  }
  Tracer tracer(context, {0}, 1);
  const auto taps = [&](std::size_t axis) {
    if (resize == nullptr) return identity_taps(image.sheet.shape[axis - 1]);
    return resize_taps(Site(tracer, *resize, 0, {}), axis);
  };
  program.row_taps = taps(2);
  program.column_taps = taps(3);
}

void trace_tensor(TraceContext& context, TensorCells tensor, bool may_split) {
  const Cells& cells = tensor.cells;
  const auto columns = [&](Tracer& tracer) {
    ByRole<std::vector<Value>> values;
    const Index rows = tracer.by_row(cells.rows);
    for (const std::int32_t column : cells.columns) {
      values[Role::scores].push_back(tracer.value(cells.tensor, rows + column));
    }
    return values;
  };
  tensor.sheet.type = context.info(cells.tensor).type->type;
  tensor.sheet.values = trace_sheet(context, std::ssize(cells.rows), {}, columns, may_split);
  context.program.tensors.push_back(std::move(tensor.sheet));
}

RowProgram trace_program(const Graph& tail, const Task& task, const std::set<const Node*>& dense) {
  const std::vector<Port> outputs = ports_of(tail, tail.outputs);
  TraceContext context(tail, dense);
  context.program.task = task.kind;
  if (task.kind == TaskKind::detect) trace_detections(context, detection_cells(task, outputs));
  for (TensorCells& tensor : tensor_cells(task, outputs)) {
    if (task.kind == TaskKind::segment) peel_segmentation(context, task, tensor);
    try {
      trace_tensor(context, std::move(tensor), task.kind != TaskKind::detect);
    } catch (const ReachedTopK& reached) {
      throw Blocked{reached.node,
                    "a TopK is fused only where it chooses the rows of a detect task"};
    }
  }
  return std::move(context.program);
}

std::int64_t batch_of(const Graph& tail, const Task& task) {
  std::vector<Port> ports = ports_of(tail, tail.inputs);
  for (const Port& output : ports_of(tail, tail.outputs)) ports.push_back(output);
  return task.kind == TaskKind::raw ? 1 : shared_batch(ports);
}

void narrow_to_one_frame(const Graph& tail, const Task& task, RowProgram& program) {
  const bool batched = batch_of(tail, task) > 1;
  for (Port& input : program.inputs) {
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

std::vector<Port> ports_of(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<Port> ports;
  for (const std::string& name : names) {
    const auto found = graph.types.find(name);
    const ValueType type = found != graph.types.end() ? found->second : ValueType{.shape = {-1}};
    ports.push_back({name, type.shape, type.type});
  }
  return ports;
}

bool have_fixed_shapes(const std::vector<Port>& ports) {
  return std::ranges::all_of(ports, [](const Port& port) {
    return std::ranges::all_of(port.shape, [](std::int64_t extent) { return extent > 0; });
  });
}

std::vector<Port> for_one_frame(const Graph& tail, const Task& task, std::vector<Port> ports) {
  if (batch_of(tail, task) <= 1) return ports;
  for (Port& port : ports) port.shape[0] = 1;
  return ports;
}

TracedTail trace_tail(const Graph& tail, const Task& task) {
  TracedTail traced;
  for (const Port& output : ports_of(tail, tail.outputs)) {
    if (have_fixed_shapes({output})) continue;
    traced.obstacle = text("the shape of '{}' is known only when the graph runs", output.name);
    return traced;
  }
  std::set<const Node*> dense = network_layers(tail);
  const std::size_t most_dense = dense.size() + most_dense_nodes;
  if (!dense.empty()) {
    traced.obstacle = text("{}: it is a layer of the network", (*dense.rbegin())->label());
  }
  while (!traced.program) {
    try {
      traced.program = trace_program(tail, task, dense);
    } catch (const Blocked& blocked) {
      const Node* node = blocked.node;
      if (traced.obstacle.empty()) {
        traced.obstacle =
            node != nullptr ? text("{}: {}", node->label(), blocked.reason) : blocked.reason;
      }
      if (node == nullptr || !dense.insert(node).second || dense.size() > most_dense) return traced;
    }
  }
  narrow_to_one_frame(tail, task, *traced.program);
  for (const Port& input : traced.program->inputs) {
    if (std::ranges::count(tail.inputs, input.name) == 0) traced.dense_outputs.push_back(input);
  }
  if (traced.dense_outputs.empty()) traced.obstacle.clear();
  return traced;
}

bool traceable(const Graph& graph, const Node& node) {
  if (find_rule(node) == nullptr || !have_fixed_shapes(ports_of(graph, node.outputs))) return false;
  // Whether these can be traced depends on where their indices come from.
  if (node.op == "TopK" || node.op.starts_with("Gather")) return true;
  Graph alone{.nodes = {node}};
  for (const auto* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) {
      if (graph.types.contains(name)) alone.types[name] = graph.types.at(name);
      if (graph.constants.contains(name)) alone.constants[name] = graph.constants.at(name);
    }
  }
  try {
    TraceContext context(alone, {});
    Tracer tracer(context, {0}, 1);
    tracer.value(node.outputs[0], {});
  } catch (const Blocked&) {
    return false;
  }
  const bool has_weights = node.op == "Conv" || node.op == "MatMul" || node.op == "Gemm";
  return !has_weights || element_count(graph.types.at(node.inputs[1]).shape) <= most_cheap_weights;
}

}  // namespace amble
