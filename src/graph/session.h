#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace amble {

struct SessionOptions {
  int threads = 1;
  bool optimize = true;  ///< If false, the graph runs node by node, which is quicker to set up.
  /// An execution provider, as "CUDA" or "CUDAExecutionProvider", that must run every node.
  std::string provider = "CPU";
  std::map<std::string, std::string> provider_options;
  std::string provider_library;  ///< A library to register the provider from, if not built in.
};

/// Evaluates a graph on ONNX Runtime. Any number of threads may run it at once.
class Session {
 public:
  explicit Session(const Graph& graph, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Takes the graph's inputs in order and fills `outputs` with its outputs. Inputs are not
  /// copied, and outputs of fixed shape are written in place, reusing their memory.
  void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace amble
