#pragma once

#include <optional>
#include <vector>

#include "amble/mpk.h"
#include "plan/plan.h"

namespace amble::mpk {

/// What a plugin says about its nodes: each as a dense tensor of codes, with no name.
struct Behaviour {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<plan::Copy> copies;  ///< Empty for a plugin that Amble cannot run.
};

/// A node of which nothing but the size is known.
TensorSpec opaque_bytes(std::int64_t size);

/// Reads a plugin's parameters, given what is known of its inputs. Throws, naming the plugin, if
/// they are malformed or disagree with the sizes of its nodes.
Behaviour behaviour_of(const Plugin& plugin, std::vector<TensorSpec> inputs);

}  // namespace amble::mpk
