#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compile/compiler.h"
#include "compile/device_gates.h"
#include "compile/witness/make_witness.h"
#include "fuse/fuse.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"

namespace amble::compiler {
namespace {

using plan::Plan;
using plan::StageKind;

class PlanBuilder {
 public:
  PlanBuilder(Plan& plan, const std::vector<Part>& parts)
      : plan_(plan), names_(parts.back().graph) {
    // A device's outputs are stored as it writes them, and the rest as a device first reads them.
    for (const Part& part : parts) {
      names_.add(part.graph);
      for (const TensorSpec& spec : part.inputs) native_.emplace(spec.name, spec);
      for (const TensorSpec& spec : part.outputs) native_.emplace(spec.name, spec);
    }
  }

  void declare(const std::string& name, const std::map<std::string, graph::ValueType>& types) {
    if (native_.contains(name)) return plan_.tensors.push_back(native_.at(name));
    if (!types.contains(name)) {
      fail(ErrorCode::unsupported,
           "the type and rank of '{}' are not known; save the model with its shapes inferred",
           name);
    }
    plan_.tensors.push_back({name, types.at(name).type, types.at(name).shape});
  }

  void add(const Part& part) {
    plan::Stage stage{.name = part.name,
                      .kind = part.on_device ? StageKind::device : StageKind::graph,
                      .inputs = part.graph.inputs,
                      .outputs = part.graph.outputs,
                      .file = part.name + ".onnx",
                      .format = part.on_device ? "onnx" : ""};
    for (std::size_t i = 0; i < part.inputs.size(); ++i) stage.inputs[i] = laid_out(part.inputs[i]);
    for (const std::string& name : stage.outputs) declare(name, part.graph.types);
    plan_.files[stage.file] = graph::serialize_graph(part.graph);
    plan_.stages.push_back(std::move(stage));
  }

 private:
  // A target may read a layout other than the one that it writes.
  std::string laid_out(TensorSpec wanted) {
    const TensorSpec& stored = native_.at(wanted.name);
    if (stored == wanted) return wanted.name;
    wanted.name = names_.fresh(wanted.name + "_input");
    plan_.tensors.push_back(wanted);
    plan_.stages.push_back(
        {.name = text("layout_{}", plan_.stages.size()),
         .kind = StageKind::transform,
         .inputs = {stored.name},
         .outputs = {wanted.name},
         .copies = {{.from = {.view = stored}, .to = {.view = wanted}, .box = wanted.shape}}});
    return wanted.name;
  }

  Plan& plan_;
  graph::NameSet names_;
  std::map<std::string, TensorSpec> native_;
};

}  // namespace

Plan make_plan(const Compiled& compiled) {
  std::vector<Part> parts = compiled.parts;
  for (const std::string& name : compiled.inputs) {
    if (std::ranges::count(parts.back().graph.outputs, name) == 0) continue;
    fail(ErrorCode::unsupported, "input '{}' is also an output; take it out of the outputs", name);
  }
  separate_passing_outputs(parts);
  const graph::Graph& tail = parts.back().graph;
  Plan plan{.name = compiled.name,
            .target = compiled.target,
            .inputs = compiled.inputs,
            .outputs = tail.outputs,
            .files = compiled.recipe,
            .preprocessing = compiled.preprocessing,
            .task = compiled.task,
            .row_program = fuse::stored_row_program(tail, *compiled.task).value_or(""),
            .gate_hints = with_own_gates(compiled.gate_hints, parts)};
  PlanBuilder builder(plan, parts);
  for (const std::string& name : compiled.inputs) builder.declare(name, compiled.types);
  for (const Part& part : parts) builder.add(part);
  add_witness(plan);
  return plan;
}

}  // namespace amble::compiler
