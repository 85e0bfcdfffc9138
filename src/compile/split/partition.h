#pragma once

#include <string>
#include <vector>

#include "compile/flow.h"
#include "compile/ranges.h"
#include "compile/target/target.h"

namespace amble::compiler {

/// Where each node runs. Stages are numbered in running order: even ones are the host's and may be
/// empty, odd ones are the device's, and the last is even.
struct Partition {
  std::vector<int> stages;           ///< For each node.
  std::vector<std::string> reasons;  ///< For each node, why it is on the host.
  int last_stage = 0;
  double device_share = 0;            ///< Of the multiply-adds, from 0 to 1.
  std::vector<std::string> warnings;  ///< That much work stays on the host, or a cut does harm.

  bool on_device(int node) const { return node >= 0 && stages[node] % 2 == 1; }
};

struct PartitionOptions {
  Ranges ranges;                   ///< May be empty, or cover only some values.
  std::vector<std::string> cut;    ///< Values at which the device must stop.
  bool reads_photos = false;       ///< Moving and scaling the first input is then free on the host.
  std::vector<int> too_sensitive;  ///< Nodes that stay on the host for the sake of accuracy.
};

/// Gives the device what it can run, and chooses the boundaries by cost.
Partition partition(const Flow& flow, const Target& target, const PartitionOptions& options);

/// Whether the value is an output of the graph, or is read in another stage than it is written in.
bool crosses_stages(const Flow& flow, const Partition& partition, const std::string& value);

}  // namespace amble::compiler
