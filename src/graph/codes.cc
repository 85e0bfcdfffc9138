#include "graph/codes.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "graph/edit.h"
#include "graph/operators.h"

namespace amble::graph {
namespace {

// The scale and zero point of a QuantizeLinear or DequantizeLinear, if it has one constant of each.
std::optional<Quantization> single_scale(const Graph& graph, const Node& node) {
  const auto single = [&](std::size_t input) -> std::optional<double> {
    if (!node.has_input(input)) return 0;
    const Tensor* constant = graph.constant(node.inputs[input]);
    if (constant == nullptr || std::ssize(constant->bytes) != element_size(constant->type)) {
      return {};
    }
    return to_doubles(*constant)[0];
  };
  const std::optional<double> scale = is_rounding(node) ? single(1) : std::nullopt;
  const std::optional<double> zero = scale ? single(2) : std::nullopt;
  if (!zero || graph.constant(node.inputs[1])->type != ElementType::float32) return std::nullopt;
  return Quantization{{static_cast<float>(*scale)}, {static_cast<std::int32_t>(*zero)}};
}

// The inputs whose elements the node hands on unchanged. Empty if it computes anything.
std::vector<std::string> handed_on(const Node& node) {
  if (node.is("Concat")) return node.inputs;
  const bool one_kind = node.outputs.size() == 1 || node.is("Split");
  return selects(node) && one_kind ? std::vector{node.inputs[0]} : std::vector<std::string>{};
}

// Writes the two nodes between codes and values, with constants of their own.
class Rounder {
 public:
  explicit Rounder(Graph& graph) : graph_(graph), names_(graph) {}

  // A new value with the shape of `like`.
  std::string fresh(const std::string& like, const std::string& suffix, ElementType type) {
    std::string name = names_.fresh(like + suffix);
    graph_.types[name] = {type, graph_.types.at(like).shape};
    return name;
  }

  Node quantize(const std::string& values, const std::string& codes, const Quantization& scale) {
    return {.op = "QuantizeLinear", .inputs = operands(values, codes, scale), .outputs = {codes}};
  }

  Node dequantize(const std::string& codes, const std::string& values, const Quantization& scale) {
    return {.op = "DequantizeLinear", .inputs = operands(codes, codes, scale), .outputs = {values}};
  }

 private:
  std::vector<std::string> operands(const std::string& data, const std::string& codes,
                                    const Quantization& scale) {
    std::vector<std::string> all = {data, names_.fresh(codes + "_scale"),
                                    names_.fresh(codes + "_zero_point")};
    const double zero = scale.zero_points[0];
    graph_.set_constant(all[1], make_tensor(ElementType::float32, {}, {scale.scales[0]}));
    graph_.set_constant(all[2], make_tensor(graph_.types.at(codes).type, {}, {zero}));
    return all;
  }

