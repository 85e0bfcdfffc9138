#pragma once

#include "fuse/trace/tracer.h"
#include "host/program/selector.h"

namespace amble::fuse {

/// Sets the detections and the selection of the context's program.
///
/// If the task's rows are the results of a TopK, the sheet's rows are those that the TopK chooses
/// from, and the choice is made among the survivors of the gate. That is right only if the score
/// never falls as the TopK's key rises; where this cannot be shown, the TopK is the obstacle.
std::optional<Obstacle> trace_detections(TraceContext& context, const Task& task,
                                         const host::ByRole<host::Cells>& cells);

}  // namespace amble::fuse
