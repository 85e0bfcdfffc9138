#include "compile/split/partition.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/error.h"
#include "compile/split/parts.h"
#include "compile/split/regions.h"
#include "fuse/dense_nodes.h"

namespace amble::compiler {
namespace {

using graph::Node;

// Costs are in host multiply-adds.
constexpr double element_cost = 4;
constexpr double forced_gain = 1e13;
// Rounding after the last layer goes straight into the results, with no later layer to average it
// out. So a node there is charged as if it moved this many more bytes for each element it rounds.
constexpr double rounding_harm = 2;
constexpr double host_share_to_warn = 0.1;
// Sending one node to the host can make the device refuse its neighbour, and each such step needs
// a new split. After this many, all nodes with the refused operators go to the host at once.
constexpr int most_patient_rounds = 24;

enum class Role {
  body,
  preamble,   // Only moves or scales the photo, which the Preprocessor does in passing.
  postamble,  // No layer follows it, so it is the decoder's work unless --cut says otherwise.
};

// An activation belongs to its layer if it only narrows the range that has to be quantized.
bool ends_layer(const Flow& flow, const Node& node) {
  return graph::clamps(node) || graph::is_any(node, {"LeakyRelu", "PRelu", "HardSwish"}) ||
         flow.in_swish(node);
}

std::vector<Role> find_roles(const Flow& flow, bool reads_photos) {
  const std::vector<Node>& nodes = flow.graph().nodes;
  std::vector<Role> roles;
  for (const bool in_body : leads_to_layer(flow)) {
    roles.push_back(in_body ? Role::body : Role::postamble);
  }
  const auto follows = [&](const Node& node, Role role, bool or_photo) {
    return std::ranges::all_of(flow.operands(node), [&](const std::string& value) {
      if (flow.writer(value) >= 0) return roles[flow.writer(value)] == role;
      return or_photo && value == flow.graph().inputs[0];
    });
  };
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = nodes[index];
    if (ends_layer(flow, node) && follows(node, Role::body, false)) roles[index] = Role::body;
    const bool scales = graph::is_any(node, {"Add", "Sub", "Mul", "Div", "Cast"}) &&
                        flow.operands(node).size() == 1;
    if (roles[index] == Role::body && (scales || graph::moves(node)) &&
        follows(node, Role::preamble, reads_photos)) {
      roles[index] = Role::preamble;
    }
  }
  return roles;
}

// The fused decoder computes a node only for the few rows that matter, which costs next to nothing.
// But a node that the tracer cannot fuse runs densely, and so does all of the postamble that feeds
// it. This gives those nodes, each with the reason.
std::map<int, std::string> find_dense_postamble(const Flow& flow, const std::vector<Role>& roles) {
  std::vector<int> postamble;
  for (int index = 0; index < std::ssize(roles); ++index) {
    if (roles[index] == Role::postamble) postamble.push_back(index);
  }
  const std::map<int, std::string> unfusable = fuse::find_unfusable(flow.graph(), postamble);
  std::map<int, std::string> dense;
  for (const int index : std::views::reverse(postamble)) {
    const Node& node = flow.graph().nodes[index];
    if (unfusable.contains(index)) dense[index] = text("{}: {}", node.label(), unfusable.at(index));
    if (!dense.contains(index)) continue;
    for (const std::string& value : node.reads()) {
      const int writer = flow.writer(value);
      if (writer >= 0 && roles[writer] == Role::postamble) dense.emplace(writer, dense.at(index));
    }
  }
  return dense;
}

class Partitioner {
 public:
  Partitioner(const Flow& flow, const Target& target, const PartitionOptions& options)
      : flow_(flow),
        nodes_(flow.graph().nodes),
        target_(target),
        cut_(options.cut),
        roles_(find_roles(flow, options.reads_photos)),
        dense_postamble_(find_dense_postamble(flow, roles_)),
        mixtures_(find_mixtures(flow, options.ranges)),
        reasons_(refusals(target, flow)),
        before_cut_(nodes_.size()) {
    for (const int index : options.too_sensitive) {
      reasons_[index] = "rounding it to 8 bits changes the results too much";
    }
  }

