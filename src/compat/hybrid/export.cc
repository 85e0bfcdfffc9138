// Writes a DeviceModel or a HybridModel as one ONNX model, with a custom node for each program.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "amble/hybrid.h"
#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"
#include "compat/hybrid/composition.h"
#include "compile/quantize/device_graph.h"
#include "graph/edit.h"
#include "graph/normalise.h"
#include "graph/onnx_io.h"
#include "graph/onnx_rules.h"

namespace amble {
namespace {

using graph::Graph;
using hybrid::Member;

namespace fs = std::filesystem;

void require_one_target(const std::vector<Member>& members) {
  std::set<std::string> targets;
  for (const Member& member : members) {
    if (member.target) targets.insert(*member.target);
  }
  if (targets.size() <= 1) return;
  fail(ErrorCode::invalid_argument, "the device models are for {}; map them to one target",
       join({targets.begin(), targets.end()}));
}

std::int64_t newest_opset(const std::vector<Member>& members) {
  std::int64_t opset = graph::oldest_opset;
  for (const Member& member : members) opset = std::max(opset, member.graph.opsets.at(""));
  return opset;
}

// The graph at a later opset, with the types that it stated for its outputs.
Graph at_opset(const Graph& graph, std::int64_t opset) {
  Graph converted = graph::normalised(graph, opset);
  for (const std::string& output : graph.outputs) {
    if (graph.types.contains(output)) converted.types[output] = graph.types.at(output);
  }
  return converted;
}

// Joins the members' graphs into one. A value may get another name than it has in the hybrid model,
// because a graph for any batch, or at a later opset, has values of its own that can clash with it.
class JoinedGraph {
 public:
  explicit JoinedGraph(Graph start) : graph_(std::move(start)) {}

  /// `part` stands for `member`, and has its inputs and outputs in the same order.
  void append(const Graph& member, Graph part) {
    const std::vector<std::string> feeds = renamed(member.inputs);
    // The members were checked against each other at a fixed batch, when they were added.
    for (std::size_t i = 0; i < feeds.size(); ++i) {
      const graph::ValueType own = part.types.at(part.inputs[i]);
      part.types[part.inputs[i]] = graph_.types.try_emplace(feeds[i], own).first->second;
    }
    part = graph::connected(graph_, feeds, std::move(part));
    for (std::size_t i = 0; i < part.outputs.size(); ++i) {
      names_[member.outputs[i]] = part.outputs[i];
    }
    graph::append_graph(graph_, part);
  }

  Graph finish(const std::vector<std::string>& outputs) && {
    graph_.outputs = renamed(outputs);
    return std::move(graph_);
  }

 private:
  std::vector<std::string> renamed(std::vector<std::string> values) const {
    for (std::string& value : values) {
      if (const auto found = names_.find(value); found != names_.end()) value = found->second;
    }
    return values;
  }

  Graph graph_;
  std::map<std::string, std::string> names_;
};

// The bytes of an ONNX model, and of the programs that it names.
struct Export {
  std::string model;
  std::map<fs::path, std::string> programs;
};

Export export_model(const hybrid::Composition& model, const fs::path& folder,
                    const std::string& prefix) {
  if (model.members.empty()) {
    fail(ErrorCode::invalid_argument, "'{}' is empty; add a model first", model.name);
  }
  require_one_target(model.members);
  const std::int64_t opset = newest_opset(model.members);
  const bool any_batch = model.takes_any_batch();
  const Graph& whole = model.whole;
  Graph start{.inputs = whole.inputs, .opsets = {{"", opset}}, .metadata = whole.metadata};
  const Graph& typed = any_batch ? *model.members[0].any_batch : whole;
  for (const std::string& input : whole.inputs) start.types[input] = typed.types.at(input);

  JoinedGraph joined(std::move(start));
  std::map<fs::path, std::string> programs;
  for (std::size_t index = 0; index < model.members.size(); ++index) {
    const Member& member = model.members[index];
    Graph part = at_opset(any_batch ? *member.any_batch : member.graph, opset);
    if (member.target) {
      const fs::path path =
          fs::absolute(folder / text("{}_{}.bin", prefix, index)).lexically_normal();
      compiler::ExportedDevice exported =
          compiler::export_device(part, text("{}_{}", model.name, index), path.string());
      programs[path] = std::move(exported.program);
      part = std::move(exported.caller);
    }
    joined.append(member.graph, std::move(part));
  }
  const Graph graph = std::move(joined).finish(whole.outputs);
  graph::check_graph(graph);
  return {graph::serialize_graph(graph), std::move(programs)};
}

}  // namespace

std::string DeviceModel::generate_inference_model(const fs::path& program_path) const {
  if (program_path.extension() != ".bin") {
    fail(ErrorCode::invalid_argument, "the program's path '{}' must end in .bin",
         program_path.string());
  }
  const compiler::ExportedDevice exported = compiler::export_device(
      impl_->any_batch.value_or(impl_->graph), "device", fs::absolute(program_path).string());
  graph::check_graph(exported.caller);
  write_file(program_path, exported.program);
  return graph::serialize_graph(exported.caller);
}

std::string HybridModel::generate_inference_model(const fs::path& folder,
                                                  const std::string& prefix) const {
  Export exported = export_model(*impl_, folder, prefix);
  write_files(exported.programs);
  return std::move(exported.model);
}

void HybridModel::save(const fs::path& path) const {
  Export exported = export_model(*impl_, path.parent_path(), path.stem().string() + "_program");
  std::map<fs::path, std::string> files = std::move(exported.programs);
  files[path] = std::move(exported.model);
  write_files(files);
}

}  // namespace amble
