#include "formats/head_json.h"

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/limits.h"

namespace amble::formats {
namespace {

using json::Json;

constexpr std::array<std::string_view, 5> encoding_names = {"offsets", "anchors", "priors",
                                                            "distances", "distributions"};
constexpr std::array<std::string_view, 2> rows_names = {"by_cell", "by_anchor"};
constexpr std::array<const char*, 10> formula_keys = {
    "centre",     "size",      "sides",           "bins",  "scores",
    "objectness", "keypoints", "keypoint_scores", "masks", "angle"};

std::vector<int> positive_integers(const Json& json) {
  if (!json.is_array()) return {static_cast<int>(json.integer(1, limits::image_side))};
  const std::vector<std::int64_t> values = json.integers(1, limits::image_side);
  return {values.begin(), values.end()};
}

}  // namespace

Head head_from_json(const Json& json) {
  json.allow_keys({"encoding", "strides", "boxes_per_cell", "anchors", "columns", "outputs", "rows",
                   "channels_last", "y_first", "centre", "size", "sides", "bins", "scores",
                   "objectness", "keypoints", "keypoint_scores", "masks", "angle"});
  Head head;
  head.encoding = json["encoding"].choice<HeadEncoding>(encoding_names);
  head.strides = positive_integers(json["strides"]);
  const Json& columns = json["columns"];
  head.columns = columns.is_string() ? std::vector{columns.string()} : columns.strings();
  if (const Json* boxes = json.find("boxes_per_cell")) {
    head.boxes_per_cell = positive_integers(*boxes);
  }
  if (const Json* anchors = json.find("anchors")) {
    const std::vector<double> sides = anchors->numbers();
    head.anchors.assign(sides.begin(), sides.end());
  }
  if (const Json* outputs = json.find("outputs")) {
    for (const Json& names : outputs->items(head.columns.size())) {
      head.outputs.push_back(names.strings());
    }
  }
  if (const Json* rows = json.find("rows")) head.rows = rows->choice<HeadRows>(rows_names);
  if (const Json* last = json.find("channels_last")) head.channels_last = last->boolean();
  if (const Json* y_first = json.find("y_first")) head.y_first = y_first->boolean();
  for (const char* key : formula_keys) {
    if (const Json* formula = json.find(key)) head.formulas[key] = formula->string();
  }
  return head;
}

Json head_to_json(const Head& head) {
  Json json = Json::object({{"encoding", encoding_names.at(static_cast<int>(head.encoding))},
                            {"strides", head.strides}});
  if (!head.boxes_per_cell.empty()) json.set("boxes_per_cell", head.boxes_per_cell);
  if (!head.anchors.empty()) json.set("anchors", head.anchors);
  json.set("columns", head.columns);
  if (!head.outputs.empty()) json.set("outputs", head.outputs);
  if (head.rows) json.set("rows", rows_names.at(static_cast<int>(*head.rows)));
  if (head.channels_last) json.set("channels_last", *head.channels_last);
  if (head.y_first) json.set("y_first", true);
  for (const auto& [key, formula] : head.formulas) json.set(key, formula);
  return json;
}

}  // namespace amble::formats
