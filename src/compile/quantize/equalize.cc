#include "compile/quantize/equalize.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "compile/quantize/channel_trace.h"
#include "graph/edit.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

// Divides the values into equal runs, and multiplies each by its factor and by `common`.
void multiply_runs(std::span<float> values, std::span<const float> factors, float common) {
  const std::size_t run = values.size() / factors.size();
  for (std::size_t i = 0; i < factors.size(); ++i) {
    for (float& value : values.subspan(i * run, run)) value *= common * factors[i];
  }
}

// Of the factors of a layer's input channels, those that one row of its weights multiplies.
std::span<const float> factors_read(const Node& layer, const Shape& weights, std::size_t row,
                                    std::span<const float> factors) {
  if (layer.is("Conv")) {
    const auto groups = static_cast<std::size_t>(layer.attribute<std::int64_t>("group", 1));
    return factors.subspan(row * groups / weights[0] * weights[1], weights[1]);
  }
  const bool by_column = layer.is("Gemm") && layer.attribute<std::int64_t>("transB", 0) != 0;
  return by_column ? factors : factors.subspan(row, 1);
}

class Equalizer {
 public:
  explicit Equalizer(Graph& graph)
      : graph_(graph),
        before_(graph),
        flow_(before_),
        trace_(trace_channels(flow_)),
        names_(graph),
        factors_(trace_.classes, 1) {}

  Equalization run(const ChannelFactors& factors) {
    take(factors);
    for (const auto& [value, map] : trace_.maps) {
      std::vector<float> list = factors_of(map);
      if (std::ranges::all_of(list, [](float factor) { return factor == 1; })) continue;
      // An output of the graph keeps its name for the values that it had.
      const std::string name = flow_.is_output(value) ? names_.fresh(value + "_widened") : value;
      widened_[value] = name;
      graph_.types[name] = before_.types.at(value);
      result_.values[name] = {value, std::move(list), is_by_channel(map, graph_.types[name].shape)};
    }
    graph_.nodes.clear();
    for (origin_ = 0; origin_ < std::ssize(before_.nodes); ++origin_) rewrite();
    origin_ = -1;
    for (const std::string& output : before_.outputs) {
      if (widened_.contains(output)) restore(output, output);
    }
    drop_replaced_constants();
    return std::move(result_);
  }

 private:
  void take(const ChannelFactors& factors) {
    const auto require = [](bool fits, const std::string& value, const std::vector<float>& list) {
      if (fits) return;
      fail(ErrorCode::invalid_argument,
           "the model has no layer '{}' with {} channels; give the model that the package was "
           "compiled from",
           value, list.size());
    };
    for (const auto& [value, list] : factors) {
      const auto map = trace_.maps.find(value);
      require(map != trace_.maps.end() && map->second.classes.size() == list.size(), value, list);
      for (std::size_t c = 0; c < list.size(); ++c) {
        if (map->second.classes[c] != no_class) factors_[map->second.classes[c]] = list[c];
      }
    }
    for (const auto& [value, list] : factors) {
      require(factors_of(trace_.maps.at(value)) == list, value, list);
    }
  }

  std::vector<float> factors_of(const ChannelMap& map) const {
    std::vector<float> list;
    list.reserve(map.classes.size());
    for (const int id : map.classes) list.push_back(id == no_class ? 1 : factors_[id]);
    return list;
  }

  const std::vector<float>& factors_of(const std::string& value) const {
    return result_.values.at(widened_.at(value)).factors;
  }

  std::string add_constant(const std::string& base, Tensor tensor) {
    std::string name = names_.fresh(base);
    graph_.set_constant(name, std::move(tensor));
    return name;
  }

  void add(Node node) {
    graph_.nodes.push_back(std::move(node));
    result_.origins.push_back(origin_);
  }

  // Adds a node whose result has the type of `like`, and returns the result's name.
  std::string add(const char* op, std::vector<std::string> inputs, const std::string& result,
                  const std::string& like) {
    graph_.types[result] = before_.types.at(like);
    add({.op = op, .inputs = std::move(inputs), .outputs = {result}, .name = result});
    return result;
  }

  std::string restore(const std::string& value, const std::string& result) {
    const std::vector<float>& list = factors_of(value);
    const Tensor factors =
        make_tensor(ElementType::float32, trace_.maps.at(value).shape, {list.begin(), list.end()});
    if (result != value) result_.values[result] = {value};
    return add("Mul", {widened_.at(value), add_constant(value + "_factors", factors)}, result,
               value);
  }

