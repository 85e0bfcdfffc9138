#pragma once

#include <string>

#include "fuse/trace/tracer.h"

namespace amble {

/// The end of a segmentation tail that the label kernel does in its place.
struct SegmentationEnd {
  std::string tensor;            ///< What comes before it.
  const Node* resize = nullptr;  ///< The Resize of the pixels, if it has one.
  bool holds_labels = false;     ///< `tensor` holds class numbers and not scores.
  bool chooses = false;          ///< It has an ArgMax or a Softmax over the channels.
};

/// Walks back from an NCHW or NHW output over an ArgMax, whatever keeps the order of the classes,
/// and one Resize. Nothing before the Resize is passed, as interpolation does not commute with it.
SegmentationEnd find_segmentation_end(const TraceContext& context, const std::string& output,
                                      bool holds_labels);

}  // namespace amble
