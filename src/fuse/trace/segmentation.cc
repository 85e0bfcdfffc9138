#include "fuse/trace/segmentation.h"

#include <algorithm>

#include "base/element.h"
#include "graph/operators.h"

namespace amble::fuse {
namespace {

using graph::Node;

bool over_channels(const Node& node, const Shape& input, bool channels_last,
                   std::int64_t default_axis) {
  const auto axis = node.attribute<std::int64_t>("axis", default_axis);
  return input.size() == 4 && (axis + 4) % 4 == (channels_last ? 3 : 1);
}

// The batch, height and width of an image. Empty for any other shape.
Shape pixels_of(const Shape& shape, bool channels_last) {
  if (shape.size() != 4) return shape.size() == 3 ? shape : Shape{};
  return channels_last ? Shape{shape[0], shape[1], shape[2]} : Shape{shape[0], shape[2], shape[3]};
}

std::int64_t planes_of(const Shape& shape, bool channels_last) {
  return shape.size() == 4 ? shape[channels_last ? 3 : 1] : 1;
}

bool keeps_order(const TraceContext& context, const Node& node) {
  if (graph::is_any(node, {"Sigmoid", "Tanh", "Exp", "Identity"})) return true;
  if (!graph::is_any(node, {"Mul", "Div", "Add", "Sub"})) return false;
  const Tensor* constant = context.info(node.inputs[1]).constant;
  if (constant == nullptr || constant->type != ElementType::float32) return false;
  const std::vector<double> numbers = to_doubles(*constant);
  return numbers.size() == 1 && (numbers[0] > 0 || graph::is_any(node, {"Add", "Sub"}));
}

// Each of these says whether the walk can pass a node whose input has the shape `from` and whose
// output has the shape `to`. If so, it changes `end` to describe the input.

bool pass_transpose(const Node& node, SegmentationEnd& end) {
  const Shape undoes = end.channels_last ? Shape{0, 2, 3, 1} : Shape{0, 3, 1, 2};
  if (!node.is("Transpose") || node.attribute<Shape>("perm", {}) != undoes) return false;
  end.channels_last = !end.channels_last;
  return true;
}

// For an output of one plane, whose node may add, drop or reduce the axis of the channels.
bool pass_to_one_plane(const Node& node, const Shape& from, const Shape& to, SegmentationEnd& end) {
  if (planes_of(to, end.channels_last) != 1) return false;
  for (const bool last : {false, true}) {
    if (pixels_of(from, last) != pixels_of(to, end.channels_last)) continue;
    const bool several = planes_of(from, last) > 1;
    const bool chooses =
        several && end.holds_labels && node.is("ArgMax") && over_channels(node, from, last, 0);
    const bool reshapes =
        !several && (graph::reshapes(node) || (end.holds_labels && node.is("Cast")));
    if (!chooses && !reshapes) continue;
    end.channels_last = last;
    end.holds_labels = end.holds_labels && !chooses;
    return true;
  }
  return false;
}

bool pass_function(const TraceContext& context, const Node& node, const Shape& from, bool masks,
                   SegmentationEnd& end) {
  if (masks) {
    if (!node.is("Sigmoid") || end.holds_logits) return node.is("Identity");
    end.holds_logits = true;
    return true;
  }
  if (!graph::is_any(node, {"Softmax", "LogSoftmax"})) return keeps_order(context, node);
  return over_channels(node, from, end.channels_last, -1);
}

bool can_fuse_resize(const Node& node, const Shape& from, const Shape& to,
                     const SegmentationEnd& end) {
  const bool only_pixels = from.size() == 4 && from[0] == to[0] &&
                           planes_of(from, end.channels_last) == planes_of(to, end.channels_last);
  const bool blends = node.attribute<std::string>("mode", "nearest") != "nearest";
  return only_pixels && !(end.holds_labels && blends);
}

}  // namespace

SegmentationEnd find_segmentation_end(const TraceContext& context, const std::string& output,
                                      bool holds_labels, SegmentationForm form) {
  const SegmentationEnd start = {
      .tensor = output, .holds_labels = holds_labels, .channels_last = form.channels_last};
  SegmentationEnd end = start;
  while (const Node* node = context.info(end.tensor).producer) {
    const graph::ValueType* before =
        node->has_input(0) ? context.info(node->inputs[0]).type : nullptr;
    if (before == nullptr) break;
    const Shape& from = before->shape;
    const Shape& to = context.info(end.tensor).type->shape;
    if (node->is("Resize") && can_fuse_resize(*node, from, to, end)) {
      end.tensor = node->inputs[0];
      end.resize = node;
      return end;
    }
    const bool passed =
        pass_transpose(*node, end) || pass_to_one_plane(*node, from, to, end) ||
        (!end.holds_labels && from == to && pass_function(context, *node, from, form.masks, end));
    if (!passed) break;
    end.tensor = node->inputs[0];
  }
  // With no Resize, a Sigmoid is best left in the program, where it becomes a look-up in a table.
  return form.masks ? start : end;
}

}  // namespace amble::fuse
