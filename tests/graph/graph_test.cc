#include <gmock/gmock.h>

#include <cmath>

#include "base/element.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/strings.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "graph/onnx_rules.h"
#include "graph/operators.h"
#include "graph/pieces.h"
#include "graph/session.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using graph::Graph;
using graph::Session;

using ::testing::Each;
using ::testing::ElementsAre;

Graph parse(const std::string& body, int opset = 18, const graph::ReadOptions& options = {}) {
  return graph::parse_graph(
      text("<ir_version: 8, opset_import: [\"\": {}, \"local\": 1]> {}", opset, body), "test",
      options);
}

std::string ops(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.nodes.size());
  for (const graph::Node& node : graph.nodes) names.push_back(node.op);
  return join(names, " ");
}

std::vector<double> run(const Graph& graph, const std::vector<double>& values, int output = 0) {
  const graph::ValueType& type = graph.types.at(graph.inputs.at(0));
  std::vector<Tensor> outputs;
  Session(graph).run({{make_tensor(type.type, type.shape, values)}}, outputs);
  return to_doubles(outputs.at(output));
}

TEST(ReadGraph, FoldsShapeArithmeticOnceTheShapeIsGiven) {
  const std::string model = R"(g (float[N,1,H,W] x) => (float[N,?] y) {
    s = Shape(x)
    two = Constant<value_int=2>()
    three = Constant<value_int=3>()
    zero = Constant<value_int=0>()
    one = Constant<value_int=1>()
    h = Gather(s, two)
    w = Gather(s, three)
    count = Mul(h, w)
    range = Range(zero, count, one)
    anchors = Cast<to=1>(range)
    flat = Flatten(x)
    y = Add(flat, anchors)
  })";
  EXPECT_ERROR(parse(model), "symbolic dimensions (H, W); fix them, as in --shape x=1x1x640x640");
  EXPECT_ERROR(parse(model, 18, {.shapes = {{"z", {1}}}}), "the inputs are x");
  EXPECT_ERROR(parse(model, 18, {.shapes = {{"x", {1, 2}}}}), "needs 4 positive sizes");
  const Graph graph = parse(model, 18, {.shapes = {{"x", {1, 1, 2, 2}}}});
  EXPECT_EQ(ops(graph), "Flatten Add");
  EXPECT_EQ(graph.types.at("y").shape, (Shape{1, 4}));
  EXPECT_THAT(run(graph, {10, 10, 10, 10}), ElementsAre(10, 11, 12, 13));
}

TEST(ReadGraph, KeepsASymbolicBatchIfAsked) {
  const std::string model = "g (float[N,2] x) => (float[N,2] y) { y = Neg(x) }";
  EXPECT_EQ(parse(model).types.at("y").shape, (Shape{1, 2}));
  EXPECT_EQ(parse(model, 18, {.keep_batch = true}).types.at("y").shape, (Shape{-1, 2}));
}

TEST(ReadGraph, TurnsAnInputIntoAConstant) {
  const std::string model = R"(g (float[N,2] x, int64[M,2] size) => (float[N,2] y) {
    f = Cast<to=1>(size)
    y = Mul(x, f)
  })";
  const Graph graph = parse(model, 18, {.constants = {{"size", {3, 4}}}});
  EXPECT_THAT(run(graph, {1, 2}), ElementsAre(3, 8));
  EXPECT_ERROR(parse(model, 18, {.constants = {{"size", {1, 2, 3}}}}), "gives 3 values");
  EXPECT_ERROR(parse(model, 18, {.constants = {{"size", {1.5}}}}), "int64 cannot hold");
  EXPECT_ERROR(parse(model, 18, {.constants = {{"x", {NAN}}}}), "not finite");
  EXPECT_ERROR(parse(model, 18, {.shapes = {{"x", {1 << 27, 2}}}, .constants = {{"x", {1}}}}),
               "limit of 268435456 bytes");
}

