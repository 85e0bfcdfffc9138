#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "host/program/row_program.h"

namespace amble::fuse {

struct TracedTail {
  /// Absent if no part of the tail can be traced.
  std::optional<host::RowProgram> program;
  /// The inputs of the program that a dense graph must compute first.
  std::vector<host::NamedShape> dense_outputs;
  /// The first node that could not be traced, and why. Empty if all of the tail is fused.
  std::string obstacle;
};

/// Throws if the task does not fit the tail's outputs.
TracedTail trace_tail(const graph::Graph& tail, const Task& task);

/// The named values with their shapes. A shape that is not known at all is {-1}.
std::vector<host::NamedShape> shapes_of(const graph::Graph& graph,
                                        const std::vector<std::string>& names);

bool have_fixed_shapes(const std::vector<host::NamedShape>& ports);

/// The ports as one frame sees them. For any task but raw, a tail whose inputs and outputs all lead
/// with the same batch is run on one sample at a time.
std::vector<host::NamedShape> for_one_frame(const graph::Graph& tail, const Task& task,
                                            std::vector<host::NamedShape> ports);

}  // namespace amble::fuse
