#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "amble/compile.h"
#include "amble/verify.h"

namespace amble::compiler {

/// How a model would be split. Without calibration samples, that is as far as its graph tells.
struct SplitReport {
  struct HostNode {
    std::string name;
    std::string op;
    std::string reason;
  };

  struct Stage {
    std::string name;
    bool on_device = false;
    int nodes = 0;
    double multiply_adds = 0;
    std::map<std::string, int> ops;
    std::vector<HostNode> host_nodes;
  };

  struct Transfer {
    std::string tensor;
    Shape shape;
    std::string stage;  ///< The device's.
    bool to_device = false;
    std::int64_t bytes = 0;  ///< In the target's layout, padding included.
  };

  std::string model;
  std::string target;
  std::string measured;  ///< As in Target.
  std::vector<std::string> unconfirmed;
  double node_share = 0;  ///< On the device, from 0 to 1.
  double multiply_add_share = 0;
  std::vector<Stage> stages;
  std::vector<Transfer> transfers;
  std::vector<TensorNoise> noise;  ///< In the order of the graph. It takes samples.
};

SplitReport report_split(const std::filesystem::path& model, const CompileOptions& options);

}  // namespace amble::compiler
