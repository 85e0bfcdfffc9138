#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "amble/tensor.h"
#include "graph/edit.h"
#include "graph/graph.h"

namespace amble::infer {

/// Writes a float32 graph node by node. Each call returns the name of the value that it adds.
class GraphWriter {
 public:
  explicit GraphWriter(const std::vector<TensorSpec>& inputs);

  std::string node(const std::string& op, std::vector<std::string> inputs,
                   decltype(graph::Node::attributes) attributes = {});
  std::string floats(const Shape& shape, const std::vector<double>& values);
  std::string reshape(const std::string& value, const Shape& shape);
  std::string transpose(const std::string& value, const Shape& order);
  std::string slice(const std::string& value, std::int64_t axis, std::int64_t first,
                    std::int64_t count);
  std::string concat(const std::vector<std::string>& values, std::int64_t axis);
  std::string sum(const std::string& value, std::int64_t axis);

  /// Makes the value an output, named `name` if that is free.
  std::string output(const std::string& value, const std::string& name);

  /// The graph so far, normalised.
  graph::Graph finished() const;

 private:
  std::string constant(Tensor value);
  std::string integers(const Shape& values);

  graph::Graph graph_;
  graph::NameSet names_;
};

}  // namespace amble::infer
