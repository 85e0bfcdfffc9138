// Every rule of the tracer against ONNX Runtime, through the raw task.
#include <gtest/gtest.h>

#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "fuse/dense_nodes.h"
#include "fuse/tails.h"
#include "support/errors.h"

namespace amble::test {
namespace {

using graph::Graph;

// `nodes` compute y from a [1,4,6,10], b [1,4,6,10], and v [4,1,1], all between -3 and 3.
Graph graph_of(const std::string& nodes, std::string_view type = "float") {
  return tail_from(text(
      "(float[1,4,6,10] a, float[1,4,6,10] b, float[4,1,1] v) => ({}[] y) {{ {} }}", type, nodes));
}

void expect_same_tensor(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.shape, expected.shape);
  ASSERT_EQ(actual.type, expected.type);
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> wanted = to_doubles(expected);
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    ASSERT_NEAR(got[i], wanted[i], 1e-5 * std::max(1.0, std::abs(wanted[i]))) << "element " << i;
  }
}

void expect_fused(const std::string& nodes, std::string_view type = "float") {
  SCOPED_TRACE(nodes);
  const Graph tail = graph_of(nodes, type);
  const RawFrame frame = random_frame(float_inputs(tail), -3, 3);
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), {}, {}, Engine::fused);
  expect_same_tensor(frame.decoded_by(decoder).tensors.at(0), dense_outputs(tail, frame)[0]);
}

std::string ints(std::string_view name, std::string_view values) {
  return text("{} = Constant<value_ints = [{}]>() ", name, values);
}

std::string number(std::string_view name, float value) {
  return text("{} = Constant<value_float = {:#}>() ", name, value);
}

// A constant of the given shape, with unlike values.
std::string weights(std::string_view name, std::string_view shape, int count) {
  std::string values = "0.5";
  for (int i = 1; i < count; ++i) values += text(",{:.3f}", std::sin(i * 1.7));
  return text("{} = Constant<value = float[{}] {{{}}}>() ", name, shape, values);
}

TEST(Operators, OneInput) {
  for (const char* op : {"Abs",
                         "Acos",
                         "Asin",
                         "Atan",
                         "Ceil",
                         "Celu<alpha = 0.7>",
                         "Cos",
                         "Cosh",
                         "Dropout",
                         "Elu",
                         "Erf",
                         "Exp",
                         "Floor",
                         "Gelu",
                         "Gelu<approximate = \"tanh\">",
                         "HardSigmoid",
                         "HardSwish",
                         "Identity",
                         "LeakyRelu<alpha = 0.2>",
                         "Log",
                         "Mish",
                         "Neg",
                         "Reciprocal",
                         "Relu",
                         "Round",
                         "Selu",
                         "Sigmoid",
                         "Sign",
                         "Sin",
                         "Sinh",
                         "Softplus",
                         "Softsign",
                         "Sqrt",
                         "Tan",
                         "Tanh",
                         "ThresholdedRelu"}) {
    expect_fused(text("y = {}(a)", op));
  }
}

TEST(Operators, SeveralInputs) {
  for (const char* op : {"Add", "Div", "Mod<fmod = 1>", "Mul", "Pow", "PRelu", "Sub"}) {
    expect_fused(text("y = {}(a, v)", op));
  }
  for (const char* op : {"Max", "Mean", "Min", "Sum"}) expect_fused(text("y = {}(a, b, v)", op));
  expect_fused(number("k", 2) + "y = Pow(a, k)");
  expect_fused(number("lo", -1) + number("hi", 2) + "y = Clip(a, lo, hi)");
  expect_fused(number("hi", 2) + "y = Clip(a, , hi)");
  expect_fused(weights("w", "4", 4) + "s = Abs(w) y = BatchNormalization(a, w, s, w, s)");
}

TEST(Operators, ComparisonsAndLogic) {
  for (const char* op : {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}) {
    expect_fused(text("p = Round(a) q = Round(b) y = {}(p, q)", op), "bool");
  }
  for (const char* op : {"And", "Or", "Xor"}) {
    expect_fused(text("p = Less(a, b) r = Less(a, v) q = Not(r) y = {}(p, q)", op), "bool");
  }
  expect_fused("p = Less(a, v) y = Where(p, a, b)");
  expect_fused("p = Log(a) y = IsNaN(p)", "bool");
  expect_fused("r = Round(a) p = Div(b, r) y = IsInf<detect_negative = 0>(p)", "bool");
}