  std::string restore(const std::string& value) {
    return restore(value, names_.fresh(value + "_restored"));
  }

  // A constant of one element, or of one for each channel, divided by the factors of `value`.
  std::string divided(const std::string& constant, const std::string& value) {
    const std::vector<double> given = to_doubles(*before_.constant(constant));
    std::vector<double> values;
    for (const float factor : factors_of(value)) {
      values.push_back(given[values.size() % given.size()] / factor);
    }
    return add_constant(constant,
                        make_tensor(ElementType::float32, trace_.maps.at(value).shape, values));
  }

  // A row is an index of the first axis. Only a convolution has `written` factors.
  std::string scaled_rows(const Node& layer, const std::string& constant,
                          const std::vector<float>* read, const std::vector<float>* written) {
    static constexpr std::array<float, 1> unchanged = {1};
    Tensor tensor = *graph_.constant(constant);
    const std::span<float> values = elements<float>(tensor);
    const std::size_t rows = tensor.shape[0];
    const std::size_t length = values.size() / rows;
    for (std::size_t row = 0; row < rows; ++row) {
      multiply_runs(values.subspan(row * length, length),
                    read != nullptr ? factors_read(layer, tensor.shape, row, *read) : unchanged,
                    written != nullptr ? 1 / (*written)[row] : 1);
    }
    return add_constant(constant, std::move(tensor));
  }

  void rewrite_layer(const Node& original, Node& layer, bool absorbs) {
    const std::vector<float>* read = absorbs ? &factors_of(original.inputs[0]) : nullptr;
    const std::string& output = original.outputs[0];
    const std::vector<float>* written = widened_.contains(output) ? &factors_of(output) : nullptr;
    if (read == nullptr && written == nullptr) return;
    layer.inputs[1] = scaled_rows(original, layer.inputs[1], read, written);
    if (written != nullptr && layer.has_input(2)) {
      layer.inputs[2] = scaled_rows(original, layer.inputs[2], nullptr, written);
    }
  }

  void rewrite() {
    const Node& original = before_.nodes[origin_];
    const std::vector<std::size_t>& carried = trace_.carried[origin_];
    Node node = original;
    bool carries = false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::string& value = original.inputs[i];
      if (!widened_.contains(value)) continue;
      const bool is_carried = std::ranges::count(carried, i) > 0;
      carries |= is_carried;
      node.inputs[i] = is_carried ? widened_.at(value) : restore(value);
    }
    for (std::string& value : node.outputs) {
      if (widened_.contains(value)) value = widened_.at(value);
    }
    if (graph::is_product(node)) {
      rewrite_layer(original, node, carries);
    } else if (carries) {
      respell(original, node);
    }
    add(std::move(node));
  }

  // Makes an operator that has constants of its own commute with the factors.
  void respell(const Node& original, Node& node) {
    const std::string& output = original.outputs[0];
    if (graph::is_any(node, {"Add", "Sub", "Max", "Min"})) {
      for (std::string& value : node.inputs) {
        if (before_.constants.contains(value)) value = divided(value, output);
      }
    } else if (node.is("Clip")) {
      const std::string positive =
          add("Relu", {node.inputs[0]}, names_.fresh(output + "_positive"), output);
      result_.values[positive] = result_.values.at(widened_.at(output));
      node.op = "Min";
      node.inputs = {positive, divided(node.inputs[2], output)};
    } else if (node.is("HardSwish")) {
      const std::string gate =
          add("HardSigmoid", {restore(original.inputs[0])}, names_.fresh(output + "_gate"), output);
      graph_.nodes.back().attributes = {{"alpha", 1.0f / 6}, {"beta", 0.5f}};
      node.op = "Mul";
      node.inputs.push_back(gate);
    }
  }

  // remove_unused would also drop unused nodes, which `origins` lists.
  void drop_replaced_constants() {
    const Flow flow(graph_);
    for (const auto& [name, tensor] : before_.constants) {
      if (!flow.readers(name).empty() || flow.is_output(name)) continue;
      graph_.constants.erase(name);
      graph_.types.erase(name);
    }
  }

  Graph& graph_;
  const Graph before_;
  const Flow flow_;
  const ChannelTrace trace_;
  graph::NameSet names_;
  std::vector<float> factors_;                  // By class.
  std::map<std::string, std::string> widened_;  // The new name of each value that has factors.
  int origin_ = 0;
  Equalization result_;
};

}  // namespace

Equalization equalize_channels(Graph& graph, const ChannelFactors& factors) {
  return Equalizer(graph).run(factors);
}

}  // namespace amble::compiler
