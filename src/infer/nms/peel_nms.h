#pragma once

#include <optional>

#include "amble/geometry.h"
#include "amble/task.h"
#include "graph/graph.h"

namespace amble::infer {

/// A model whose own NMS has been moved out of its graph and into its task.
struct PeeledNms {
  /// The graph up to the NMS. It has the same inputs and metadata. Its outputs are tables of
  /// 1 x rows x columns, and the mask prototypes if there are any.
  graph::Graph graph;
  /// Reads `graph`, and gives the detections that the whole graph would.
  Task task;
  /// Reads the same detections from the outputs of the whole graph.
  Task whole_task;
};

/// Takes a NonMaxSuppression out of a normalised graph, together with the score filters before it
/// and the gathers, sorting and padding after it. Returns nothing if there is none, or if it cannot
/// show that the task gives what the graph does; the graph then has to run as it is.
///
/// An NMS works alike whichever axis comes first and whatever the units are, so it says nothing of
/// those. The tasks are written for pixels with x first. Further columns are mask coefficients if
/// they match a prototype output, and otherwise keypoints. The caller must check these three
/// things.
std::optional<PeeledNms> peel_nms(const graph::Graph& graph, Size input_size);

/// The same for a task that reads the outputs after the NMS, if it reads them as the graph means
/// them. The result's task takes its units and labels.
std::optional<PeeledNms> peel_nms_as_stated(const graph::Graph& graph, Size input_size,
                                            const Task& stated);

}  // namespace amble::infer
