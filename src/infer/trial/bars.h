#pragma once

#include "amble/samples.h"
#include "amble/task.h"
#include "graph/graph.h"
#include "infer/trial/photos.h"

namespace amble::infer {

/// Whether the bars of a letterbox make a detector put its boxes in the wrong places. A network
/// that regresses positions from the whole picture, and has never seen bars, may do that.
///
/// The same pixels are shown between two bars, and then at the top and at the bottom. The boxes of
/// any other detector move just as far as the pixels do. This uses the witness photo, and then as
/// many of `photos` as it needs. It is false if they show too few objects.
bool is_misled_by_bars(const graph::Graph& graph, const Task& task, const Samples& photos,
                       Preprocessing settings);

}  // namespace amble::infer
