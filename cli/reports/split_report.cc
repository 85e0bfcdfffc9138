#include "cli/reports/split_report.h"

#include <algorithm>
#include <span>

#include "base/shape.h"
#include "base/strings.h"
#include "json/json.h"

namespace amble::cli {

using compiler::SplitReport;
using json::Json;

namespace {

// Nodes that follow each other for one reason, as a whole tail does, are counted after the first
// few.
void add_host_nodes(const SplitReport::Stage& stage, std::vector<std::string>& lines) {
  constexpr std::ptrdiff_t most_named = 3;
  const auto end = stage.host_nodes.end();
  for (auto first = stage.host_nodes.begin(); first != end;) {
    const auto last =
        std::find_if(first, end, [&](const auto& node) { return node.reason != first->reason; });
    const std::ptrdiff_t count = last - first;
    const std::ptrdiff_t named = count > most_named + 1 ? most_named : count;
    for (const SplitReport::HostNode& node : std::span(first, named)) {
      lines.push_back(text("  {} '{}': {}", node.op, node.name, node.reason));
    }
    if (named < count) {
      lines.push_back(text("  and {} more for the same reason, which --json lists", count - named));
    }
    first = last;
  }
}

}  // namespace

std::string split_text(const SplitReport& report) {
  std::vector<std::string> lines = {
      text("{} on {}: {:.1f}% of the nodes and {:.1f}% of the multiply-adds run on the device",
           report.model, report.target, 100 * report.node_share, 100 * report.multiply_add_share)};
  for (const SplitReport::Stage& stage : report.stages) {
    lines.push_back(text("{} ({}): {} nodes, {:.1f} M multiply-adds", stage.name,
                         stage.on_device ? "device" : "host", stage.nodes,
                         stage.multiply_adds / 1e6));
    add_host_nodes(stage, lines);
    for (const SplitReport::Transfer& transfer : report.transfers) {
      if (transfer.stage != stage.name) continue;
      lines.push_back(text("  {:<4}'{}' {}, {} bytes", transfer.to_device ? "in" : "out",
                           transfer.tensor, shape_text(transfer.shape), transfer.bytes));
    }
  }
  if (!report.measured.empty()) {
    lines.push_back(text("this target's profile was measured on {}", report.measured));
  } else if (!report.unconfirmed.empty()) {
    lines.emplace_back("this target's profile is taken from documents, and was not measured");
  }
  if (!report.unconfirmed.empty()) lines.emplace_back("unconfirmed in this target's profile:");
  for (const std::string& fact : report.unconfirmed) lines.push_back("  " + fact);
  return join(lines, "\n");
}

std::string split_json(const SplitReport& report) {
  Json stages = Json::array();
  Json host_nodes = Json::array();
  for (const SplitReport::Stage& stage : report.stages) {
    stages.push(Json::object({{"name", stage.name},
                              {"kind", stage.on_device ? "device" : "graph"},
                              {"nodes", stage.nodes},
                              {"multiply_adds", stage.multiply_adds}}));
    for (const SplitReport::HostNode& node : stage.host_nodes) {
      host_nodes.push(Json::object(
          {{"name", node.name}, {"op", node.op}, {"stage", stage.name}, {"reason", node.reason}}));
    }
  }
  Json transfers = Json::array();
  for (const SplitReport::Transfer& transfer : report.transfers) {
    transfers.push(Json::object({{"tensor", transfer.tensor},
                                 {"shape", transfer.shape},
                                 {"stage", transfer.stage},
                                 {"to", transfer.to_device ? "device" : "host"},
                                 {"bytes", transfer.bytes}}));
  }
  Json noise = Json::array();
  for (const TensorNoise& tensor : report.noise) {
    noise.push(
        Json::object({{"name", tensor.name}, {"signal_to_noise_db", tensor.signal_to_noise}}));
  }
  return Json::object({{"model", report.model},
                       {"target", report.target},
                       {"device_node_share", report.node_share},
                       {"device_multiply_add_share", report.multiply_add_share},
                       {"stages", stages},
                       {"host_nodes", host_nodes},
                       {"transfers", transfers},
                       {"noise", noise},
                       {"measured", report.measured.empty() ? Json() : Json(report.measured)},
                       {"unconfirmed", report.unconfirmed}})
      .dump();
}

}  // namespace amble::cli
