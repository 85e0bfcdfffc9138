#include "compile/quantize/channel_trace.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/element.h"
#include "base/shape.h"
#include "compile/quantize/disjoint_sets.h"

namespace amble::compiler {
namespace {

using graph::Node;

Shape one_axis(std::size_t rank, std::size_t axis, std::int64_t size) {
  Shape shape(rank, 1);
  shape[axis] = size;
  return shape;
}

bool holds_zeros(const Tensor* tensor) {
  return tensor != nullptr &&
         std::ranges::all_of(to_doubles(*tensor), [](double value) { return value == 0; });
}

// The map for the same elements in another shape. None if the new axes cut across the classes.
std::optional<ChannelMap> reshaped(const ChannelMap& map, const Shape& from, const Shape& to) {
  std::int64_t outer = 1;
  for (std::size_t axis = 0; axis < from.size() && map.shape[axis] == 1; ++axis) {
    outer *= from[axis];
  }
  std::int64_t inner = 1;
  for (std::size_t axis = from.size(); axis > 0 && map.shape[axis - 1] == 1; --axis) {
    inner *= from[axis - 1];
  }
  const std::int64_t count = std::ssize(map.classes);
  if (count == 1) return ChannelMap{Shape(to.size(), 1), map.classes};
  if (outer * count * inner != element_count(from)) return std::nullopt;
  Shape shape;
  std::int64_t before = 1;
  for (const std::int64_t size : to) {
    shape.push_back(before >= outer && before * size <= outer * count ? size : 1);
    before *= size;
  }
  const auto first = std::ranges::find_if(shape, [](std::int64_t size) { return size > 1; });
  const Shape leading(to.begin(), to.begin() + (first - shape.begin()));
  if (element_count(shape) != count || element_count(leading) != outer) return std::nullopt;
  return ChannelMap{shape, map.classes};
}

ChannelMap transposed(const ChannelMap& map, const Shape& order) {
  const Shape strides = dense_strides(map.shape);
  ChannelMap result;
  for (const std::int64_t axis : order) result.shape.push_back(map.shape[axis]);
  for (std::int64_t index = 0; index < std::ssize(map.classes); ++index) {
    const Shape place = unravel(index, result.shape);
    std::int64_t from = 0;
    for (std::size_t axis = 0; axis < order.size(); ++axis) {
      from += place[axis] * strides[order[axis]];
    }
    result.classes.push_back(map.classes[from]);
  }
  return result;
}

// Keeps these positions of an axis.
ChannelMap picked(const ChannelMap& map, std::size_t axis, const Shape& positions) {
  const std::int64_t size = map.shape[axis];
  if (size == 1) return map;
  const std::int64_t inner = dense_strides(map.shape)[axis];
  ChannelMap result{map.shape};
  result.shape[axis] = std::ssize(positions);
  for (auto block = map.classes.begin(); block != map.classes.end(); block += size * inner) {
    for (const std::int64_t position : positions) {
      std::copy_n(block + (position % size + size) % size * inner, inner,
                  std::back_inserter(result.classes));
    }
  }
  return result;
}

Shape run_of(std::int64_t first, std::int64_t count, std::int64_t step = 1) {
  Shape positions;
  for (std::int64_t i = 0; i < count; ++i) positions.push_back(first + i * step);
  return positions;
}

class ChannelTracer {
 public:
  explicit ChannelTracer(const Flow& flow) : flow_(flow), graph_(flow.graph()) {}

  ChannelTrace run() {
    for (const Node& node : graph_.nodes) {
      const auto is_real = [&](const std::string& value) {
        return flow_.elements(value) > 0 && graph_.types.at(value).type == ElementType::float32;
      };
      const bool plain = node.domain.empty() && !node.inputs.empty() && is_real(node.inputs[0]) &&
                         std::ranges::all_of(node.outputs, is_real);
      trace_.carried.push_back(plain ? follow(node) : Carried{});
    }
    const int fixed = sets_.root(fixed_);
    for (auto& [value, map] : trace_.maps) {
      for (int& id : map.classes) id = sets_.root(id) == fixed ? no_class : sets_.root(id);
    }
    trace_.classes = sets_.size();
    return std::move(trace_);
  }

 private:
  using Carried = std::vector<std::size_t>;

  const Shape& shape_of(const std::string& value) const { return graph_.types.at(value).shape; }

