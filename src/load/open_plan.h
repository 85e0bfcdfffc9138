#pragma once

#include <filesystem>
#include <vector>

#include "amble/load.h"
#include "graph/graph.h"
#include "package/plan.h"

namespace amble {

/// A plan that is ready to run or to store: transforms and preambles are folded where they can be,
/// and tails are joined into its last stage.
struct OpenPlan {
  Plan plan;
  /// Computes all of the plan's outputs from its tensors of the same names. Beside the last stage's
  /// graph, it passes on the outputs that bypass that stage. It may have no nodes.
  Graph tail;
  /// For an MPK, the plan with a stage for each plugin that its manifest lists.
  std::optional<Plan> unfolded;
};

/// Opens any path that load_decoder takes, and infers the task if none is given or stored.
OpenPlan open_plan(const std::filesystem::path& path, const LoadOptions& options = {});

/// The same, but a plan with no task stays without one.
OpenPlan open_stages(const std::filesystem::path& path, const LoadOptions& options = {});

/// For users of a whole plan, which `options.tensors` changes only if the path is an ONNX graph.
void refuse_unused_tensors(const std::filesystem::path& path, const LoadOptions& options);

/// Gives the plan a task, if it has none, and the labels in the tail's metadata.
void complete_task(OpenPlan& model);

/// The decoder that the plan's Postamble and `engine` ask for, on `tensors`: Plan::decoder_tensors,
/// or another description of them.
Decoder plan_decoder(const OpenPlan& model, std::vector<TensorSpec> tensors, Engine engine);

/// Throws if something that Amble cannot run stands between the accelerator's buffers and the tail.
void require_decodable(const Plan& plan);

}  // namespace amble
