#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compile/check/chain.h"
#include "compile/prepare/prepared_model.h"

namespace amble::verifier {

using compiler::Chain;
using compiler::Values;

/// Where a source model's graph leaves the user's file. For a model that was compiled as it is,
/// the values are its outputs and nothing follows them.
struct FileBoundary {
  std::vector<std::string> values;  ///< The last that the file's own nodes compute.
  graph::Graph rest;                ///< What Amble or the user put after them, such as a tail.
  /// The scales of those inputs and values that the file may hold as codes, and the graph as reals.
  std::map<std::string, Quantization> codes;
};

FileBoundary find_file_boundary(const compiler::SourceModel& source);

/// Computes a source model's outputs by giving the user's file to ONNX Runtime, so that a fault in
/// how Amble reads or rewrites the file shows as a difference.
class SourceReference {
 public:
  /// Reads the file again, and needs none of the weights in `source`.
  SourceReference(const compiler::SourceModel& source, FileBoundary boundary);

  /// Takes and gives float32 where the file has float16.
  Values run(Values inputs) const;

  bool has_float16() const { return has_float16_; }

 private:
  graph::Graph ends_;
  std::map<std::string, Quantization> codes_;
  std::optional<graph::Session> file_;
  Chain rest_;
  bool has_float16_ = false;
};

}  // namespace amble::verifier
