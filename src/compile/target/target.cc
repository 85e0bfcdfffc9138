#include "compile/target/target.h"

#include <algorithm>
#include <filesystem>

#include "base/layout.h"
#include "base/shape.h"
#include "compile/target/condition_words.h"
#include "compile/target/facts.h"
#include "graph/lower_opset.h"

namespace amble::compiler {
namespace {

using graph::Node;
using json::Json;

constexpr std::string_view axis_letters = "nchw";

std::vector<std::string> read_conditions(const Json& owner, const Facts& facts) {
  const Json* when = owner.find("when");
  if (when == nullptr) return {};
  for (const Json& condition : when->items()) {
    const std::string& wording = condition.string();
    try {
      holds(wording, facts);
    } catch (const Error& error) {
      condition.reject(text("is malformed: {}", error.what()));
    }
  }
  return when->strings();
}

// An order suits the tensors that have as many axes as it has different letters.
std::size_t rank_of(const LayoutRule& rule) {
  return rule.order.size() - (rule.block > 0 ? 1 : 0);
}

Layout lay_out(const LayoutRule& rule, ElementType type, const Shape& shape) {
  LayoutOptions options{.block = rule.block, .plane_alignment = rule.plane_alignment};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t multiple = rule.alignment[axis];
    options.padding.push_back({.after = round_up(shape[axis], multiple) - shape[axis]});
  }
  return make_layout(type, shape, rule.order, options);
}

Facts layout_facts(const Shape& shape, bool depthwise) {
  Facts facts = shape_facts(shape);
  facts["depthwise"] = {depthwise ? 1.0 : 0.0};
  return facts;
}

LayoutRule read_layout(const Json& json) {
  constexpr std::int64_t widest = 4096;
  json.allow_keys({"when", "order", "align", "block", "plane_align"});
  LayoutRule rule{.when = read_conditions(json, layout_facts({}, false)),
                  .order = json["order"].string()};
  if (const Json* block = json.find("block")) rule.block = block->integer(1, widest);
  if (const Json* plane = json.find("plane_align")) {
    rule.plane_alignment = plane->integer(1, widest);
  }
  if (const Json* align = json.find("align")) {
    align->allow_keys({"c", "h", "w"});
    for (const std::string& key : align->keys()) {
      rule.alignment[axis_letters.find(key)] = (*align)[key].integer(1, widest);
    }
  }
  if (rank_of(rule) != 2 && rank_of(rule) != 4) {
    json["order"].reject("must order the axes nc or nchw, and repeat one if there is a block");
  }
  try {
    make_layout(ElementType::int8, Shape(rank_of(rule), 1), rule.order, {.block = rule.block});
  } catch (const Error& error) {
    json.reject(text("is malformed: {}", error.what()));
  }
  return rule;
}

QuantizationStyle read_style(const Json& json) {
  constexpr std::array<std::string_view, 2> types = {"int8", "uint8"};
  json.allow_keys({"type", "symmetric", "power_of_two", "per_channel_weights", "wide_type"});
  QuantizationStyle style{.type = json["type"].choice<ElementType>(types)};
  if (const Json* flag = json.find("symmetric")) style.symmetric = flag->boolean();
  if (const Json* flag = json.find("power_of_two")) style.power_of_two = flag->boolean();
  if (const Json* flag = json.find("per_channel_weights")) {
    style.per_channel_weights = flag->boolean();
  }
  if (const Json* wide = json.find("wide_type")) {
    constexpr std::array<std::string_view, 3> names = {"int16", "float16", "bfloat16"};
    constexpr std::array wide_types = {ElementType::int16, ElementType::float16,
                                       ElementType::bfloat16};
    style.wide_type = wide_types[wide->choice<std::size_t>(names)];
  }
  return style;
}

double read_cost(const Json& json) {
  if (json.number() < 0 || json.number() > 1e12) json.reject("must be from 0 to 1e12");
  return json.number();
}

// What no 8-bit device with fixed shapes runs, whatever its profile says.
std::string general_refusal(const Flow& flow, const Node& node) {
  const graph::Graph& graph = flow.graph();
  std::vector<std::string> values = flow.operands(node);
  if (values.empty()) return "it reads only constants";
  if (graph::is_any(node, {"Conv", "ConvTranspose"}) && values != std::vector{node.inputs[0]}) {
    return "its weights are not constant";
  }
  if (node.is("BatchNormalization") && values != std::vector{node.inputs[0]}) {
    return "its statistics are not constant";
  }
  values.insert(values.end(), node.outputs.begin(), node.outputs.end());
  for (const std::string& value : values) {
    if (flow.elements(value) == 0) return text("'{}' has no fixed shape", value);
    const ElementType type = graph.types.at(value).type;
    if (type != ElementType::float32) return text("'{}' is {}, not float", value, type_name(type));
  }
  return {};
}

std::string refusal(const Target& target, const Flow& flow, const Node& node, bool in_attention) {
  const auto found = target.operators.find(node.op);
  const bool listed = node.domain.empty() && found != target.operators.end();
  if (!listed && !node.is("Identity")) return text("{} has no {}", target.name, node.op);
  if (std::string reason = general_refusal(flow, node); !listed || !reason.empty()) return reason;
  if (!graph::fits_opset(flow.graph(), node, target.opset)) {
    return text("{} reads opset {}, which cannot express this {}", target.name, target.opset,
                node.op);
  }
  const Facts facts = node_facts(flow, node, in_attention);
  std::vector<std::string> unmet;
  for (const std::vector<std::string>& conditions : found->second) {
    const auto failed = std::ranges::find_if(
        conditions, [&](const std::string& condition) { return !holds(condition, facts); });
    if (failed == conditions.end()) return {};
    unmet.push_back(*failed);
  }
  return text("{} runs {} {}", target.name, node.op, unmet_in_words(unmet, facts));
}

}  // namespace

