#include <algorithm>

#include "base/shape.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/reports/split_report.h"
#include "json/json.h"

namespace amble::cli {
namespace {

using compiler::SplitReport;

constexpr std::string_view style = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
.row { display: flex; }
.lane { width: 50%; box-sizing: border-box; padding: 0 .6rem; }
.lane:first-child { border-right: 2px dashed #c3cad4; }
.title { text-align: center; font-weight: 600; color: #566070; padding-bottom: .5rem; }
.stage { border-radius: 8px; padding: .6rem .9rem; border: 1px solid; }
.device { background: #e6f4ec; border-color: #2e8555; }
.host { background: #fdf1df; border-color: #b9770e; }
.bar { height: 6px; background: #0002; border-radius: 3px; margin: .35rem 0; }
.bar div { height: 100%; background: #1c2430; border-radius: 3px; }
.move { text-align: center; margin: .5rem 0; color: #566070; }
small { color: #566070; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid #e3e7ec; }
td.name { font-family: ui-monospace, monospace; font-size: 13px; overflow-wrap: anywhere; }
)";

std::string escaped(const std::string& raw) {
  std::string html;
  for (const char c : printable(json::as_utf8(raw))) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    html += special ? text("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return html;
}

std::string arrow(const SplitReport& report, const std::string& stage, bool to_device) {
  int count = 0;
  double bytes = 0;
  for (const SplitReport::Transfer& transfer : report.transfers) {
    if (transfer.stage != stage || transfer.to_device != to_device) continue;
    ++count;
    bytes += static_cast<double>(transfer.bytes);
  }
  return text("<div class='move'>{} {} tensor{}, {:.1f} kB</div>\n",
              to_device ? "&#8600;" : "&#8601;", count, count == 1 ? "" : "s", bytes / 1000);
}

std::string stage_box(const SplitReport::Stage& stage, double all_multiply_adds) {
  std::vector<std::string> ops;
  ops.reserve(stage.ops.size());
  for (const auto& [op, count] : stage.ops) {
    ops.push_back(text("{}&nbsp;&times;{}", escaped(op), count));
  }
  return text(
      "<div class='stage {}'><b>{}</b>: {} nodes, {:.1f} M multiply-adds"
      "<div class='bar'><div style='width: {:.1f}%'></div></div><small>{}</small></div>",
      stage.on_device ? "device" : "host", escaped(stage.name), stage.nodes,
      stage.multiply_adds / 1e6, 100 * stage.multiply_adds / std::max(all_multiply_adds, 1.0),
      join(ops));
}

std::string diagram(const SplitReport& report) {
  double total = 0;
  for (const SplitReport::Stage& stage : report.stages) total += stage.multiply_adds;
  std::string html =
      "<div class='row'><div class='lane title'>Host</div><div class='lane "
      "title'>Device</div></div>\n";
  for (const SplitReport::Stage& stage : report.stages) {
    const std::string box = stage_box(stage, total);
    if (stage.on_device) html += arrow(report, stage.name, true);
    html += text("<div class='row'><div class='lane'>{}</div><div class='lane'>{}</div></div>\n",
                 stage.on_device ? "" : box, stage.on_device ? box : "");
    if (stage.on_device) html += arrow(report, stage.name, false);
  }
  return html;
}

std::string tables(const SplitReport& report) {
  std::string html =
      "<h2>Transfers</h2>\n<table><tr><th>Tensor<th>Shape<th>Direction<th>Bytes, padded\n";
  for (const SplitReport::Transfer& transfer : report.transfers) {
    html += text("<tr><td class='name'>{}<td>{}<td>{} {}<td>{}\n", escaped(transfer.tensor),
                 shape_text(transfer.shape), transfer.to_device ? "into" : "out of",
                 escaped(transfer.stage), transfer.bytes);
  }
  html +=
      "</table>\n<h2>Nodes on the host</h2>\n<table><tr><th>Stage<th>Node<th>Operator<th>Reason\n";
  for (const SplitReport::Stage& stage : report.stages) {
    for (const SplitReport::HostNode& node : stage.host_nodes) {
      html += text("<tr><td>{}<td class='name'>{}<td>{}<td>{}\n", escaped(stage.name),
                   escaped(node.name), escaped(node.op), escaped(node.reason));
    }
  }
  html += "</table>\n";
  if (report.unconfirmed.empty()) return html;
  html += "<h2>Unconfirmed in this target's profile</h2>\n<ul>\n";
  for (const std::string& fact : report.unconfirmed) html += text("<li>{}\n", escaped(fact));
  return html + "</ul>\n";
}

}  // namespace

std::string split_page(const SplitReport& report) {
  return text(
      "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
      "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
      "<title>{0} on {1}</title>\n<style>{2}</style>\n<h1>{0} on {1}</h1>\n"
      "<p>{3:.1f}% of the nodes and <b>{4:.1f}% of the multiply-adds</b> run on the device. "
      "A stage's bar is its share of the multiply-adds.</p>\n{5}{6}</html>\n",
      escaped(report.model), escaped(report.target), style, 100 * report.node_share,
      100 * report.multiply_add_share, diagram(report), tables(report));
}

}  // namespace amble::cli
