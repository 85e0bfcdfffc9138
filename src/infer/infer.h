#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "amble/geometry.h"
#include "amble/task.h"
#include "graph/graph.h"

namespace amble::infer {

struct Inferred {
  Task task;
  std::string basis;  ///< Such as "the model's metadata".
  /// Whether the format of the boxes is only the usual one, which exporters with the same metadata
  /// depart from.
  bool needs_trial = false;
};

/// The task that follows from what the tail computes and from its metadata, which the graph
/// overrules. No value where they leave a doubt. Where `tensors` describe inputs of the tail by
/// name, their quantized ranges tell the probabilities that the device has already made. `batch` is
/// the number of photos in one run.
std::optional<Inferred> task_from_graph(const graph::Graph& tail,
                                        const std::vector<TensorSpec>& tensors, std::int64_t batch);

/// The same for a tail that comes with no network to try. It reports the conclusion as a note, or
/// throws a bad_task Error that lists the outputs.
Task infer_task(const graph::Graph& tail, const std::vector<TensorSpec>& tensors = {});

/// The task's JSON on one line and without its labels, for a message.
std::string on_one_line(Task task);

/// ONNX text of a tail to start from, which takes the graph's outputs.
std::string tail_template(const graph::Graph& graph, Size input_size);

}  // namespace amble::infer
