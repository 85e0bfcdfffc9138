#include "compile/quantize/channel_factors.h"

#include <algorithm>
#include <cmath>

#include "compile/quantize/channel_trace.h"
#include "compile/quantize/disjoint_sets.h"
#include "compile/quantize/logits.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

// A channel that was nearly silent during calibration may not stay so.
constexpr float smallest_factor = 1.0f / 256;
// The share of the widest channel's amplitude that one which was always 0 is taken to have.
constexpr float silent_amplitude = 1.0f / 8;
// No later layer averages out the rounding of what leaves the device, so the room above such a
// channel's amplitude is at most this factor.
constexpr float most_room_on_leaving = 2;
// Fixing the channels of the nodes that a target refuses can make it refuse others.
constexpr int most_refusal_rounds = 4;

float amplitude(Range range) {
  return std::max(range.high, -range.low);
}

class FactorChooser {
 public:
  FactorChooser(const Graph& graph, const Partition& partition, const Calibration& calibration,
                const Target& target, const Techniques& techniques)
      : graph_(graph),
        flow_(graph),
        partition_(partition),
        calibration_(calibration),
        target_(target),
        techniques_(techniques),
        trace_(trace_channels(flow_)),
        strengths_(trace_.classes, 1),
        leaves_(trace_.classes) {}

