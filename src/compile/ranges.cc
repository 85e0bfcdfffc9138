#include "compile/ranges.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace amble::compiler {
namespace {

using graph::Node;

// A part that is left fewer of the 255 steps than this is as good as lost.
constexpr float fewest_steps = 3;
// One such step changes a weight of a Softmax by a factor of e.
constexpr float widest_logit_step = 1;

std::optional<Mixture> mixture_of(const Node& node, const Ranges& ranges) {
  const auto whole = ranges.find(node.outputs[0]);
  if (whole == ranges.end()) return std::nullopt;
  const float step = whole->second.width() / 255;
  for (const std::string& part : node.inputs) {
    const auto found = ranges.find(part);
    const float width = found == ranges.end() ? 0 : found->second.width();
    if (width > 0 && width < fewest_steps * step) return Mixture{whole->first, part, width, step};
  }
  return std::nullopt;
}

// An attention mask puts huge negative numbers among the logits of a Softmax.
bool masks_logits(const Flow& flow, const Node& node, const Ranges& ranges) {
  if (!graph::is_any(node, {"Add", "Where"})) return false;
  const Node* reader = flow.only_reader(node.outputs[0]);
  const auto range = ranges.find(node.outputs[0]);
  return reader != nullptr && reader->is("Softmax") && range != ranges.end() &&
         range->second.width() / 255 > widest_logit_step;
}

}  // namespace

std::string Mixture::describe() const {
  return text("one scale over '{}' has steps of {:.3g}, but its part '{}' spans only {:.3g}",
              origin, step, narrow, narrow_width);
}

std::map<std::string, Mixture> find_mixtures(const Flow& flow, const Ranges& ranges) {
  std::map<std::string, Mixture> mixtures;
  for (const Node& node : flow.graph().nodes) {
    const bool mixes = node.is("Concat") || masks_logits(flow, node, ranges);
    std::optional<Mixture> mixture = mixes ? mixture_of(node, ranges) : std::nullopt;
    for (const std::string& value : node.inputs) {
      const bool passes_on =
          (graph::moves(node) || graph::selects(node)) && mixtures.contains(value);
      if (!mixture && passes_on) mixture = mixtures.at(value);
    }
    if (!mixture) continue;
    for (const std::string& value : node.outputs) mixtures[value] = *mixture;
  }
  return mixtures;
}

}  // namespace amble::compiler
