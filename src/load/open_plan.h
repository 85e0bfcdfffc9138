#pragma once

#include <filesystem>
#include <vector>

#include "amble/load.h"
#include "graph/graph.h"
#include "plan/plan.h"

namespace amble::load {

/// A plan that is ready to run or to store: transforms and preambles are folded where they can be,
/// and tails are joined into its last stage.
struct OpenPlan {
  plan::Plan plan;
  /// Computes all of the plan's outputs from its tensors of the same names. Beside the last stage's
  /// graph, it passes on the outputs that bypass that stage. It may have no nodes.
  graph::Graph tail;
  /// The plan with every stage that its manifest lists, if that has transforms.
  std::optional<plan::Plan> unfolded;
  /// True while the task's labels are the ones that a package stores, which are kept as they are.
  bool has_stored_labels = false;
  std::optional<Labels> given_labels;
  Shape source_input;  ///< For a whole ONNX model with described tensors, the shape of its input.
};

/// Opens any path that load_decoder takes, and infers the task if none is given or stored.
OpenPlan open_plan(const std::filesystem::path& path, const LoadOptions& options = {});

/// The same, but a plan with no task stays without one.
OpenPlan open_stages(const std::filesystem::path& path, const LoadOptions& options = {});

/// The last step of open_stages: applies the task, the labels and the settings of `options`.
OpenPlan with_options(OpenPlan model, const LoadOptions& options);

/// For users of a whole plan, which `options.tensors` changes only if the file lacks tensors.
void refuse_unused_tensors(const std::filesystem::path& path, const LoadOptions& options);

/// Gives the plan a task, if it has none, and gives that its labels.
void complete_task(OpenPlan& model);

/// The bytes of the model's package, with a task and a row program as far as it can have them.
std::string package_bytes(OpenPlan model);

/// The decoder that the plan's Postamble and `engine` ask for, on `tensors`: Plan::decoder_tensors,
/// or another description of them.
Decoder plan_decoder(const OpenPlan& model, std::vector<TensorSpec> tensors, Engine engine);

/// Throws if something that Amble cannot run stands between the accelerator's buffers and the tail.
void require_decodable(const plan::Plan& plan);

}  // namespace amble::load
