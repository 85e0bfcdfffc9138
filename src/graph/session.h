#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace amble::graph {

/// The newest opset that the ONNX Runtime which Amble is built with accepts.
inline constexpr std::int64_t newest_runtime_opset = 25;

/// The opset to state to ONNX Runtime for a graph of `opset`. The later ones that ONNX knows only
/// add operators and types, and ONNX Runtime names any of those that a graph uses.
std::int64_t runtime_opset(std::int64_t opset);

struct ModelAsWritten;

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
  /// The session has its own copy of the weights. Moving the graph in frees those that nothing else
  /// shares, before that copy is made.
  explicit Session(Graph graph, const SessionOptions& options = {});

  /// Runs the model node by node, on the CPU.
  explicit Session(const ModelAsWritten& model);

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

}  // namespace amble::graph
