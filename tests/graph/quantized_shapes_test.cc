#include <gmock/gmock.h>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "graph/onnx_io.h"
#include "graph/session.h"
#include "support/errors.h"

namespace amble {
namespace {

// The output's declared shape is open, as in a file that was exported with a symbolic batch.
graph::Graph with_quantized_node(const std::string& node, const std::string& type = "uint8") {
  return graph::parse_graph(text(R"(<ir_version: 8, opset_import: ["": 18, "com.microsoft": 1]>
      g (uint8[N,2,4,6] q) => ({}[] y)
        <float s = {{0.05}}, uint8 z = {{128}}, uint8[1,6] row = {{1, 2, 3, 4, 5, 6}}>
        {{ flat = Flatten<axis = 3>(q)  y = com.microsoft.{} }})",
                                 type, node),
                            "quantized.onnx");
}

void expect_type_that_onnx_runtime_gives(const graph::Graph& graph) {
  const graph::ValueType* inferred = graph.fixed_type("y");
  ASSERT_NE(inferred, nullptr);
  const Tensor codes = make_tensor(ElementType::uint8, {1, 2, 4, 6}, std::vector<double>(48, 130));
  std::vector<Tensor> outputs;
  graph::Session(graph).run({&codes, 1}, outputs);
  EXPECT_EQ(inferred->shape, outputs[0].shape);
  EXPECT_EQ(inferred->type, outputs[0].type);
}

TEST(QuantizedShapes, AreThoseThatOnnxRuntimeGives) {
  for (const char* node : {
           "QLinearAdd(q, s, z, q, s, z, s, z)",
           "QLinearMul(row, s, z, q, s, z, s, z)",
           "QLinearConcat<axis = 2>(s, z, q, s, z, q, s, z, q, s, z)",
           "QLinearAveragePool<kernel_shape = [2, 2], strides = [2, 2]>(q, s, z, s, z)",
           "QLinearGlobalAveragePool<channels_last = 0>(q, s, z, s, z)",
           "QLinearLeakyRelu<alpha = 0.1>(q, s, z, s, z)",
           "QLinearSigmoid(q, s, z, s, z)",
           "QLinearSoftmax<axis = 1, opset = 13>(q, s, z, s, z)",
           "QGemm<transB = 1>(flat, s, z, row, s, z, , s, z)",
       }) {
    SCOPED_TRACE(node);
    expect_type_that_onnx_runtime_gives(with_quantized_node(node));
  }
  expect_type_that_onnx_runtime_gives(
      with_quantized_node("QGemm<transB = 1>(flat, s, z, row, s, z)", "float"));
}

TEST(QuantizedShapes, OperandsThatDoNotSuitAreRefused) {
  for (const char* node : {
           "QLinearConcat<axis = 2>(s, z)",
           "QLinearAveragePool<kernel_shape = [2, 2], strides = [0, 2]>(q, s, z, s, z)",
           "QGemm(flat, s, z, row, s, z)",
           "QGemm(flat)",
           "QLinearAdd(q, s, z, flat, s, z, s, z)",
       }) {
    EXPECT_THAT(test::error_of([&] { with_quantized_node(node); }),
                ::testing::HasSubstr("quantized.onnx"))
        << node;
  }
}

}  // namespace
}  // namespace amble