  Partition run() {
    follow_cut();
    Partition result = best_stages();
    for (int round = 0; bar_strays(result, round >= most_patient_rounds); ++round) {
      result = best_stages();
    }
    check_cut(result);
    weigh(result);
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      result.reasons.push_back(result.on_device(index) ? "" : reason_for(index, result));
    }
    return result;
  }

 private:
  bool is_cut(const std::string& value) const { return std::ranges::count(cut_, value) > 0; }

  Partition best_stages() {
    Gains gains;
    for (int index = 0; index < std::ssize(nodes_); ++index) gains.push_back(gain_of(index));
    return number_stages(choose_regions(flow_, gains, target_));
  }

  // A device may run an operator only next to another, such as an activation after its layer. This
  // sends to the host each node that a boundary has parted from that neighbour, and returns whether
  // there was one. With `by_kind`, every other node with the same operator goes too.
  bool bar_strays(const Partition& stages, bool by_kind) {
    std::map<std::string, std::string> barred;  // For each operator, a reason.
    for (const Part& part : split(flow_, stages)) {
      if (!part.on_device) continue;
      const std::vector<std::string> reasons = refusals(target_, Flow(part.graph));
      for (std::size_t i = 0; i < reasons.size(); ++i) {
        if (reasons[i].empty()) continue;
        reasons_[flow_.writer(part.graph.nodes[i].outputs[0])] = reasons[i];
        barred[part.graph.nodes[i].op] = reasons[i];
      }
    }
    for (std::size_t index = 0; by_kind && index < nodes_.size(); ++index) {
      const auto kind = barred.find(nodes_[index].op);
      if (kind != barred.end() && reasons_[index].empty()) reasons_[index] = kind->second;
    }
    return !barred.empty();
  }

