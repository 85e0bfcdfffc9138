#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/samples.h"
#include "graph/graph.h"
#include "graph/onnx_io.h"

// Reads a source model and feeds it, for all who run it in float.
namespace amble::infer {

/// Reads a source model, with float32 in place of float16.
graph::Graph read_source_graph(const std::filesystem::path& file,
                               const graph::ReadOptions& options);

/// Throws unless each input and output can be a buffer, which is narrower than a graph's value.
void require_usable_ports(const graph::Graph& graph, const std::filesystem::path& file);

/// The default way to make the first input from a photo. No value if that input takes none.
std::optional<Preprocessing> default_preprocessing(const graph::Graph& graph);

/// Turns samples into the inputs of a graph, which must outlive it.
class Feeder {
 public:
  Feeder(const graph::Graph& graph, std::optional<Preprocessing> preprocessing);

  /// The inputs of each call that the sample holds. A photo fills every place of a batch.
  std::vector<std::vector<Tensor>> calls(const Sample& sample);

 private:
  Tensor from_image(const Image& image);

  const graph::Graph& graph_;
  std::optional<Preprocessing> preprocessing_;
  std::optional<Preprocessor> preprocessor_;
};

}  // namespace amble::infer