  Graph& graph_;
  NameSet names_;
};

// Every value that holds codes, with their scale where all of them have the same known one.
std::map<std::string, std::optional<Quantization>> find_codes(const Graph& graph) {
  std::map<std::string, std::optional<Quantization>> codes;
  for (const Node& node : graph.nodes) {
    if (node.is("QuantizeLinear") || node.op.starts_with("QLinear")) {
      codes[node.outputs[0]] = single_scale(graph, node);
    }
    const std::vector<std::string> sources = handed_on(node);
    const auto is_code = [&](const std::string& name) { return codes.contains(name); };
    if (std::ranges::none_of(sources, is_code)) continue;
    const auto like_first = [&](const std::string& name) {
      return is_code(name) && codes.at(name) == codes.at(sources[0]);
    };
    const bool alike = std::ranges::all_of(sources, like_first);
    for (const std::string& name : node.outputs) {
      codes[name] = alike && graph.types.contains(name) ? codes.at(sources[0]) : std::nullopt;
    }
  }
  return codes;
}

// The scale of an input, if all that is computed from it starts with dequantizing by that scale.
std::optional<Quantization> input_scale(const Graph& graph, const std::string& input) {
  std::set<std::string> codes = {input};
  std::optional<Quantization> found;
  for (const Node& node : graph.nodes) {
    const auto is_code = [&](const std::string& name) { return codes.contains(name); };
    if (std::ranges::none_of(node.reads(), is_code)) continue;
    if (!handed_on(node).empty()) {
      codes.insert(node.outputs.begin(), node.outputs.end());
      continue;
    }
    const auto scale = node.is("DequantizeLinear") ? single_scale(graph, node) : std::nullopt;
    if (!scale || (found && found != scale)) return std::nullopt;
    found = scale;
  }
  return found;
}

// Moves the codes called `name` to a new name, which it returns, and makes `name` float32.
std::string rename_codes(Graph& graph, Rounder& rounder, const std::string& name) {
  const ValueType type = graph.types.at(name);
  const std::vector<std::string> inputs = graph.inputs;
  const std::vector<std::string> outputs = graph.outputs;
  std::string codes = rounder.fresh(name, "_codes", type.type);
  graph.types.erase(codes);
  rename_values(graph, {{name, codes}});
  graph.inputs = inputs;
  graph.outputs = outputs;
  graph.types[name] = {ElementType::float32, type.shape};
  return codes;
}

}  // namespace

bool make_ends_real(Graph& graph) {
  Rounder rounder(graph);
  const std::size_t nodes_before = graph.nodes.size();
  const std::string input = graph.inputs.at(0);
  const ElementType type = graph.types.at(input).type;
  const bool holds_codes =
      type == ElementType::int8 || type == ElementType::int16 || type == ElementType::uint16;
  if (const auto scale = holds_codes ? input_scale(graph, input) : std::nullopt) {
    const std::string codes = rename_codes(graph, rounder, input);
    graph.nodes.insert(graph.nodes.begin(), rounder.quantize(input, codes, *scale));
  }
  const std::map<std::string, std::optional<Quantization>> known = find_codes(graph);
  for (const std::string& output : std::set(graph.outputs.begin(), graph.outputs.end())) {
    const auto found = known.find(output);
    if (found == known.end()) continue;
    const std::optional<Quantization>& scale = found->second;
    if (!scale || !graph.types.contains(output)) {
      fail(ErrorCode::unsupported,
           "output '{}' holds integer codes, and the graph gives no single scale for them; export "
           "the model with float outputs, or dequantize them in a --tail",
           output);
    }
    const std::string codes = rename_codes(graph, rounder, output);
    graph.nodes.push_back(rounder.dequantize(codes, output, *scale));
  }
  return graph.nodes.size() > nodes_before;
}

std::optional<TensorSpec> codes_at_end(const Graph& graph, const std::string& name) {
  for (const Node& node : graph.nodes) {
    const bool reads = node.is("QuantizeLinear") && node.inputs[0] == name;
    const bool writes = node.is("DequantizeLinear") && node.outputs[0] == name;
    const auto scale = reads || writes ? single_scale(graph, node) : std::nullopt;
    const auto codes =
        scale ? graph.types.find(reads ? node.outputs[0] : node.inputs[0]) : graph.types.end();
    if (scale && codes != graph.types.end()) {
      return TensorSpec{name, codes->second.type, codes->second.shape, *scale};
    }
  }
  return std::nullopt;
}

void move_values_not_codes(Graph& graph) {
  const std::map<std::string, std::optional<Quantization>> known = find_codes(graph);
  if (known.empty()) return;
  Rounder rounder(graph);
  for (Node node : std::exchange(graph.nodes, {})) {
    const std::size_t sources = handed_on(node).size();
    const auto found = sources > 0 ? known.find(node.outputs[0]) : known.end();
    const std::optional<Quantization> scale = found != known.end() ? found->second : std::nullopt;
    const auto typed = [&](const std::string& name) { return graph.types.contains(name); };
    if (!scale || !std::ranges::all_of(node.reads(), typed) ||
        !std::ranges::all_of(node.outputs, typed)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (std::size_t i = 0; i < sources; ++i) {
      const std::string values = rounder.fresh(node.inputs[i], "_values", ElementType::float32);
      graph.nodes.push_back(rounder.dequantize(node.inputs[i], values, *scale));
      node.inputs[i] = values;
    }
    const std::vector<std::string> codes = node.outputs;
    for (std::string& name : node.outputs) {
      name = rounder.fresh(name, "_moved", ElementType::float32);
    }
    graph.nodes.push_back(node);
    for (std::size_t i = 0; i < codes.size(); ++i) {
      graph.nodes.push_back(rounder.quantize(node.outputs[i], codes[i], *scale));
    }
  }
}

}  // namespace amble::graph
