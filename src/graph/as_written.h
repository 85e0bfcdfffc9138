#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "graph/onnx_io.h"

namespace amble::graph {

/// A model's file with its nodes as they were written, for ONNX Runtime to read by itself. That
/// gives a reference which owes nothing to Amble's conversions.
struct ModelAsWritten {
  std::string bytes;
  Graph ends;  ///< Only the model's inputs, with their types, and the names of its outputs.
  bool has_float16 = false;
};

/// The names of the values that a model's nodes compute.
std::set<std::string> read_computed_names(const std::filesystem::path& path);

/// The part of a model that computes `outputs`, for a file that read_graph accepts with `options`.
/// It changes only what ONNX Runtime needs in order to load that: inputs take their given shapes
/// and constants, weights in other files move in, an amble.Grid becomes its values, and an opset
/// outside ONNX Runtime's range is brought into it.
ModelAsWritten read_as_written(const std::filesystem::path& path, const ReadOptions& options,
                               const std::vector<std::string>& outputs);

}  // namespace amble::graph
