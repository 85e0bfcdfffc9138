#pragma once

#include <string>
#include <vector>

#include "fuse/fuse.h"
#include "host/decode/detector.h"
#include "support/raw_frame.h"
#include "support/reference_detector.h"

namespace amble::test {

inline constexpr Size fixture_size = {96, 64};

/// Reads a graph in ONNX text, adding the header.
graph::Graph tail_from(const std::string& graph, Size input_size = fixture_size);

/// The tail's outputs for a frame, from ONNX Runtime. The frame's tensors are its inputs, in order.
std::vector<Tensor> dense_outputs(const graph::Graph& tail, const RawFrame& frame);

/// Plain float32 tensors for the tail's inputs.
std::vector<TensorSpec> float_inputs(const graph::Graph& tail);

/// A frame of values that are spread evenly between two numbers.
RawFrame random_frame(const std::vector<TensorSpec>& tensors, double lowest, double highest,
                      unsigned seed = 1);

/// The rows of a [1, columns, rows] head: cxcywh, the objectness if any, the classes, the extras.
std::vector<DenseRow> rows_of(const Tensor& head, int classes, bool objectness = false);

/// How much of its last frame a fused detector computed.
host::Detector::Work work_of(Decoder& decoder);

/// The nodes that turn the inputs box8, box16, box32 and cls8, cls16, cls32 of a head with 16-bin
/// distribution boxes into `xywh` [1,4,N], `cls` [1,classes,N], `cell` [1,2,N] and `stride` [1,N].
struct DistributionHead {
  int classes = 80;
  Size size = fixture_size;

  int rows() const;
  std::string inputs() const;
  std::string nodes() const;

  /// The whole tail, with the output `out` [1, 4 + classes, N].
  graph::Graph tail() const;
  Task task() const;
};

}  // namespace amble::test
