#include "plan/spec_json.h"

#include "base/element.h"
#include "base/limits.h"
#include "base/placement.h"
#include "base/tensor_spec.h"
#include "plan/names.h"
#include "plan/plan.h"

namespace amble::plan {
namespace {

using json::Json;

Json region_to_json(const Region& region) {
  Json axes = Json::array();
  for (const RegionAxis& a : region.axes) {
    axes.push(Json::array({a.begin, a.extent, a.stride, a.block, a.block_stride, a.phase}));
  }
  return Json::object(
      {{"offset", region.offset}, {"plane_stride", region.plane_stride}, {"axes", axes}});
}

Region region_from_json(const Json& json) {
  Region region{.offset = json["offset"].integer(0),
                .plane_stride = json["plane_stride"].integer(1)};
  for (const Json& axis : json["axes"].items()) {
    axis.items(6);
    const Shape n = axis.integers(0);
    region.axes.push_back({n[0], n[1], n[2], n[3], n[4], n[5]});
  }
  return region;
}

// A float is written as the double that it equals, which reads back with no second rounding.
Json exactly(std::span<const float> values) {
  return std::vector<double>(values.begin(), values.end());
}

std::array<float, 3> triple(const Json& json) {
  std::array<float, 3> result{};
  for (int i = 0; i < 3; ++i) result[i] = static_cast<float>(json.items(3)[i].number());
  return result;
}

// One number, or a list with one for each index of an axis.
std::vector<Json> one_or_many(const Json& json) {
  return json.is_array() ? json.items() : std::vector<Json>{json};
}

TensorSpec spec_from_description(const Json& json) {
  json.allow_keys({"name", "type", "shape", "scale", "zero_point", "axis", "order", "block",
                   "padding", "plane_alignment", "strides", "bytes"});
  TensorDescription tensor{.type = json["type"].choice<ElementType>(type_names),
                           .shape = json["shape"].integers(1)};
  Quantization& q = tensor.quantization;
  if (const Json* name = json.find("name")) tensor.name = name->string();
  if (const Json* scales = json.find("scale")) {
    for (const Json& s : one_or_many(*scales)) q.scales.push_back(static_cast<float>(s.number()));
  }
  if (const Json* zeros = json.find("zero_point")) {
    for (const Json& zero : one_or_many(*zeros)) q.zero_points.push_back(zero.integer());
  }
  if (const Json* axis = json.find("axis")) q.axis = axis->integer(0);
  if (const Json* order = json.find("order")) tensor.order = order->string();
  if (const Json* block = json.find("block")) tensor.block = block->integer(1);
  if (const Json* padding = json.find("padding")) {
    for (const Json& axis : padding->items(tensor.shape.size())) {
      tensor.padding.push_back({axis.items(2)[0].integer(0), axis.items(2)[1].integer(0)});
    }
  }
  if (const Json* pixels = json.find("plane_alignment")) {
    tensor.plane_alignment = pixels->integer(1);
  }
  if (const Json* strides = json.find("strides")) tensor.strides = strides->integers(1);
  if (const Json* bytes = json.find("bytes")) tensor.bytes = bytes->integer(1);
  return make_spec(tensor);
}

}  // namespace

Json spec_to_json(const TensorSpec& spec) {
  Json json =
      Json::object({{"name", spec.name}, {"type", type_name(spec.type)}, {"shape", spec.shape}});
  if (const Quantization& q = spec.quantization; q != Quantization{}) {
    json.set("quantization", Json::object({{"scales", exactly(q.scales)},
                                           {"zero_points", q.zero_points},
                                           {"axis", q.axis}}));
  }
  if (spec.layout != Layout{}) {
    Json regions = Json::array();
    for (const Region& region : spec.layout.regions) regions.push(region_to_json(region));
    json.set("layout", Json::object({{"bytes", spec.layout.bytes}, {"regions", regions}}));
  }
  if (!spec.buffer.empty()) json.set("buffer", spec.buffer);
  return json;
}

TensorSpec spec_from_json(const Json& json) {
  TensorSpec spec{.name = json["name"].string(),
                  .type = json["type"].choice<ElementType>(type_names),
                  .shape = json["shape"].integers(-1)};
  if (const Json* q = json.find("quantization")) {
    const std::vector<double> scales = (*q)["scales"].numbers();
    const Shape zero_points = (*q)["zero_points"].integers();
    spec.quantization = {.scales = {scales.begin(), scales.end()},
                         .zero_points = {zero_points.begin(), zero_points.end()},
                         .axis = static_cast<int>((*q)["axis"].integer())};
  }
  if (const Json* layout = json.find("layout")) {
    spec.layout.bytes = (*layout)["bytes"].integer(0);
    for (const Json& region : (*layout)["regions"].items()) {
      spec.layout.regions.push_back(region_from_json(region));
    }
  }
  if (const Json* buffer = json.find("buffer")) spec.buffer = buffer->string();
  return spec;
}

std::vector<TensorSpec> read_tensor_descriptions(const std::filesystem::path& path) {
  const Json list = Json::read(path);
  if (list.items().empty()) list.reject("is empty, but must list the tensors");
  if (list.items().size() > max_tensors) {
    fail(ErrorCode::limit, "'{}' has more than the limit of {} tensors", path.string(),
         max_tensors);
  }
  std::vector<TensorSpec> specs;
  for (const Json& tensor : list.items()) specs.push_back(spec_from_description(tensor));
  return specs;
}

Json preprocessing_to_json(const Preprocessing& settings) {
  Json channels = Json::array();
  for (const ChannelSource& c : settings.channels) {
    channels.push(Json::array({c.color, c.dy, c.dx, double{c.scale}, double{c.bias}}));
  }
  return Json::object({{"width", settings.size.width},
                       {"height", settings.size.height},
                       {"fit", fit_names.at(static_cast<int>(settings.fit))},
                       {"color", color_names.at(static_cast<int>(settings.color))},
                       {"mean", exactly(settings.mean)},
                       {"std", exactly(settings.std)},
                       {"fill", settings.fill},
                       {"channels_last", settings.channels_last},
                       {"channels", channels},
                       {"step", settings.step}});
}

Preprocessing preprocessing_from_json(const Json& json) {
  const auto small = [](const Json& value, int lowest) {
    return static_cast<int>(value.integer(lowest, limits::image_side));
  };
  Preprocessing settings{.size = {small(json["width"], 1), small(json["height"], 1)},
                         .fit = json["fit"].choice<Fit>(fit_names),
                         .color = json["color"].choice<ColorOrder>(color_names),
                         .mean = triple(json["mean"]),
                         .std = triple(json["std"]),
                         .fill = static_cast<std::uint8_t>(json["fill"].integer(0, 255)),
                         .channels_last = json["channels_last"].boolean(),
                         .step = small(json["step"], 1)};
  for (const Json& channel : json["channels"].items()) {
    const std::vector<Json>& c = channel.items(5);
    settings.channels.push_back({small(c[0], 0), small(c[1], 0), small(c[2], 0),
                                 static_cast<float>(c[3].number()),
                                 static_cast<float>(c[4].number())});
  }
  return settings;
}

}  // namespace amble::plan
