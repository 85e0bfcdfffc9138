#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "amble/tensor.h"

// An ONNX graph as plain values. Only this layer sees protobuf.
namespace amble::graph {

/// The opset that older models are converted to.
inline constexpr std::int64_t oldest_opset = 18;

/// An attribute of a kind that Amble does not read (a subgraph, say), as serialized protobuf.
struct OpaqueAttribute {
  std::string bytes;
};

using Attribute = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>,
                               std::vector<float>, Tensor, OpaqueAttribute>;

struct Node {
  std::string op;
  std::vector<std::string> inputs;  ///< An omitted optional input is "".
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::string name;                   ///< May be empty. Only for messages.
  std::string domain;                 ///< Empty for ONNX's own operators.
  std::vector<std::string> captures;  ///< Values of the outer graph that its subgraphs read.

  /// The attribute, or `fallback` if it is absent or of another kind.
  template <typename T>
  T attribute(std::string_view key, const T& fallback) const {
    const auto found = attributes.find(key);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value != nullptr ? *value : fallback;
  }

  bool has_input(std::size_t index) const {
    return index < inputs.size() && !inputs[index].empty();
  }

  /// Whether this is ONNX's own operator of that name.
  bool is(std::string_view onnx_op) const { return domain.empty() && op == onnx_op; }

  /// Every value that the node needs: the inputs that are present, and the captures.
  std::vector<std::string> reads() const;

  /// For messages: "Softmax 'name'", with the first output's name if the node has none.
  std::string label() const;
};

struct ValueType {
  ElementType type = ElementType::float32;
  Shape shape;  ///< -1 for a size that is known only when the graph runs.

  bool fixed() const;

  /// As "float32 1x3x640x640".
  std::string describe() const;

  bool operator==(const ValueType&) const = default;
};

/// Copies are cheap, as they share the constants.
///
/// In a normalised graph, functions are inlined, the opset is at least 18, the inputs have fixed
/// shapes, and nodes that depend only on constants or shapes are folded. The one exception is a
/// DequantizeLinear of a constant, which stays so that quantized weights keep their codes.
struct Graph {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Node> nodes;  ///< Each comes after the nodes that it reads.
  std::map<std::string, std::shared_ptr<const Tensor>> constants;
  std::map<std::string, ValueType> types;       ///< Every value of known rank, constants too.
  std::map<std::string, std::int64_t> opsets;   ///< By domain.
  std::map<std::string, std::string> metadata;  ///< The model's metadata_props.

  /// Null if the value is not a constant.
  const Tensor* constant(const std::string& name) const;

  /// Null unless the value's shape is wholly known.
  const ValueType* fixed_type(const std::string& name) const;

  /// Adds or replaces a constant, and its type.
  void set_constant(const std::string& name, Tensor value);
};

}  // namespace amble::graph