  const ChannelMap* map_of(const std::string& value) const {
    const auto found = trace_.maps.find(value);
    return found == trace_.maps.end() ? nullptr : &found->second;
  }

  // Whether the value has a class for each of the channels that `result` has.
  bool fits(const std::string& value, const std::string& result) const {
    const ChannelMap* map = map_of(value);
    return map != nullptr && is_by_channel(*map, shape_of(value)) &&
           is_by_channel(*map, shape_of(result));
  }

  Carried pass(const Node& node, std::size_t input) {
    if (!fits(node.inputs[input], node.outputs[0])) return {};
    trace_.maps[node.outputs[0]] = *map_of(node.inputs[input]);
    return {input};
  }

  Carried follow(const Node& node) {
    if (graph::is_product(node)) return follow_layer(node);
    if (node.is("Concat")) return follow_concat(node);
    if (graph::is_any(node, {"Add", "Sub", "Max", "Min"})) return follow_sum(node);
    if (node.is("Mul")) return pass(node, fits(node.inputs[0], node.outputs[0]) ? 0 : 1);
    if (map_of(node.inputs[0]) == nullptr) return {};
    if (graph::moves(node)) return follow_movement(node);
    return keeps_factors(node) ? pass(node, 0) : Carried{};
  }

  // HardSwish and Clip do so only once equalize_channels has spelled them in another way.
  bool keeps_factors(const Node& node) const {
    const auto constant = [&](std::size_t input) {
      return node.has_input(input) ? graph_.constant(node.inputs[input]) : nullptr;
    };
    if (node.is("Clip")) return holds_zeros(constant(1)) && constant(2) != nullptr;
    if (node.is("Pad")) {
      return constant(1) != nullptr && !node.has_input(3) && to_integers(*constant(1)).at(1) == 0 &&
             (!node.has_input(2) || holds_zeros(constant(2)));
    }
    if (node.is("Resize")) return node.attribute("extrapolation_value", 0.0f) == 0;
    return graph::is_any(
        node, {"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "HardSwish", "LeakyRelu",
               "MaxPool", "PRelu", "ReduceMax", "ReduceMean", "Relu"});
  }

  Carried follow_layer(const Node& node) {
    if (starts_channels(flow_, node)) {
      const Shape& shape = shape_of(node.outputs[0]);
      ChannelMap& map = trace_.maps[node.outputs[0]];
      map.shape = one_axis(shape.size(), 1, shape[1]);
      for (int channel = 0; channel < shape[1]; ++channel) map.classes.push_back(sets_.add());
    }
    const ChannelMap* map = map_of(node.inputs[0]);
    const Tensor* weights = graph_.constant(node.inputs[1]);
    if (map == nullptr || weights == nullptr) return {};
    const Shape& input = shape_of(node.inputs[0]);
    bool absorbs = is_by_channel(*map, input);
    if (node.is("ConvTranspose")) absorbs &= node.attribute<std::int64_t>("group", 1) == 1;
    if (node.is("Gemm")) absorbs &= node.attribute<std::int64_t>("transA", 0) == 0;
    if (node.is("MatMul")) {
      absorbs = weights->shape.size() == 2 &&
                map->shape == one_axis(input.size(), input.size() - 1, input.back());
    }
    return absorbs ? Carried{0} : Carried{};
  }

  Carried follow_concat(const Node& node) {
    const Shape& shape = shape_of(node.outputs[0]);
    if (shape.size() < 2 || axis_of(node, node.attribute<std::int64_t>("axis", 0)) != 1) return {};
    ChannelMap joined{one_axis(shape.size(), 1, shape[1])};
    Carried carried;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::string& part = node.inputs[i];
      if (graph_.fixed_type(part) == nullptr) return {};
      const bool has_classes = fits(part, part);
      if (has_classes) carried.push_back(i);
      const bool takes_any_factor = holds_zeros(graph_.constant(part));
      for (int channel = 0; channel < shape_of(part)[1]; ++channel) {
        if (has_classes) {
          joined.classes.push_back(map_of(part)->classes[channel]);
        } else {
          joined.classes.push_back(takes_any_factor ? sets_.add() : fixed_);
        }
      }
    }
    if (!carried.empty()) trace_.maps[node.outputs[0]] = std::move(joined);
    return carried;
  }