TEST(Operators, IntegersAndQuantization) {
  const std::string whole = number("k", 9) + "s = Mul(a, k) i = Cast<to = 7>(s) " + ints("d", "-4");
  expect_fused(whole + "y = Div(i, d)", "int64");
  expect_fused(whole + "y = Mod(i, d)", "int64");
  expect_fused(whole + "n = Neg(i) y = Cast<to = 9>(n)", "bool");
  expect_fused("y = Cast<to = 10>(a)", "float16");
  expect_fused(number("s", 0.02f) +
               "z = Constant<value = uint8 {100}>() q = QuantizeLinear(a, s, z) y = "
               "DequantizeLinear(q, s, z)");
  expect_fused(
      "s = Constant<value = float[4] {0.1, 0.01, 0.2, 0.03}>() z = Constant<value = int8[4] {1, "
      "-2, 3, 0}>() "
      "y = QuantizeLinear(a, s, z)",
      "int8");
}

TEST(Operators, Movement) {
  expect_fused("y = Transpose<perm = [2, 0, 3, 1]>(a)");
  expect_fused(ints("s", "3, 5, -1") + "r = Reshape(a, s) y = Transpose(r)");
  expect_fused(ints("k", "0") + "s = Squeeze(a, k) u = Unsqueeze(s, k) y = Flatten<axis = 3>(u)");
  expect_fused(ints("s", "-2, 1") + ints("e", "-100, 99") + ints("x", "3, 1") + ints("t", "-3, 2") +
               "y = Slice(a, s, e, x, t)");
  expect_fused(ints("s", "3, 7") + "p, y = Split<axis = -1>(a, s)");
  for (const int axis : {0, 1, 2, 3}) {
    expect_fused(text("e = Exp(b) y = Concat<axis = {}>(a, e, a)", axis));
  }
  expect_fused(ints("s", "2, 1, 3, 5") + "y = Expand(v, s)");
  expect_fused(ints("s", "1, 2, 3, 1") + "y = Tile(a, s)");
  for (const char* mode : {"constant", "edge", "reflect", "wrap"}) {
    expect_fused(ints("p", "0, 1, 2, 0, 0, 0, 1, 3") + number("f", 7) +
                 text("y = Pad<mode = \"{}\">(a, p, f)", mode));
  }
  expect_fused("y = SpaceToDepth<blocksize = 2>(a)");
  for (const char* mode : {"DCR", "CRD"}) {
    expect_fused(
        text("c = Concat<axis = 1>(a, b) y = DepthToSpace<blocksize = 2, mode = \"{}\">(c)", mode));
  }
}

TEST(Operators, Resize) {
  for (const char* placing : {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel",
                              "half_pixel_symmetric"}) {
    for (const char* mode : {"linear", "nearest"}) {
      const std::string op =
          text(R"(Resize<mode = "{}", coordinate_transformation_mode = "{}">)", mode, placing);
      expect_fused(ints("s", "1, 4, 17, 7") + text("y = {}(a, , , s)", op));
      expect_fused(text("s = Constant<value_floats = [1.0, 1.0, 2.0, 2.35]>() y = {}(a, , s)", op));
    }
  }
}

TEST(Operators, Indexing) {
  expect_fused("i = Constant<value = int64[2,2] {-1, 0, 3, 3}>() y = Gather<axis = 2>(a, i)");
  expect_fused("i = Constant<value = int64 {2}>() y = Gather<axis = 1>(a, i)");
  expect_fused(
      "i = Constant<value = int64[1,2,1,3] {9, 0, 4, -2, 1, 1}>() y = GatherElements<axis = 3>(a, "
      "i)");
  expect_fused("i = ArgMax<axis = 1>(b) y = GatherElements<axis = 1>(a, i)");
  expect_fused("i = Constant<value = int64[2,3] {0, 3, 5, 0, 1, -2}>() y = GatherND(a, i)");
  expect_fused(
      "i = Constant<value = int64[2,3] {0, 3, 5, 0, 1, 2}>() u = GatherND(b, i) y = ScatterND(a, "
      "i, u)");
}