TEST(ReadGraph, ConvertsOldOpsetsWithTheirMeaning) {
  // Before opset 13, Softmax spans every axis from `axis` on.
  const Graph graph = parse(R"(g (float[1,2,4] x) => (float[1,2,2] y) {
    part = Slice<starts=[0], ends=[2], axes=[2]>(x)
    y = Softmax<axis=1>(part)
  })",
                            9);
  EXPECT_EQ(graph.opsets.at(""), 18);
  EXPECT_THAT(run(graph, {1, 1, 9, 9, 1, 1, 9, 9}), Each(0.25));
}

TEST(ReadGraph, ConvertsALongGraphInPieces) {
  // Each Clip gains two constants, and the last node reads the first one's output.
  std::string body = "v0 = Neg(x) ";
  for (int i = 1; i <= 600; ++i) {
    body += text("v{} = Clip<min={}.0, max=9000.0>(v{}) ", i, i, i - 1);
  }
  const Graph graph = parse("g (float[2] x) => (float[2] y) {" + body + "y = Add(v600, v0) }", 9);
  graph::check_graph(graph);
  EXPECT_THAT(run(graph, {5, -700}), ElementsAre(595, 1400));
}

TEST(ReadGraph, InlinesFunctionsAndConstantBranches) {
  const Graph graph = parse(R"(g (float[2] x) => (float[2] y) <bool yes = {1}> {
    t = local.Twice(x)
    y = If(yes) <then_branch = a () => (float[2] r) { r = Neg(t) },
                 else_branch = b () => (float[2] r) { r = Abs(t) }>
  }
  <domain: "local", opset_import: ["": 18]> Twice (a) => (b) { b = Add(a, a) })");
  EXPECT_EQ(ops(graph), "Add Neg Identity");
  EXPECT_THAT(run(graph, {1, 2}), ElementsAre(-2, -4));
}

TEST(ReadGraph, KeepsTheCodesOfQuantizedWeights) {
  const Graph graph = parse(R"(g (float[2] x) => (float[2] y) <float[2] w = {2, 4}, float s = {2}> {
    q = QuantizeLinear(w, s)
    d = DequantizeLinear(q, s)
    y = Mul(x, d)
  })");
  EXPECT_EQ(ops(graph), "DequantizeLinear Mul");
  EXPECT_THAT(to_doubles(*graph.constant("q")), ElementsAre(1, 2));
}

TEST(ReadGraph, FoldsGrid) {
  const auto grid = [](const std::string& attributes, Size size) {
    return parse("g () => (float[] c, float[] s) { c, s = amble.Grid<" + attributes + ">() }", 18,
                 {.input_size = size});
  };
  const Graph plain = grid("strides=[8,16]", {.width = 24, .height = 8});
  EXPECT_THAT(to_doubles(*plain.constant("c")), ElementsAre(0, 0, 1, 0, 2, 0, 0, 0, 1, 0));
  EXPECT_THAT(to_doubles(*plain.constant("s")), ElementsAre(8, 8, 8, 16, 16));
  const Graph repeated = grid("strides=[8], size=[16,8], repeats=2, offset=0.5", {});
  EXPECT_THAT(to_doubles(*repeated.constant("c")), ElementsAre(.5, .5, .5, .5, .5, 1.5, .5, 1.5));
  EXPECT_ERROR(grid("strides=[8]", {}), "needs 'size'");
  EXPECT_ERROR(grid("strides=[0], size=8", {}), "needs 'strides'");
  EXPECT_ERROR(grid("stride=[8]", {}), "no attribute 'stride'");
}

TEST(ReadGraph, TakesTextAsEditorsSaveIt) {
  const Graph graph = graph::parse_graph(
      "\xEF\xBB\xBF# d\xC3\xA9j\xC3\xA0\r\ng (float[1] x) => (float[1] y) {\r\n\ty = "
      "Neg(x)\r\n}\r\n",
      "test");
  EXPECT_THAT(run(graph, {2}), ElementsAre(-2));
  EXPECT_ERROR(graph::parse_graph(std::string("\xFF\xFEg\0", 4), "a.txt"), "save it as UTF-8");
}

TEST(ReadGraph, GivesEveryValueOfTheSharedModelsAFixedShape) {
  AMBLE_SKIP_WITHOUT_SHARED();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(test::shared_dir())) {
    if (entry.path().extension() != ".onnx") continue;
    const Graph graph = graph::read_graph(entry.path());
    EXPECT_GE(graph.opsets.at(""), 18);
    for (const graph::Node& node : graph.nodes) {
      ASSERT_NE(graph.fixed_type(node.outputs[0]), nullptr) << entry.path() << node.label();
    }
    graph::check_graph(graph);
  }
}

