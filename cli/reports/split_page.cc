#include <algorithm>
#include <cmath>
#include <numeric>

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
svg { width: 100%; font-size: 12px; fill: #566070; }
svg line { stroke: #e3e7ec; }
svg polyline { fill: none; stroke: #2e8555; stroke-width: 1.5; }
svg circle { fill: #2e8555; }
svg circle.leap { fill: #c0392b; }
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

// The error is plotted from 0.1% to 100% of the signal, on a logarithmic scale.
constexpr double plot_decibels = 60;
constexpr double plot_left = 50;
constexpr double plot_width = 900;
constexpr double plot_top = 10;
constexpr double plot_height = 240;
constexpr std::size_t leaps_listed = 5;

double error_percent(double signal_to_noise) {
  return 100 * std::pow(10, -signal_to_noise / 20);
}

// The tensors whose error exceeds that of all before them by most.
std::vector<std::size_t> greatest_leaps(const std::vector<TensorNoise>& noise) {
  std::vector<double> leaps;
  double highest = 0;
  for (const TensorNoise& tensor : noise) {
    const double error = error_percent(tensor.signal_to_noise);
    leaps.push_back(error - highest);
    highest = std::max(highest, error);
  }
  std::vector<std::size_t> order(noise.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t index) { return !(leaps[index] > 0); });
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return leaps[index]; });
  order.resize(std::min(order.size(), leaps_listed));
  std::ranges::sort(order);
  return order;
}

std::string error_plot(const std::vector<TensorNoise>& noise) {
  const std::string heading = "<h2>Error along the graph</h2>\n";
  if (noise.empty()) {
    return heading + "<p>Give <code>--calibrate PHOTOS</code> to measure the device's.</p>\n";
  }
  const auto height_of = [](double decibels) {
    return plot_top + plot_height * std::clamp(decibels / plot_decibels, 0.0, 1.0);
  };
  std::string grid;
  for (const double decibels : {0, 20, 40, 60}) {
    grid += text("<line x1='{0}' x2='{1}' y1='{2}' y2='{2}'/><text y='{2}' dy='4'>{3:g}%</text>\n",
                 plot_left, plot_left + plot_width, height_of(decibels), error_percent(decibels));
  }
  const std::vector<std::size_t> leaps = greatest_leaps(noise);
  std::string line;
  std::string dots;
  std::string rows;
  for (std::size_t i = 0; i < noise.size(); ++i) {
    const double x =
        plot_left + plot_width * (static_cast<double>(i) + 0.5) / static_cast<double>(noise.size());
    const double y = height_of(noise[i].signal_to_noise);
    const double error = error_percent(noise[i].signal_to_noise);
    const bool leap = std::ranges::binary_search(leaps, i);
    line += text("{:.1f},{:.1f} ", x, y);
    dots += text("<circle cx='{:.1f}' cy='{:.1f}' r='{}'{}><title>{}: {:.1f}%</title></circle>\n",
                 x, y, leap ? 5 : 3, leap ? " class='leap'" : "", escaped(noise[i].name), error);
    if (leap) rows += text("<tr><td class='name'>{}<td>{:.1f}%\n", escaped(noise[i].name), error);
  }
  return text(
      "{}<p>The RMS error of the device's tensors against the float model, from the first to the "
      "last. Each has the error of those before it, so the causes are where it leaps.</p>\n"
      "<svg viewBox='0 0 {} {}' role='img' aria-label='Error along the graph'>\n"
      "{}<polyline points='{}'/>\n{}</svg>\n<table><tr><th>Where it leaps "
      "most<th>Error\n{}</table>\n",
      heading, plot_left + plot_width + plot_top, plot_height + 2 * plot_top, grid, line, dots,
      rows);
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
      100 * report.multiply_add_share, diagram(report) + error_plot(report.noise), tables(report));
}

}  // namespace amble::cli