  Carried follow_sum(const Node& node) {
    if (node.inputs.size() != 2) return {};
    const std::string& result = node.outputs[0];
    const std::size_t own = fits(node.inputs[0], result) ? 0 : 1;
    const std::string& other = node.inputs[1 - own];
    if (!fits(node.inputs[own], result)) return {};
    const ChannelMap& map = *map_of(node.inputs[own]);
    if (const Tensor* constant = graph_.constant(other)) {
      Shape shape = constant->shape;
      shape.insert(shape.begin(), map.shape.size() - shape.size(), 1);
      return element_count(shape) == 1 || shape == map.shape ? pass(node, own) : Carried{};
    }
    if (!fits(other, result)) return {};
    for (std::size_t c = 0; c < map.classes.size(); ++c) {
      sets_.join(map.classes[c], map_of(other)->classes[c]);
    }
    pass(node, own);
    return {0, 1};
  }

  std::size_t axis_of(const Node& node, std::int64_t axis) const {
    return axis < 0 ? axis + shape_of(node.inputs[0]).size() : axis;
  }

  Carried follow_movement(const Node& node) {
    const ChannelMap& map = *map_of(node.inputs[0]);
    if (node.is("Split")) {
      const std::size_t axis = axis_of(node, node.attribute<std::int64_t>("axis", 0));
      std::int64_t first = 0;
      for (const std::string& part : node.outputs) {
        trace_.maps[part] = picked(map, axis, run_of(first, shape_of(part)[axis]));
        first += shape_of(part)[axis];
      }
      return {0};
    }
    const std::optional<ChannelMap> result = moved(node, map);
    if (!result) return {};
    trace_.maps[node.outputs[0]] = *result;
    return {0};
  }

  std::optional<ChannelMap> moved(const Node& node, const ChannelMap& map) const {
    const Shape& from = shape_of(node.inputs[0]);
    if (graph::reshapes(node)) return reshaped(map, from, shape_of(node.outputs[0]));
    if (flow_.operands(node).size() != 1) return std::nullopt;
    if (node.is("Transpose")) {
      const auto rank = std::ssize(from);
      return transposed(map, node.attribute("perm", run_of(rank - 1, rank, -1)));
    }
    if (node.is("Slice")) return sliced(node, map);
    const Tensor* indices = node.is("Gather") ? graph_.constant(node.inputs[1]) : nullptr;
    if (indices == nullptr || indices->shape.size() > 1) return std::nullopt;
    const std::size_t axis = axis_of(node, node.attribute<std::int64_t>("axis", 0));
    ChannelMap result = picked(map, axis, to_integers(*indices));
    if (indices->shape.empty()) {
      result.shape.erase(result.shape.begin() + static_cast<std::ptrdiff_t>(axis));
    }
    return result;
  }

  ChannelMap sliced(const Node& node, ChannelMap map) const {
    const auto list = [&](std::size_t input, const Shape& fallback) {
      return node.has_input(input) ? to_integers(*graph_.constant(node.inputs[input])) : fallback;
    };
    const Shape starts = list(1, {});
    const Shape axes = list(3, run_of(0, std::ssize(starts)));
    const Shape steps = list(4, Shape(starts.size(), 1));
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const std::size_t axis = axis_of(node, axes[i]);
      const std::int64_t size = shape_of(node.inputs[0])[axis];
      const std::int64_t first =
          std::clamp<std::int64_t>(starts[i] < 0 ? starts[i] + size : starts[i], 0, size - 1);
      map = picked(map, axis, run_of(first, shape_of(node.outputs[0])[axis], steps[i]));
    }
    return map;
  }

  const Flow& flow_;
  const graph::Graph& graph_;
  ChannelTrace trace_;
  DisjointSets sets_;
  int fixed_ = sets_.add();  // Stands for no_class until all ties are known.
};

}  // namespace

ChannelTrace trace_channels(const Flow& flow) {
  return ChannelTracer(flow).run();
}

bool is_by_channel(const ChannelMap& map, const Shape& value) {
  return value.size() > 1 && map.shape == one_axis(value.size(), 1, value[1]);
}

bool starts_channels(const Flow& flow, const Node& node) {
  return node.is("Conv") && flow.operands(node) == std::vector{node.inputs[0]} &&
         flow.elements(node.inputs[1]) > 0 && flow.elements(node.outputs[0]) > 0;
}

}  // namespace amble::compiler