TEST(Operators, Reductions) {
  for (const char* op : {"ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
                         "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"}) {
    expect_fused(ints("x", "1, -2") + text("y = {}<keepdims = 0>(a, x)", op));
  }
  expect_fused("p = Abs(a) y = ReduceLogSum(p)");
  expect_fused("m = ReduceMean(a) y = Sub(b, m)");
  for (const char* op : {"ArgMax<axis = 1>", "ArgMin<axis = 3, keepdims = 0>",
                         "ArgMax<axis = 2, select_last_index = 1>"}) {
    expect_fused(text("r = Round(a) y = {}(r)", op), "int64");
  }
  for (const char* op :
       {"Softmax<axis = 1>", "Softmax", "LogSoftmax<axis = 2>", "LpNormalization<axis = 1>",
        "LpNormalization<p = 1>", "GlobalAveragePool", "GlobalMaxPool"}) {
    expect_fused(text("y = {}(a)", op));
  }
  expect_fused("f = Flatten(a) y = Softmax(f)");
  expect_fused(ints("s", "120, 2") + "f = Reshape(a, s) y = Softmax(f)");
  expect_fused("x = Constant<value_int = 1>() y = CumSum(a, x)");
  expect_fused("x = Constant<value_int = 2>() y = CumSum<reverse = 1, exclusive = 1>(a, x)");
}

TEST(Operators, SmallProducts) {
  expect_fused(weights("w", "10,3", 30) + "y = MatMul(a, w)");
  expect_fused(weights("w", "10", 10) + "y = MatMul(a, w)");
  expect_fused(weights("w", "6", 6) + "y = MatMul(w, a)");
  expect_fused(weights("w", "4,2,6", 48) + "y = MatMul(w, a)");
  expect_fused(weights("w", "3,10", 30) + weights("c", "3", 3) +
               "f = Flatten<axis = 3>(a) y = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(f, w, c)");
  expect_fused(
      weights("w", "6,2,3,2", 72) + weights("c", "6", 6) +
      "y = Conv<group = 2, pads = [1, 0, 2, 1], strides = [2, 1], dilations = [1, 2]>(a, w, c)");
  expect_fused("y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(a)");
}

TEST(Fallback, NamesTheNodeAndFusesTheRest) {
  const Graph tail = graph_of("h = Hardmax<axis = 1>(a) s = Mul(h, b) y = Sigmoid(s)");
  const RawFrame frame = random_frame(float_inputs(tail), -3, 3);
  const Task task = {.kind = TaskKind::classify, .scores = "y[0, 2, 1, *]"};
  EXPECT_ERROR(fuse::make_decoder(tail, frame.tensors(), task, {}, Engine::fused),
               "Hardmax 'h': no rule");
  EXPECT_FALSE(fuse::stored_row_program(tail, task));
  EXPECT_THAT(fuse::find_unfusable(tail, {0, 1, 2}),
              ::testing::ElementsAre(::testing::Pair(0, "no rule traces this operator")));
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), task, {}, Engine::automatic);
  EXPECT_THAT(decoder.explain(),
              ::testing::HasSubstr("partly dense: ONNX Runtime runs up to Hardmax"));
  const Tensor dense = dense_outputs(tail, frame)[0];
  const std::span<const float> scores = elements<float>(dense).subspan(130, 10);
  EXPECT_NEAR(frame.decoded_by(decoder).scores.at(0), std::ranges::max(scores), 1e-6);
}

TEST(Fallback, DoesNotRepeatAResizeForEveryTapOfAWindow) {
  const std::string resize = R"(s = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()
                                r = Resize<mode = "linear">(a, , s) )";
  expect_fused(resize + R"(y = Resize<mode = "linear">(r, , s))");
  const Graph tail =
      graph_of(resize + weights("w", "2,4,3,3", 72) + "y = Conv<pads = [1, 1, 1, 1]>(r, w)");
  const Task task = {.kind = TaskKind::segment, .scores = "y"};
  EXPECT_ERROR(fuse::make_decoder(tail, float_inputs(tail), task, {}, Engine::fused),
               "Resize 'r': fusing would compute its elements many times over");
}

TEST(Fallback, FollowsShapesThatChange) {
  const Graph tail = tail_from(R"((float[5,6] rows) => (float[?,6] kept) {
    four = Constant<value_int = 4>()
    zero = Constant<value_float = 0.0>()
    score = Gather<axis = 1>(rows, four)
    wanted = Greater(score, zero)
    kept = Compress<axis = 0>(rows, wanted)
  })");
  const Task task = {
      .kind = TaskKind::detect, .boxes = "kept[*, :4]", .scores = "kept[*, 4]", .nms = false};
  RawFrame frame(float_inputs(tail));
  frame.fill(0, 0);
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), task, {}, Engine::automatic);
  for (std::size_t count = 0; count < 3; ++count) {
    EXPECT_EQ(frame.decoded_by(decoder).scores, std::vector<float>(count, 0.5f));
    frame.set(0, static_cast<std::int64_t>(count) * 6 + 4, 0.5);
  }
}

}  // namespace
}  // namespace amble::test
