#include "cli/reports/evaluation_report.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace amble::cli {
namespace {

using json::Json;
using TableRow = std::vector<std::string>;

struct Figure {
  std::string_view key;
  std::string_view title;
  bool by_class = false;  // Whether the table of classes has a column for it.
};

constexpr auto report_figures = std::to_array<Figure>({{"map", "box mAP", true},
                                                       {"map50", "  at IoU 0.5"},
                                                       {"map75", "  at IoU 0.75"},
                                                       {"map_small", "  small objects"},
                                                       {"map_medium", "  medium objects"},
                                                       {"map_large", "  large objects"},
                                                       {"mask_map", "mask mAP", true},
                                                       {"mask_map50", "  at IoU 0.5"},
                                                       {"keypoint_map", "keypoint mAP", true},
                                                       {"keypoint_map50", "  at OKS 0.5"},
                                                       {"top1", "top-1", true},
                                                       {"top5", "top-5"},
                                                       {"iou", "IoU", true},
                                                       {"mean_iou", "mean IoU"}});

// The first column is set to the left, and the others to the right.
std::string aligned_table(const std::vector<TableRow>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const TableRow& row : rows) {
    std::string line = text("{:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) line += text("  {:>{}}", row[i], widths[i]);
    lines.push_back(printable(line));
  }
  return join(lines, "\n");
}

// One cell, or three with another model's figure and the difference.
void add_figure_cells(TableRow& row, std::string_view key, const Json& own, const Json* other) {
  const auto cell = [](const Json* value) {
    return value != nullptr ? text("{:.1f}", 100 * value->number()) : "-";
  };
  const Json* first = own.find(key);
  row.push_back(cell(first));
  if (other == nullptr) return;
  const Json* second = other->find(key);
  const bool both = first != nullptr && second != nullptr;
  row.push_back(cell(second));
  row.push_back(both ? text("{:+.1f}", 100 * (first->number() - second->number())) : "-");
}

// With two models, the classes on which the first loses most come last, next to the totals.
std::vector<std::size_t> class_order(const Json& report, std::string_view key) {
  const std::vector<Json>& classes = report["classes"].items();
  std::vector<std::size_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  if (const Json* other = report.find("against")) {
    std::ranges::stable_sort(order, {}, [&](std::size_t place) {
      return (*other)["classes"].items()[place][key].number() - classes[place][key].number();
    });
  }
  return order;
}

std::string class_table(const Json& report) {
  const std::vector<Json>& classes = report["classes"].items();
  const Json* other = report.find("against");
  std::vector<TableRow> rows = {{"class", "objects"}};
  std::vector<std::string_view> keys;
  for (const Figure& figure : report_figures) {
    const auto has_it = [&](const Json& entry) { return entry.find(figure.key) != nullptr; };
    if (!figure.by_class || std::ranges::none_of(classes, has_it)) continue;
    keys.push_back(figure.key);
    rows[0].emplace_back(figure.title);
    if (other != nullptr) rows[0].insert(rows[0].end(), {"against", "difference"});
  }
  for (const std::size_t place : class_order(report, keys.at(0))) {
    const Json& entry = classes[place];
    const Json* twin = other != nullptr ? &(*other)["classes"].items()[place] : nullptr;
    TableRow row = {entry["name"].string(), std::to_string(entry["objects"].integer())};
    for (const std::string_view key : keys) add_figure_cells(row, key, entry, twin);
    rows.push_back(std::move(row));
  }
  return aligned_table(rows);
}

std::string totals_table(const Json& report) {
  const Json* other = report.find("against");
  const std::int64_t photos = report["photos"].integer();
  std::vector<TableRow> rows = {
      {text("on {} photo{}", photos, photos == 1 ? "" : "s"), report["model"].string()}};
  if (other != nullptr) rows[0].insert(rows[0].end(), {(*other)["model"].string(), "difference"});
  for (const Figure& figure : report_figures) {
    if (report.find(figure.key) == nullptr) continue;
    rows.push_back({std::string(figure.title)});
    add_figure_cells(rows.back(), figure.key, report, other);
  }
  return aligned_table(rows);
}

}  // namespace

std::string evaluation_text(const Json& report) {
  std::vector<std::string> parts = {class_table(report)};
  std::string worst;
  for (const Json& entry : report["worst"].items()) {
    worst += "\n  " + printable(text("{}: {}", entry["photo"].string(), entry["fault"].string()));
  }
  if (!worst.empty()) parts.push_back("worst photos:" + worst);
  parts.push_back(totals_table(report));
  return join(parts, "\n\n");
}

}  // namespace amble::cli
