#include "load/plan_tail.h"

#include <algorithm>
#include <ranges>

#include "base/element.h"
#include "base/error.h"
#include "formats/vendors.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"

namespace amble::load {
namespace {

using graph::Graph;
using graph::NameSet;
using plan::Plan;
using plan::Stage;

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

void pass_on(Graph& graph, const std::string& name, Shape shape) {
  graph.opsets.emplace("", graph::oldest_opset);
  if (has(graph.inputs, name)) return;
  graph.inputs.push_back(name);
  graph.types[name] = {.shape = std::move(shape)};
}

// Gives the feeds the names of the graph's inputs, and moves other tensors out of its way.
void adopt_names(Plan& plan, const Graph& graph, const std::vector<std::string>& feeds) {
  std::map<std::string, std::string> names;
  for (std::size_t i = 0; i < feeds.size(); ++i) names[feeds[i]] = graph.inputs[i];
  NameSet in_graph(graph);
  NameSet all(graph);
  for (const TensorSpec& tensor : plan.tensors) all.fresh(tensor.name);
  for (const TensorSpec& tensor : plan.tensors) {
    if (in_graph.contains(tensor.name)) names.try_emplace(tensor.name, all.fresh(tensor.name));
  }
  plan::rename_tensors(plan, names);
}

void append_tail_stage(Plan& plan, Graph graph) {
  std::erase_if(graph.outputs, [&](const std::string& name) { return has(graph.inputs, name); });
  if (graph.outputs.empty()) return;
  for (const std::string& name : graph.outputs) {
    const auto known = graph.types.find(name);
    const graph::ValueType type =
        known != graph.types.end() ? known->second : graph::ValueType{.shape = {-1}};
    plan.tensors.push_back({name, type.type, type.shape});
  }
  plan.files[formats::postamble_file] = graph::serialize_graph(graph);
  plan.stages.push_back(
      {"postamble", plan::StageKind::graph, graph.inputs, graph.outputs, formats::postamble_file});
}

}  // namespace

std::int64_t batch_of(const Plan& plan) {
  const auto stages = std::views::reverse(plan.stages);
  const auto device = std::ranges::find(stages, plan::StageKind::device, &Stage::kind);
  if (device == stages.end() || device->outputs.empty()) return 1;
  const Shape& output = plan.tensor(device->outputs[0]).shape;
  const Shape& other =
      plan.tensor(device->inputs.empty() ? device->outputs.back() : device->inputs[0]).shape;
  return output.size() > 1 && other.size() > 1 && output[0] == other[0]
             ? std::max<std::int64_t>(output[0], 1)
             : 1;
}

Graph for_one_sample(Graph graph, std::int64_t batch) {
  const auto whole_batch = [&](const std::string& name) {
    const auto type = graph.types.find(name);
    return type != graph.types.end() && !type->second.shape.empty() &&
           type->second.shape[0] == batch;
  };
  if (batch == 1 || !std::ranges::all_of(graph.inputs, whole_batch)) return graph;
  if (!std::ranges::all_of(graph.outputs, whole_batch)) {
    fail(ErrorCode::unsupported,
         "the tail takes a batch of {}, but its outputs do not start with that axis; give a tail "
         "for one sample",
         batch);
  }
  // The graph gets one sample in every place of its batch. Fusing reduces that to nothing.
  const std::vector<std::string> inputs = graph.inputs;
  const std::vector<std::string> outputs = graph.outputs;
  NameSet names(graph);
  std::map<std::string, std::string> inner;
  for (const std::string& name : inputs) inner[name] = names.fresh(name + "_batch");
  for (const std::string& name : outputs) inner.try_emplace(name, names.fresh(name + "_batch"));
  graph::rename_values(graph, inner);
  const std::string first = names.fresh("first_sample");
  graph.set_constant(first, make_tensor(ElementType::int64, {1}, {0}));
  for (const auto& [name, whole] : inner) {
    graph.types[name] = graph.types.at(whole);
    graph.types[name].shape[0] = 1;
    if (has(inputs, name)) {
      graph.nodes.insert(
          graph.nodes.begin(),
          {"Concat", std::vector(batch, name), {whole}, {{"axis", std::int64_t{0}}}});
    } else {
      graph.nodes.push_back({"Gather", {whole, first}, {name}});
    }
  }
  graph.inputs = inputs;
  graph.outputs = outputs;
  return graph;
}

Shape sample_shape(const Plan& plan, const TensorSpec& tensor) {
  const auto reshape = plan.reshapes.find(tensor.name);
  Shape shape = reshape != plan.reshapes.end() ? reshape->second : tensor.shape;
  const std::int64_t batch = batch_of(plan);
  if (!shape.empty() && shape[0] % batch == 0) shape[0] /= batch;
  return shape;
}

Graph outputs_graph(const Plan& plan, bool channels_last) {
  Graph graph;
  for (const std::string& name : plan.outputs) {
    Shape shape = sample_shape(plan, plan.tensor(name));
    if (channels_last && shape.size() > 3) {
      std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
    }
    pass_on(graph, name, shape);
  }
  graph.outputs = plan.outputs;
  return graph;
}

Graph set_tail(Plan& plan, Graph graph, const std::vector<std::string>& feeds) {
  adopt_names(plan, graph, feeds);
  Graph whole = graph;
  for (const std::string& name : plan.outputs) {
    if (has(graph.inputs, name)) continue;
    pass_on(whole, name, sample_shape(plan, plan.tensor(name)));
    whole.outputs.push_back(name);
  }
  append_tail_stage(plan, std::move(graph));
  plan.outputs = whole.outputs;
  return whole;
}

void remove_tail(Plan& plan) {
  const Stage* stage = plan.tail();
  if (stage == nullptr) return;
  std::erase_if(plan.tensors,
                [&](const TensorSpec& spec) { return has(stage->outputs, spec.name); });
  plan.files.erase(stage->file);
  plan.stages.pop_back();
}

Graph stored_tail(const Plan& plan, const std::string& origin) {
  Graph graph;
  if (const Stage* stage = plan.tail()) {
    graph = graph::parse_graph(plan.files.at(stage->file), text("'{}' in {}", stage->file, origin));
    if (graph.inputs != stage->inputs || graph.outputs != stage->outputs) {
      fail(ErrorCode::bad_model,
           "'{}' in {} has other inputs or outputs than its stage; build the package again",
           stage->file, origin);
    }
  }
  for (const std::string& name : plan.outputs) {
    if (!has(graph.outputs, name)) pass_on(graph, name, sample_shape(plan, plan.tensor(name)));
  }
  graph.outputs = plan.outputs;
  return graph;
}

}  // namespace amble::load
