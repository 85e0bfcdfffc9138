#include "fuse/trace/segmentation.h"

#include <algorithm>

#include "base/element.h"
#include "graph/operators.h"

namespace amble {
namespace {

bool over_channels(const Node& node, const Shape& input, std::int64_t default_axis) {
  const auto axis = node.attribute<std::int64_t>("axis", default_axis);
  return input.size() == 4 && (axis == 1 || axis == -3);
}

bool keeps_pixels(const Shape& input, const Shape& output) {
  return (input.size() == 3 || input.size() == 4) &&
         std::equal(input.end() - 2, input.end(), output.end() - 2) && input[0] == output[0];
}

bool keeps_order(const TraceContext& context, const Node& node) {
  if (is_any(node, {"Sigmoid", "Tanh", "Exp", "Identity"})) return true;
  if (!is_any(node, {"Mul", "Div", "Add", "Sub"})) return false;
  const Tensor* constant = context.info(node.inputs[1]).constant;
  if (constant == nullptr || constant->type != ElementType::float32) return false;
  const std::vector<double> numbers = to_doubles(*constant);
  return numbers.size() == 1 && (numbers[0] > 0 || is_any(node, {"Add", "Sub"}));
}

}  // namespace

SegmentationEnd find_segmentation_end(const TraceContext& context, const std::string& output,
                                      bool holds_labels) {
  SegmentationEnd end = {.tensor = output, .holds_labels = holds_labels};
  while (const Node* node = context.info(end.tensor).producer) {
    const ValueType* before = node->has_input(0) ? context.info(node->inputs[0]).type : nullptr;
    if (before == nullptr) break;
    const Shape& from = before->shape;
    const Shape& to = context.info(end.tensor).type->shape;
    if (is_any(*node, {"Resize"})) {
      const bool only_pixels =
          from.size() == 4 && std::equal(from.begin(), from.begin() + 2, to.begin());
      const bool blends = node->attribute<std::string>("mode", "nearest") != "nearest";
      if (!only_pixels || (end.holds_labels && blends)) break;
      end.tensor = node->inputs[0];
      end.resize = node;
      break;
    }
    if (!keeps_pixels(from, to)) break;
    if (end.holds_labels && is_any(*node, {"ArgMax"}) && over_channels(*node, from, 0) &&
        from[1] > 1) {
      end.holds_labels = false;
      end.chooses = true;
    } else if (end.holds_labels) {
      if (!is_any(*node, {"Cast", "Identity", "Squeeze", "Unsqueeze", "Reshape"})) break;
    } else if (is_any(*node, {"Softmax", "LogSoftmax"}) && over_channels(*node, from, -1)) {
      end.chooses = true;
    } else if (from != to || !keeps_order(context, *node)) {
      break;
    }
    end.tensor = node->inputs[0];
  }
  return end;
}

}  // namespace amble