TEST(CutGraph, TakesThePartBetweenValues) {
  const Graph graph = parse(R"(g (float[2] x) => (float[1] y) {
    a, b = Split<num_outputs=2>(x)
    c = Neg(a)
    y = Sub(c, b)
  })");
  const Graph part = graph::cut_graph(graph, {"x", "a"}, {"c", "a"});
  EXPECT_THAT(part.inputs, ElementsAre("a"));
  EXPECT_THAT(run(part, {3}, 0), ElementsAre(-3));
  EXPECT_THAT(run(part, {3}, 1), ElementsAre(3));
  EXPECT_THAT(run(graph::cut_graph(graph, {"a"}, {"a"}), {3}), ElementsAre(3));
  EXPECT_ERROR(graph::cut_graph(graph, {"a"}, {"y"}), "'x' with nothing to compute it");
  graph::check_graph(graph::cut_graph(graph, {"x", "a"}, {"y"}));
}

TEST(JoinGraphs, ReconcilesOpsetsNamesAndOpenShapes) {
  const test::ScratchDir scratch;
  for (const auto& [head_opset, tail_opset] : {std::pair(20, 11), std::pair(18, 21)}) {
    const Graph head = parse(R"(g (float[1,2] x) => (float[1,2] y, float[1,2] other) {
      t = Neg(x)
      y = Add(t, t)
      other = Abs(x)
    })",
                             head_opset);
    write_file(scratch / "tail.txt", text(R"(<ir_version: 8, opset_import: ["": {}]>
      g (float[B,N] x) => (float[] y) {{
        t = ReduceMax<keepdims=1>(x)
        y = Sub(x, t)
      }})",
                                          tail_opset));
    const Graph joined = graph::join_tail(head, scratch / "tail.txt", {});
    EXPECT_THAT(joined.outputs, ElementsAre("y", "other"));
    EXPECT_THAT(run(joined, {1, 3}), ElementsAre(0, -4));
    graph::check_graph(joined);
    EXPECT_ERROR(graph::join_graphs(head, parse("g (float[3] a) => (float[3] b) { b = Neg(a) }")),
                 "1x2");
  }
}

TEST(JoinGraphs, BindsByNameAndThenInOrder) {
  EXPECT_THAT(graph::bind_inputs({"b", "p", "q"}, {"a", "b", "c"}), ElementsAre("b", "a", "c"));
  EXPECT_ERROR(graph::bind_inputs({"p", "q"}, {"a"}), "input 'q'");
}

TEST(JoinGraphs, RenamesWhatSubgraphsCapture) {
  const Graph head = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }");
  const Graph tail = parse(R"(g (float[1] x) => (float[1] z) {
    c = Cast<to=9>(x)
    z = If(c) <then_branch = a () => (float[1] r) { r = Add(x, x) },
               else_branch = b () => (float[1] r) { r = Abs(x) }>
  })");
  EXPECT_THAT(run(graph::join_graphs(head, tail), {2}), ElementsAre(-4));
}

TEST(Session, ReturnsOutputsWhoseSizeDependsOnTheData) {
  const Graph graph = parse("g (float[3] x) => (int64[1,?] y) { y = NonZero(x) }");
  EXPECT_THAT(run(graph::parse_graph(graph::serialize_graph(graph), "copy"), {1, 0, 1}),
              ElementsAre(0, 2));
}

TEST(Session, RunsALongGraphInPieces) {
  // One value skips from the first piece to the last, and another is an output of the middle.
  std::string body = "v0 = Neg(x) ";
  for (int i = 1; i <= 3200; ++i) body += text("v{} = Add(v{}, one) ", i, i - 1);
  const Graph graph = parse("g (float[2] x) => (float[2] y, float[2] v1000) <float one = {1}> {" +
                            body + "y = Mul(v3200, v0) }");
  EXPECT_THAT(run(graph, {1, -2}), ElementsAre(-3199, 6404));
  EXPECT_THAT(run(graph, {1, -2}, 1), ElementsAre(999, 1002));
}

