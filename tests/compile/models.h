#pragma once

#include <random>
#include <string>
#include <vector>

#include "amble/compile.h"
#include "compile/split/parts.h"
#include "graph/graph.h"

namespace amble::test {

/// Parses ONNX text. Inputs whose names start with "w_" become seeded random weights.
graph::Graph model_from(const std::string& source);

Tensor random_tensor(const std::string& name, const Shape& shape, std::mt19937& random,
                     double spread = 1);

/// Seeded random values for every input.
Samples random_samples(const graph::Graph& graph, int count);

/// Runs the parts one after another, and returns the last one's outputs.
std::vector<Tensor> run_parts(const std::vector<compiler::Part>& parts,
                              const std::vector<Tensor>& inputs);

/// The root mean square of the difference, over that of `expected`.
double relative_error(const Tensor& expected, const Tensor& actual);

/// A profile with the given members, for int8 and dense layouts unless they say otherwise.
std::string profile(const std::string& members);

/// A detector's head in the style of YOLOv8, with 20 classes, for a photo 32 wide and 16 high.
extern const char* const small_detector;
extern const Task small_detector_task;

}  // namespace amble::test
