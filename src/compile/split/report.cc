#include "compile/split/report.h"

#include <algorithm>

#include "base/error.h"
#include "compile/check/sample_split.h"
#include "compile/check/tensor_noise.h"
#include "compile/compiler.h"

namespace amble::compiler {
namespace {

void add_transfers(SplitReport& report, const Part& part, const Target& target) {
  const Flow flow(part.graph);
  for (const bool inward : {true, false}) {
    for (const std::string& name : inward ? part.graph.inputs : part.graph.outputs) {
      const Shape& shape = part.graph.types.at(name).shape;
      const Layout layout = native_layout(inward ? target.input_layouts : target.output_layouts,
                                          target.quantization.type, flow, name);
      report.transfers.push_back({name, shape, part.name, inward, layout.bytes});
    }
  }
}

}  // namespace

SplitReport report_split(const std::filesystem::path& model, const CompileOptions& options) {
  const Target target = load_target(options.target);
  const bool calibrates = options.calibration.count > 0;
  SourceModel source =
      read_source(model, options, calibrates ? infer::Need::task : infer::Need::graph);
  CompileOptions lenient = options;
  lenient.tolerance = 1;
  const Compiled compiled =
      calibrates
          ? compile_parts(source, target, lenient, false)
          : in_parts(source, target, partition_without_calibration(source, target, options.cut));
  const Partition& partition = compiled.partition;
  const Flow flow(source.graph);
  SplitReport report{.model = model.filename().string(),
                     .target = target.name,
                     .measured = target.measured,
                     .unconfirmed = target.unconfirmed,
                     .multiply_add_share = partition.device_share};
  double device_nodes = 0;
  for (const Part& part : split(flow, partition)) {
    if (part.graph.nodes.empty()) continue;
    SplitReport::Stage stage{part.name, part.on_device, static_cast<int>(part.graph.nodes.size())};
    for (const graph::Node& node : part.graph.nodes) {
      stage.multiply_adds += flow.multiply_adds(node);
      ++stage.ops[node.op];
      if (part.on_device) continue;
      const std::string& output = *std::ranges::max_element(node.outputs);
      stage.host_nodes.push_back({node.name.empty() ? output : node.name, node.op,
                                  partition.reasons[flow.writer(output)]});
    }
    if (part.on_device) {
      device_nodes += stage.nodes;
      add_transfers(report, part, target);
    }
    report.stages.push_back(std::move(stage));
  }
  report.node_share = device_nodes / std::max(static_cast<double>(source.graph.nodes.size()), 1.0);
  if (calibrates) {
    report.noise =
        noise_along_graph(source, compiled.parts, split_samples(options.calibration).check);
  }
  return report;
}

}  // namespace amble::compiler