TEST(Pieces, KeepAQuantizedLayerWhole) {
  const Graph graph = parse(R"(g (uint8[2] x) => (uint8[2] y) <float s = {0.5}> {
    a = DequantizeLinear(x, s)
    b = Neg(a)
    c = QuantizeLinear(b, s)
    d = DequantizeLinear(c, s)
    e = Add(d, a)
    y = QuantizeLinear(e, s)
  })");
  const std::vector<Graph> pieces = graph::cut_into_pieces(graph, 2);
  ASSERT_EQ(pieces.size(), 2u);
  EXPECT_EQ(ops(pieces[0]), "DequantizeLinear Neg QuantizeLinear");
  EXPECT_EQ(ops(pieces[1]), "DequantizeLinear DequantizeLinear Add QuantizeLinear");
  EXPECT_THAT(pieces[1].inputs, ElementsAre("x", "c"));
}

TEST(Operators, HaveFactsOnlyInOnnxsOwnDomain) {
  EXPECT_TRUE(graph::moves({.op = "Concat"}));
  EXPECT_FALSE(graph::selects({.op = "Concat"}));
  EXPECT_TRUE(graph::selects({.op = "Resize"}));
  EXPECT_FALSE(graph::selects({.op = "Resize", .attributes = {{"mode", std::string("linear")}}}));
  EXPECT_FALSE(graph::moves({.op = "Concat", .domain = "local"}));
}

TEST(Session, GivesTheCauseOfARefusalFirst) {
  Graph graph = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }");
  graph.opsets[""] = 99;
  const std::string message = test::error_of([&] { const Session session(graph); });
  EXPECT_THAT(message,
              ::testing::StartsWith("ONNX Runtime cannot load the graph: ONNX Runtime only"));
}

TEST(Session, SurvivesIntegerDivisionsThatTrap) {
  const Graph graph = parse(R"(g (int32[4] x) => (int32[2] quotient, int32[2] rest) {
    a, b = Split<num_outputs=2>(x)
    quotient = Div(a, b)
    rest = Mod(a, b)
  })");
  EXPECT_THAT(run(graph, {7, 9, -1, 4}), ElementsAre(-7, 2));
  EXPECT_THAT(run(graph, {7, 9, -1, 4}, 1), ElementsAre(0, 1));
  EXPECT_THAT(run(graph, {7, INT32_MIN, 0, -1}), ElementsAre(7, INT32_MIN));
}

TEST(Session, QuantizedConvolutionDoesNotSaturate) {
  // Two products of 255 x 127 overflow the 16-bit lane of the default x86 kernel.
  const Graph graph = parse(R"(g (float[1,2,1,1] x) => (float[1,1,1,1] y)
      <float one = {1}, uint8 z = {0}, int8 wz = {0}, int8[1,2,1,1] w = {127,127}, float s = {510}> {
    xq = QuantizeLinear(x, one, z)
    xd = DequantizeLinear(xq, one, z)
    wd = DequantizeLinear(w, one, wz)
    c = Conv(xd, wd)
    q = QuantizeLinear(c, s, z)
    y = DequantizeLinear(q, s, z)
  })");
  EXPECT_THAT(run(graph, {255, 255}), ElementsAre(2 * 255 * 127));
}

TEST(Session, RunsInt8WeightsThatHaveNoZeroPoint) {
  for (const std::string type : {"int8", "uint8"}) {
    const Graph product = parse("g (" + type + R"([1,2] x) => (int32[1,1] y)
        <int8[2,1] w = {127,127}> { y = MatMulInteger(x, w) })");
    EXPECT_THAT(run(product, {127, 100}), ElementsAre(127 * 227));
  }
  const Graph scaled =
      parse(R"(g (float[2] x) => (float[2] y) <int8[2] w = {127,-127}, float s = {2}> {
    d = DequantizeLinear(w, s)
    y = Mul(x, d)
  })");
  EXPECT_THAT(run(scaled, {1, 2}), ElementsAre(254, -508));
}

}  // namespace
}  // namespace amble
