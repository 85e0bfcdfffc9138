// Makes a HybridModel of the parts that the compiler splits a model into.
#include "amble/hybrid.h"
#include "base/error.h"
#include "compat/hybrid/composition.h"
#include "compile/compiler.h"
#include "formats/amble/package_format.h"
#include "graph/onnx_io.h"

namespace amble {
namespace {

using graph::Graph;

namespace fs = std::filesystem;

hybrid::Composition composition_of(const compiler::Compiled& compiled) {
  const Graph& tail = compiled.parts.back().graph;
  hybrid::Composition composition{.name = compiled.name,
                                  .whole = {.inputs = compiled.inputs,
                                            .outputs = tail.outputs,
                                            .types = compiled.types,
                                            .metadata = tail.metadata}};
  for (const compiler::Part& part : compiled.parts) {
    if (part.on_device) {
      composition.append({part.graph, compiled.target, MapMode::all_processors});
    } else if (!part.graph.nodes.empty() || !part.graph.constants.empty()) {
      composition.append({part.graph});
    }
  }
  return composition;
}

}  // namespace

HybridModel HybridModel::partition(const fs::path& model, const CompileOptions& options) {
  HybridModel result;
  result.impl_ =
      std::make_shared<Impl>(composition_of(compiler::compile_parts(model, options, false)));
  return result;
}

HybridModel HybridModel::from_package(const fs::path& package) {
  const plan::Plan plan = formats::read_package(package);
  compiler::Compiled compiled{.name = plan.name, .target = plan.target, .inputs = plan.inputs};
  for (const plan::Stage& stage : plan.stages) {
    const bool on_device = stage.kind == plan::StageKind::device;
    if (stage.kind == plan::StageKind::transform) continue;
    if (stage.file.empty() || (on_device && stage.format != "onnx") || plan.tail() == nullptr) {
      fail(ErrorCode::unsupported,
           "stage '{}' of '{}' has no ONNX graph; use a package from `amble compile`", stage.name,
           package.string());
    }
    const Graph graph = graph::parse_graph(plan.files.at(stage.file), stage.file);
    for (const std::string& name : graph.inputs) compiled.types[name] = graph.types.at(name);
    compiled.parts.push_back({stage.name, on_device, graph});
  }
  if (compiled.parts.empty()) fail(ErrorCode::unsupported, "'{}' holds no graph", package.string());
  std::erase_if(compiled.inputs,
                [&](const std::string& name) { return !compiled.types.contains(name); });
  HybridModel result;
  result.impl_ = std::make_shared<Impl>(composition_of(compiled));
  return result;
}

}  // namespace amble