Target read_target(const Json& json) {
  json.allow_keys({"name", "description", "measured", "unconfirmed", "opset", "regions",
                   "quantization", "inputs", "outputs", "byte_cost", "call_cost", "operators"});
  Target target{.name = json["name"].string(), .quantization = read_style(json["quantization"])};
  if (const Json* list = json.find("unconfirmed")) target.unconfirmed = list->strings();
  if (const Json* toolchain = json.find("measured")) target.measured = toolchain->string();
  if (const Json* opset = json.find("opset")) target.opset = opset->integer(graph::lowest_opset);
  if (const Json* regions = json.find("regions")) {
    target.regions = static_cast<int>(regions->integer(1));
  }
  if (const Json* cost = json.find("byte_cost")) target.byte_cost = read_cost(*cost);
  if (const Json* cost = json.find("call_cost")) target.call_cost = read_cost(*cost);
  for (const Json& rule : json["inputs"].items()) target.input_layouts.push_back(read_layout(rule));
  for (const Json& rule : json["outputs"].items()) {
    target.output_layouts.push_back(read_layout(rule));
  }
  for (const Json& entry : json["operators"].items()) {
    entry.allow_keys({"ops", "when"});
    const std::vector<std::string> conditions = read_conditions(entry, blank_node_facts());
    for (const std::string& op : entry["ops"].strings()) target.operators[op].push_back(conditions);
  }
  return target;
}

Target load_target(const std::string& name_or_path) {
  const std::string origin = text("target '{}'", name_or_path);
  const auto found = built_in_targets().find(name_or_path);
  if (found != built_in_targets().end()) return read_target(Json::parse(found->second, origin));
  std::error_code ignored;
  if (std::filesystem::exists(name_or_path, ignored)) {
    return read_target(Json::read(name_or_path));
  }
  std::vector<std::string> names;
  for (const auto& [name, profile] : built_in_targets()) names.push_back(name);
  fail(ErrorCode::invalid_argument, "there is no {}; use one of {}, or the path of a profile",
       origin, join(names));
}

std::vector<std::string> refusals(const Target& target, const Flow& flow) {
  const std::vector<bool> attention = attention_nodes(flow);
  std::vector<std::string> reasons;
  for (const Node& node : flow.graph().nodes) {
    reasons.push_back(refusal(target, flow, node, attention[reasons.size()]));
  }
  return reasons;
}

Layout native_layout(const std::vector<LayoutRule>& rules, ElementType type, const Flow& flow,
                     const std::string& value) {
  const Node* layer = flow.producer(value);
  if (layer != nullptr && graph::clamps(*layer)) layer = flow.producer(layer->inputs[0]);
  const bool depthwise = layer != nullptr && layer->is("Conv") &&
                         node_facts(flow, *layer, false).at("depthwise") == Fact{1.0};
  return native_layout(rules, type, flow.graph().types.at(value).shape, depthwise);
}

Layout native_layout(const std::vector<LayoutRule>& rules, ElementType type, const Shape& shape,
                     bool depthwise) {
  const Facts facts = layout_facts(shape, depthwise);
  const auto met = [&](const std::string& condition) { return holds(condition, facts); };
  for (const LayoutRule& rule : rules) {
    if (rank_of(rule) == shape.size() && std::ranges::all_of(rule.when, met)) {
      return lay_out(rule, type, shape);
    }
  }
  return dense_layout(type, shape);
}

}  // namespace amble::compiler
