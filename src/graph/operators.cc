#include "graph/operators.h"

#include <string>
#include <unordered_map>

namespace amble::graph {

OperatorKind kind_of(const Node& node) {
  using enum OperatorKind;
  static const std::unordered_map<std::string_view, OperatorKind> table = {
      {"Bernoulli", random},
      {"Clip", clamp},
      {"Concat", join},
      {"Conv", product},
      {"ConvTranspose", product},
      {"DepthToSpace", rearrangement},
      {"DequantizeLinear", rounding},
      {"Dropout", random},
      {"Expand", rearrangement},
      {"Flatten", reshape},
      {"Gather", rearrangement},
      {"Gemm", product},
      {"GlobalMaxPool", extremum},
      {"Identity", reshape},
      {"If", control_flow},
      {"Loop", control_flow},
      {"MatMul", product},
      {"MaxPool", extremum},
      {"Multinomial", random},
      {"QuantizeLinear", rounding},
      {"RandomNormal", random},
      {"RandomNormalLike", random},
      {"RandomUniform", random},
      {"RandomUniformLike", random},
      {"ReduceMax", extremum},
      {"ReduceMin", extremum},
      {"Relu", clamp},
      {"Reshape", reshape},
      {"Scan", control_flow},
      {"SequenceMap", control_flow},
      {"Slice", rearrangement},
      {"SpaceToDepth", rearrangement},
      {"Split", rearrangement},
      {"Squeeze", reshape},
      {"Tile", rearrangement},
      {"Transpose", rearrangement},
      {"Unsqueeze", reshape},
  };
  const auto found = table.find(node.op);
  return node.domain.empty() && found != table.end() ? found->second : other;
}

bool moves(const Node& node) {
  using enum OperatorKind;
  const OperatorKind kind = kind_of(node);
  return kind == reshape || kind == rearrangement || kind == join;
}

bool selects(const Node& node) {
  using enum OperatorKind;
  if (node.is("Resize")) return node.attribute<std::string>("mode", "nearest") == "nearest";
  const OperatorKind kind = kind_of(node);
  return kind == reshape || kind == rearrangement || kind == extremum;
}

}  // namespace amble::graph
