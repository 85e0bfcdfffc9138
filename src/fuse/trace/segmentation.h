#pragma once

#include <string>

#include "fuse/trace/tracer.h"

namespace amble::fuse {

/// How a segment task reads the output that it names.
struct SegmentationForm {
  bool channels_last = false;  ///< The output is NHWC, and not NCHW or NHW.
  bool masks = false;          ///< Each plane is compared with a threshold, not with the others.
};

/// The last nodes of a segmentation tail, whose work the decoder does in a quicker way of its own.
struct SegmentationEnd {
  std::string tensor;                   ///< The tensor that those nodes start from.
  const graph::Node* resize = nullptr;  ///< Their Resize of the pixels, if they have one.
  bool holds_labels = false;            ///< `tensor` holds class numbers and not scores.
  bool channels_last = false;           ///< `tensor` is NHWC.
  bool holds_logits = false;            ///< For masks: they have a Sigmoid.
};

/// Walks back from an output over an ArgMax, whatever keeps the order of the classes, and one
/// Resize. For masks the values themselves matter, so only a Sigmoid is passed on the way to the
/// Resize. The walk stops there, since resizing sigmoids differs from taking the sigmoid of resized
/// values.
SegmentationEnd find_segmentation_end(const TraceContext& context, const std::string& output,
                                      bool holds_labels, SegmentationForm form = {});

}  // namespace amble::fuse