  void follow_cut() {
    for (const std::string& value : cut_) {
      if (flow_.writer(value) < 0) {
        fail(ErrorCode::invalid_argument,
             "--cut names '{}', which no node computes once layers are folded; give the name of a "
             "node's output, at the end of its layer",
             value);
      }
      before_cut_[flow_.writer(value)] = true;
    }
    for (int index = static_cast<int>(nodes_.size()) - 1; index >= 0; --index) {
      if (!before_cut_[index]) continue;
      for (const std::string& value : nodes_[index].reads()) {
        if (flow_.writer(value) >= 0) before_cut_[flow_.writer(value)] = true;
      }
    }
    std::vector<bool> after_cut(nodes_.size());
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      for (const std::string& value : nodes_[index].reads()) {
        const bool past =
            is_cut(value) || (flow_.writer(value) >= 0 && after_cut[flow_.writer(value)]);
        if (past && !before_cut_[index]) after_cut[index] = true;
      }
      if (after_cut[index]) reasons_[index] = "it lies after --cut";
    }
  }

  const Mixture* mixture_at(const Node& node) const {
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const std::string& value : *values) {
        if (const auto found = mixtures_.find(value); found != mixtures_.end()) {
          return &found->second;
        }
      }
    }
    return nullptr;
  }

  std::optional<double> gain_of(int index) {
    const Node& node = nodes_[index];
    const Mixture* mixture = before_cut_[index] ? nullptr : mixture_at(node);
    if (reasons_[index].empty() && mixture != nullptr) reasons_[index] = mixture->describe();
    if (!reasons_[index].empty()) return std::nullopt;
    if (std::ranges::any_of(node.outputs, [&](const auto& value) { return is_cut(value); })) {
      return forced_gain;
    }
    double elements = 0;
    for (const std::string& value : node.outputs) {
      elements += static_cast<double>(flow_.elements(value));
    }
    const double dense_cost = flow_.multiply_adds(node) + element_cost * elements;
    if (roles_[index] == Role::body || (before_cut_[index] && roles_[index] == Role::postamble)) {
      return dense_cost;
    }
    if (graph::selects(node)) {
      // Such a node costs and rounds nothing, and the charge only keeps it on the host in a tie. A
      // row of them is charged once, since a charge for each would slow the search.
      const int before = flow_.writer(node.inputs[0]);
      const bool in_row =
          before >= 0 && roles_[before] == Role::postamble && graph::selects(nodes_[before]);
      return in_row ? 0 : -1;
    }
    const double saved = dense_postamble_.contains(index) ? dense_cost : 0;
    return saved - 1 - rounding_harm * target_.byte_cost * elements;
  }

  // A host node runs as late as it can, so that all that feeds no device ends up in the tail.
  Partition number_stages(const std::vector<std::vector<int>>& lists) const {
    Partition result{.stages = std::vector<int>(nodes_.size()),
                     .last_stage = static_cast<int>(lists.size()) - 1};
    for (int stage = 0; stage < std::ssize(lists); ++stage) {
      for (const int index : lists[stage]) result.stages[index] = stage;
    }
    for (int index = static_cast<int>(nodes_.size()) - 1; index >= 0; --index) {
      if (result.on_device(index)) continue;
      int latest = result.last_stage;
      for (const std::string& value : nodes_[index].outputs) {
        for (const int reader : flow_.readers(value)) {
          latest = std::min(latest, result.stages[reader] / 2 * 2);
        }
      }
      result.stages[index] = latest;
    }
    return result;
  }

  std::string reason_for(int index, const Partition& result) const {
    if (!reasons_[index].empty()) return reasons_[index];
    if (roles_[index] == Role::preamble) return "it only moves or scales the photo's pixels";
    if (const auto dense = dense_postamble_.find(index); dense != dense_postamble_.end()) {
      return text("no layer follows it, so it stays in float, but it cannot be fused ({})",
                  dense->second);
    }
    if (roles_[index] == Role::postamble) {
      return "no layer follows it, so the decoder does it in float";
    }
    if (result.last_stage / 2 < target_.regions) {
      return "its transfers would cost more than it saves";
    }
    return text("{} has only {} region(s), and other nodes gain more", target_.name,
                target_.regions);
  }

  void check_cut(Partition& result) const {
    for (const std::string& value : cut_) {
      const int writer = flow_.writer(value);
      if (!result.on_device(writer)) {
        fail(ErrorCode::unsupported, "the device cannot end at '{}': {}; cut earlier", value,
             reason_for(writer, result));
      }
    }
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      const auto found = mixtures_.find(nodes_[index].outputs[0]);
      if (!result.on_device(index) || found == mixtures_.end()) continue;
      if (found->first != found->second.origin) continue;
      result.warnings.push_back(text("--cut does harm: {}; cut before that {}",
                                     found->second.describe(), nodes_[index].op));
    }
  }

  // The first refused node between layers. One before all layers, such as an embedding, keeps no
  // layer off the device.
  std::string first_obstacle() const {
    std::vector<bool> reached(nodes_.size());
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      const auto after_layer = [&](const std::string& value) {
        return flow_.writer(value) >= 0 && reached[flow_.writer(value)];
      };
      reached[index] = is_layer(flow_, node) || std::ranges::any_of(node.reads(), after_layer);
      if (!reached[index] || reasons_[index].empty() || roles_[index] != Role::body) continue;
      return text("; the first obstacle is {}: {}", node.label(), reasons_[index]);
    }
    return {};
  }

  void weigh(Partition& result) const {
    double total = 0;
    double on_device = 0;
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      total += flow_.multiply_adds(nodes_[index]);
      if (result.on_device(index)) on_device += flow_.multiply_adds(nodes_[index]);
    }
    result.device_share = total > 0 ? on_device / total : 0;
    if (result.device_share >= 1 - host_share_to_warn) return;
    result.warnings.push_back(text(
        "{:.0f}% of the multiply-adds run on the host{}; `amble inspect MODEL.onnx --target` gives "
        "each node's reason",
        100 * (1 - result.device_share), first_obstacle()));
  }

  const Flow& flow_;
  const std::vector<Node>& nodes_;
  const Target& target_;
  const std::vector<std::string>& cut_;
  std::vector<Role> roles_;
  std::map<int, std::string> dense_postamble_;
  std::map<std::string, Mixture> mixtures_;
  std::vector<std::string> reasons_;  // Why a node must stay on the host.
  std::vector<bool> before_cut_;
};

}  // namespace

Partition partition(const Flow& flow, const Target& target, const PartitionOptions& options) {
  return Partitioner(flow, target, options).run();
}

bool crosses_stages(const Flow& flow, const Partition& partition, const std::string& value) {
  const int writer = flow.writer(value);
  const auto elsewhere = [&](int reader) {
    return writer < 0 || partition.stages[reader] != partition.stages[writer];
  };
  return flow.is_output(value) || std::ranges::any_of(flow.readers(value), elsewhere);
}

}  // namespace amble::compiler
