#include "verify/source_reference.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "amble/convert.h"
#include "base/element.h"
#include "compile/flow.h"
#include "graph/as_written.h"
#include "graph/codes.h"
#include "graph/edit.h"
#include "graph/integer_products.h"
#include "infer/source_graph.h"
#include "json/json.h"

namespace amble::verifier {
namespace {

// Peeling off an NMS also removes the filters before it, so values keep their names but hold other
// rows. This gives the values that are no longer computed as they are in the file.
std::set<std::string> changed_by_peeling(const compiler::SourceModel& source) {
  const graph::Graph whole = infer::read_source_graph(source.file, source.read_options);
  const compiler::Flow before(whole);
  std::set<std::string> changed;
  // The indices that a filter chose become constants, which choose every row.
  for (const auto& [name, value] : source.original.constants) {
    if (before.producer(name) != nullptr) changed.insert(name);
  }
  const auto is_changed = [&](const std::string& name) { return changed.contains(name); };
  for (const graph::Node& node : source.original.nodes) {
    const graph::Node* was = before.producer(node.outputs[0]);
    const bool same = was != nullptr && was->op == node.op && was->inputs == node.inputs &&
                      std::ranges::none_of(node.reads(), is_changed);
    if (!same) changed.insert(node.outputs.begin(), node.outputs.end());
  }
  return changed;
}

// The values that ONNX Runtime may get wrong if it reads the file by itself.
std::set<std::string> after_faulty_products(const graph::Graph& graph) {
  std::set<std::string> values;
  const auto follows = [&](const std::string& name) { return values.contains(name); };
  for (const graph::Node& node : graph.nodes) {
    if (graph::is_faulty_integer_product(graph, node) ||
        std::ranges::any_of(node.reads(), follows)) {
      values.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return values;
}

// The names that mean the same in the file and in the source model's graph.
std::set<std::string> shared_names(const compiler::SourceModel& source) {
  std::set<std::string> names = graph::read_computed_names(source.file);
  for (const std::string& name : after_faulty_products(source.original)) names.erase(name);
  if (source.peeled) {
    for (const std::string& name : changed_by_peeling(source)) names.erase(name);
  }
  if (source.tail) {
    for (const graph::Node& node : source.tail->nodes) {
      for (const std::string& name : node.outputs) names.erase(name);
    }
  }
  return names;
}

Tensor converted(Tensor tensor, ElementType type) {
  return tensor.type == type ? std::move(tensor)
                             : make_tensor(type, tensor.shape, to_doubles(tensor));
}

}  // namespace

FileBoundary find_file_boundary(const compiler::SourceModel& source) {
  const graph::Graph& whole = source.original;
  const std::set<std::string> in_file = shared_names(source);
  std::set<std::string> needed(whole.outputs.begin(), whole.outputs.end());
  FileBoundary boundary;
  for (const graph::Node& node : std::views::reverse(whole.nodes)) {
    bool runs = false;
    for (const std::string& name : node.outputs) {
      if (!needed.contains(name)) continue;
      const bool usable = in_file.contains(name) && whole.types.contains(name);
      if (usable) boundary.values.push_back(name);
      runs |= !usable;
    }
    if (!runs) continue;
    for (const std::string& name : node.reads()) needed.insert(name);
  }
  std::vector<std::string> inputs = whole.inputs;
  inputs.insert(inputs.end(), boundary.values.begin(), boundary.values.end());
  boundary.rest = graph::cut_graph(whole, inputs, whole.outputs);
  for (const std::string& name : inputs) {
    const std::optional<TensorSpec> codes = graph::codes_at_end(whole, name);
    if (codes) boundary.codes[name] = codes->quantization;
  }
  return boundary;
}

SourceReference::SourceReference(const compiler::SourceModel& source, FileBoundary boundary) {
  rest_.add(std::move(boundary.rest), {.optimize = false});
  if (boundary.values.empty()) return;
  const graph::ModelAsWritten model =
      graph::read_as_written(source.file, source.read_options, boundary.values);
  file_.emplace(model);
  ends_ = model.ends;
  has_float16_ = model.has_float16;
  codes_ = std::move(boundary.codes);
}

Values SourceReference::run(Values inputs) const {
  std::vector<Tensor> feeds;
  feeds.reserve(ends_.inputs.size());
  for (const std::string& name : ends_.inputs) {
    const Tensor& given = inputs.at(json::as_utf8(name));
    const ElementType type = ends_.types.at(name).type;
    const bool as_codes = !is_floating(type) && codes_.contains(name);
    feeds.push_back(as_codes ? quantize(given, type, codes_.at(name)) : converted(given, type));
  }
  std::vector<Tensor> results;
  if (file_) file_->run(feeds, results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!is_floating(results[i].type) && codes_.contains(ends_.outputs[i])) {
      results[i] = dequantize(results[i], codes_.at(ends_.outputs[i]));
    }
    const ElementType type = results[i].type;
    inputs[ends_.outputs[i]] = converted(
        std::move(results[i]), type == ElementType::float16 ? ElementType::float32 : type);
  }
  return rest_.run(std::move(inputs));
}

}  // namespace amble::verifier