  ChannelFactors run() {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) limit_by_node(index);
    fix_boundaries();
    for (int round = 0; round < most_refusal_rounds; ++round) {
      ChannelFactors factors = by_layer(class_factors());
      if (factors.empty() || !fix_refused(factors)) return factors;
    }
    return {};
  }

 private:
  void limit(const std::string& value, float strength) {
    const auto map = trace_.maps.find(value);
    if (map == trace_.maps.end()) return;
    for (const int id : map->second.classes) {
      if (id != no_class) strengths_[id] = std::min(strengths_[id], strength);
    }
  }

  void fix(const std::string& value) { limit(value, 0); }

  // Whether the node is the first half of x * gate(x).
  bool gates_its_input(const Node& node) const {
    const Node* reader = flow_.only_reader(node.outputs[0]);
    return graph::is_any(node, {"Sigmoid", "HardSigmoid"}) && reader != nullptr &&
           reader->is("Mul") && std::ranges::count(reader->inputs, node.inputs[0]) == 1;
  }

  void limit_by_node(int index) {
    const Node& node = graph_.nodes[index];
    if (starts_channels(flow_, node)) limit(node.outputs[0], techniques_.nodes[index].widening);
    for (const std::string& value : node.captures) fix(value);
    if (!partition_.on_device(index)) return;
    const bool through_gates = techniques_.nodes[index].through_gates;
    if (node.is("HardSwish") && !through_gates) fix(node.inputs[0]);
    if (gates_its_input(node) && through_gates) return;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (std::ranges::count(trace_.carried[index], i) == 0) fix(node.inputs[i]);
    }
  }

  bool touches_device(const std::string& value) const {
    const auto on_device = [&](int index) { return partition_.on_device(index); };
    return on_device(flow_.writer(value)) || std::ranges::any_of(flow_.readers(value), on_device);
  }

  void fix_boundaries() {
    std::vector<std::string> leaving;
    for (const auto& [value, map] : trace_.maps) {
      if (!touches_device(value) || !crosses_stages(flow_, partition_, value)) continue;
      const bool leaves = partition_.on_device(flow_.writer(value));
      if (leaves) leaving.push_back(value);
      for (const int id : map.classes) {
        if (leaves && id != no_class) leaves_[id] = true;
      }
      // Calibration knows the ranges of axis 1 only.
      const bool has_range = is_by_channel(map, graph_.types.at(value).shape) ||
                             (leaves && graph::selects(*flow_.producer(value)));
      if (!techniques_.widen_boundaries || !has_range) fix(value);
    }
    // Logits have a range of their own, and the decoder scans their codes.
    if (!techniques_.widen_boundaries) return;
    for (const std::string& value : find_logits(flow_, leaving)) fix(value);
  }

  // A tensor that the device rounds, with the class and the amplitude of each channel.
  struct Rounded {
    const std::vector<int>* classes;
    std::vector<float> amplitudes;
  };

  std::vector<Rounded> rounded_tensors() const {
    std::vector<Rounded> tensors;
    for (const auto& [value, map] : trace_.maps) {
      const auto observed = calibration_.values.find(value);
      const Node* reader = flow_.only_reader(value);
      if (observed == calibration_.values.end() || !touches_device(value)) continue;
      if (reader != nullptr && graph::clamps(*reader)) continue;
      if (!is_by_channel(map, graph_.types.at(value).shape)) continue;
      Rounded& tensor = tensors.emplace_back(&map.classes);
      for (const Range& range : observed->second.channel_ranges()) {
        tensor.amplitudes.push_back(amplitude(range));
      }
    }
    return tensors;
  }

  bool is_free(int id) const { return id != no_class && strengths_[id] > 0; }

  // Classes that share a tensor, however indirectly, are a family. Each is widened towards the
  // family's widest.
  std::vector<float> class_factors() const {
    const std::vector<Rounded> tensors = rounded_tensors();
    std::vector<float> amplitudes(trace_.classes, -1);
    DisjointSets families;
    while (families.size() < trace_.classes) families.add();
    for (const Rounded& tensor : tensors) {
      int first = no_class;
      for (std::size_t c = 0; c < tensor.amplitudes.size(); ++c) {
        const int id = (*tensor.classes)[c];
        if (!is_free(id)) continue;
        amplitudes[id] = std::max(amplitudes[id], tensor.amplitudes[c]);
        if (first == no_class) first = id;
        families.join(first, id);
      }
    }
    std::vector<float> widest(trace_.classes);
    for (int id = 0; id < trace_.classes; ++id) {
      widest[families.root(id)] = std::max(widest[families.root(id)], amplitudes[id]);
    }
    std::vector<float> factors(trace_.classes, 1);
    for (int id = 0; id < trace_.classes; ++id) {
      const float goal = widest[families.root(id)];
      if (amplitudes[id] < 0 || !std::isnormal(goal)) continue;
      const float share = amplitudes[id] == 0 ? silent_amplitude : amplitudes[id] / goal;
      float factor = std::pow(share, strengths_[id]);
      if (leaves_[id]) factor = std::min(factor, most_room_on_leaving * share);
      factors[id] = std::max(factor, smallest_factor);
      // A step that must be a power of two is filled by widening every channel a little more.
      if (target_.quantization.power_of_two) {
        factors[id] *= 1.01f * goal / std::exp2(std::ceil(std::log2(goal)));
      }
    }
    for (const Rounded& tensor : tensors) spare_fixed_channels(tensor, factors);
    return factors;
  }

  // A tensor's range must not grow if some of its channels cannot grow with it.
  void spare_fixed_channels(const Rounded& tensor, std::vector<float>& factors) const {
    const float widest = std::ranges::max(tensor.amplitudes);
    const auto free = [&](int id) { return is_free(id); };
    if (widest == 0 || std::ranges::all_of(*tensor.classes, free)) return;
    for (std::size_t c = 0; c < tensor.amplitudes.size(); ++c) {
      const int id = (*tensor.classes)[c];
      if (is_free(id)) factors[id] = std::max(factors[id], tensor.amplitudes[c] / widest);
    }
  }

  ChannelFactors by_layer(const std::vector<float>& factors) const {
    ChannelFactors result;
    for (const Node& node : graph_.nodes) {
      const auto map = trace_.maps.find(node.outputs[0]);
      if (map == trace_.maps.end() || !starts_channels(flow_, node)) continue;
      std::vector<float> list;
      for (const int id : map->second.classes) list.push_back(id == no_class ? 1 : factors[id]);
      const auto changes = [](float factor) { return factor != 1; };
      if (std::ranges::any_of(list, changes)) result[node.outputs[0]] = std::move(list);
    }
    return result;
  }

  // A target may have a SiLU only as one fused activation, for example. Returns whether it refuses
  // a node that the factors have changed.
  bool fix_refused(const ChannelFactors& factors) {
    Graph trial = graph_;
    const std::vector<int> origins = equalize_channels(trial, factors).origins;
    const std::vector<std::string> reasons = refusals(target_, Flow(trial));
    bool found = false;
    for (std::size_t index = 0; index < reasons.size(); ++index) {
      if (reasons[index].empty() || !partition_.on_device(origins[index])) continue;
      for (const std::string& value : graph_.nodes[origins[index]].inputs) fix(value);
      found = true;
    }
    return found;
  }

  const Graph& graph_;
  const Flow flow_;
  const Partition& partition_;
  const Calibration& calibration_;
  const Target& target_;
  const Techniques& techniques_;
  const ChannelTrace trace_;
  std::vector<float> strengths_;  // By class, as Treatment::widening.
  std::vector<bool> leaves_;      // By class, whether the device sends it to the host.
};

}  // namespace

ChannelFactors choose_channel_factors(const Graph& graph, const Partition& partition,
                                      const Calibration& calibration, const Target& target,
                                      const Techniques& techniques) {
  const auto widens = [](const Treatment& treatment) { return treatment.widening > 0; };
  if (std::ranges::none_of(techniques.nodes, widens)) return {};
  return FactorChooser(graph, partition, calibration, target, techniques).run();
}

}  // namespace amble::compiler
