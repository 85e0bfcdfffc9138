#include "compile/device_gates.h"

#include <algorithm>
#include <optional>

#include "base/element.h"
#include "base/layout.h"
#include "compile/quantize/scales.h"
#include "fuse/fuse.h"
#include "fuse/gate_hints.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using host::GateHint;

// A gate is one more buffer to move, so it must be much shorter than the one that it stands for.
constexpr std::int64_t least_gate_saving = 4;

Shape one_channel(Shape shape) {
  shape[1] = 1;
  return shape;
}

// Blocks of padding that follow the last channel are not counted, as nothing reads them.
bool gate_pays(const Target& target, const Shape& shape) {
  const auto bytes_scanned = [&](const Shape& of) {
    const Layout layout = native_layout(target.output_layouts, ElementType::int8, of);
    const Shape last = {of[0] - 1, of[1] - 1, of[2] - 1, of[3] - 1};
    return address_of(layout, last);
  };
  return least_gate_saving * bytes_scanned(one_channel(shape)) <= bytes_scanned(shape);
}

// The graph with one more output, which is `tensor` after each of `ops`.
Graph with_gate(Graph graph, const std::string& tensor, const std::vector<std::string>& ops,
                graph::NameSet& names) {
  const Shape shape = graph.types.at(tensor).shape;
  std::string value = tensor;
  if (ops.size() > 1) {
    value = names.fresh(tensor + "_scores");
    graph.nodes.push_back({.op = ops[0], .inputs = {tensor}, .outputs = {value}});
    graph.types[value] = {ElementType::float32, shape};
  }
  const std::string gate = names.fresh(tensor + (ops.back() == "ReduceMax" ? "_maxima" : "_sums"));
  const std::string axes = names.fresh(tensor + "_axes");
  graph.set_constant(axes, make_tensor(ElementType::int64, {1}, {1}));
  graph.nodes.push_back({.op = ops.back(), .inputs = {value, axes}, .outputs = {gate}});
  graph.types[gate] = {ElementType::float32, one_channel(shape)};
  graph.outputs.push_back(gate);
  return graph;
}

std::optional<GateHint> hint_about(const Graph& graph, const std::string& tensor) {
  const std::vector<GateHint> hints = fuse::find_gate_hints(graph, graph.outputs);
  const auto found = std::ranges::find(hints, tensor, &GateHint::tensor);
  return found != hints.end() ? std::optional(*found) : std::nullopt;
}

// Tries the tightest gate first. A sum bounds only values that are never negative, so logits go
// through a Sigmoid.
std::optional<GateHint> add_gate(Graph& graph, const std::string& tensor, const Target& target,
                                 graph::NameSet& names) {
  const std::vector<std::vector<std::string>> ways = {
      {"ReduceMax"}, {"ReduceSum"}, {"Sigmoid", "ReduceSum"}};
  for (const std::vector<std::string>& ops : ways) {
    graph::NameSet taken = names;
    Graph gated = with_gate(graph, tensor, ops, taken);
    std::optional<GateHint> hint = hint_about(gated, tensor);
    const std::vector<std::string> reasons = refusals(target, Flow(gated));
    const bool runs = std::ranges::all_of(std::span(reasons).last(ops.size()), &std::string::empty);
    if (!hint || !runs) continue;
    graph = std::move(gated);
    names = std::move(taken);
    hint->added = true;
    return hint;
  }
  return std::nullopt;
}

// No score is above 1, so a sum may saturate there.
void add_gate_scales(const Graph& graph, const GateHint& hint, const Target& target,
                     Scales& scales) {
  const Scale unit = scale_for({0, 1}, target.quantization);
  scales[hint.maxima] = hint.kind == GateHint::Kind::sum ? unit : scales.at(hint.tensor);
  if (hint.of_sigmoids) scales[graph.nodes.back().inputs[0]] = unit;
}

}  // namespace

void add_device_gates(Compiled& compiled, const Target& target, const SourceModel& source,
                      Scales& scales) {
  const Graph& tail = compiled.parts.back().graph;
  graph::NameSet names(source.graph);
  for (const std::string& tensor : fuse::gateable_inputs(tail, *compiled.task)) {
    if (std::ranges::count(tail.outputs, tensor) > 0) continue;
    for (Part& part : compiled.parts) {
      Graph& graph = part.graph;
      if (!part.on_device || std::ranges::count(graph.outputs, tensor) == 0) continue;
      if (hint_about(graph, tensor) || !gate_pays(target, graph.types.at(tensor).shape)) continue;
      const std::optional<GateHint> hint = add_gate(graph, tensor, target, names);
      if (!hint) continue;
      if (scales.contains(tensor)) add_gate_scales(graph, *hint, target, scales);
      compiled.gate_hints.push_back(*hint);
    }
  }
}

void repeat_device_gates(Graph& graph, const std::vector<GateHint>& hints,
                         const SourceModel& source) {
  graph::NameSet names(source.graph);
  for (const GateHint& hint : hints) {
    std::vector<std::string> ops = {hint.kind == GateHint::Kind::sum ? "ReduceSum" : "ReduceMax"};
    if (hint.of_sigmoids) ops.insert(ops.begin(), "Sigmoid");
    graph = with_gate(std::move(graph), hint.tensor, ops, names);
    ensure(graph.outputs.back() == hint.maxima);
  }
}

void drop_lookalike_gates(Graph& core, std::vector<GateHint>& hints, const Target& target) {
  const auto bytes_of = [&](const Shape& shape) {
    return native_layout(target.output_layouts, ElementType::int8, shape).bytes;
  };
  const std::size_t dropped = std::erase_if(hints, [&](const GateHint& hint) {
    const Shape gate = core.types.at(hint.maxima).shape;
    const auto looks_alike = [&](const std::string& output) {
      const Shape& shape = core.types.at(output).shape;
      return output != hint.maxima && shape.size() == gate.size() && one_channel(shape) == gate &&
             bytes_of(shape) == bytes_of(gate);
    };
    return std::ranges::any_of(core.outputs, looks_alike) &&
           std::erase(core.outputs, hint.maxima) > 0;
  });
  if (dropped > 0) graph::remove_unused(core);
}

std::vector<GateHint> with_own_gates(std::vector<GateHint> added, const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    if (!part.on_device) continue;
    for (GateHint& hint : fuse::find_gate_hints(part.graph, part.graph.outputs)) {
      if (std::ranges::count(added, hint.maxima, &GateHint::maxima) == 0) {
        added.push_back(std::move(hint));
      }
    }
  }
  return added;
}

}  // namespace amble::compiler
