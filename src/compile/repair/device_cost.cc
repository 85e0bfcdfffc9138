#include "compile/repair/device_cost.h"

#include <algorithm>

#include "base/strings.h"

namespace amble::compiler {
namespace {

struct Workload {
  int device_nodes = 0;
  double device_elements = 0;
  int host_nodes = 0;
  double multiply_adds = 0;
  double wide_multiply_adds = 0;
};

Workload workload_of(const graph::Graph& graph, const Partition& partition, const Scales& wide) {
  const Flow flow(graph);
  Workload load;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const graph::Node& node = graph.nodes[index];
    load.multiply_adds += flow.multiply_adds(node);
    if (!partition.on_device(index)) {
      ++load.host_nodes;
      continue;
    }
    ++load.device_nodes;
    load.device_elements += static_cast<double>(flow.elements(node.outputs[0]));
    if (wide.contains(node.inputs[0])) load.wide_multiply_adds += flow.multiply_adds(node);
  }
  return load;
}

}  // namespace

std::string describe_cost(Designer& designer, const Design& design) {
  const graph::Graph& original = designer.source().graph;
  const Partition& plain = designer.partition_for(designer.plain());
  const Workload before = workload_of(original, designer.partition_for(design.techniques), {});
  const Workload after =
      workload_of(design.source.graph, design.partition, design.rounding.wide_scales);
  std::vector<std::string> costs;
  if (after.device_nodes > before.device_nodes) {
    costs.push_back(text("{} more elementwise nodes on the device, with {:.1f} M elements",
                         after.device_nodes - before.device_nodes,
                         (after.device_elements - before.device_elements) / 1e6));
  }
  if (after.host_nodes > before.host_nodes) {
    costs.push_back(
        text("{} more elementwise nodes on the host", after.host_nodes - before.host_nodes));
  }
  if (!design.rounding.wide_scales.empty()) {
    costs.push_back(text("16 bits for {} tensors and {:.0f}% of the multiply-adds",
                         design.rounding.wide_scales.size(),
                         100 * after.wide_multiply_adds / std::max(after.multiply_adds, 1.0)));
  }
  if (design.partition.device_share != plain.device_share ||
      design.partition.last_stage != plain.last_stage) {
    costs.push_back(text(
        "a device that has {:.1f}% of the multiply-adds in {} calls, in place of {:.1f}% in {}",
        100 * design.partition.device_share, design.partition.last_stage / 2,
        100 * plain.device_share, plain.last_stage / 2));
  }
  return costs.empty() ? "That costs nothing at run time" : "That costs " + join(costs, "; ");
}

}  // namespace amble::compiler
