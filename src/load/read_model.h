#pragma once

#include <filesystem>

#include "load/open_plan.h"

namespace amble::load {

/// Reads a package, a vendor's build, or another file with `options.tensors`, and binds its tail to
/// the device's outputs. The options that only change settings are left to open_stages.
OpenPlan read_model(const std::filesystem::path& path, const LoadOptions& options);

/// Whether the task selects an output of `tail`. One for a model's own outputs is of no use once a
/// tail has replaced them.
bool still_fits(const Task& task, const graph::Graph& tail);

/// Replaces the model's tail by a graph that has the same inputs.
void replace_tail(OpenPlan& model, const graph::Graph& tail);

}  // namespace amble::load
