#include "compile/quantize/equalize.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "compile/quantize/channel_trace.h"
#include "graph/onnx_io.h"
#include "graph/onnx_rules.h"
#include "models.h"
#include "support/errors.h"

namespace amble {
namespace {

// `body` leads from the results `a` and `b` of two convolutions to `y`.
graph::Graph after_two_layers(const std::string& body) {
  const graph::Graph declared = test::model_from(R"(
    g (float[1,3,4,4] x, float[6,3,1,1] w_a, float[6] w_bias, float[6,3,1,1] w_b, float[4,6,3,3] w_y,
       float[6,2,1,1] w_group, float[6,2,2,2] w_up, float[6,5] w_rows, float[5,6] w_columns,
       float[6,1,1] w_channel, float[6,6,1,1] w_square, float[4,12,1,1] w_wide) => (float[] y)
    <float zero = {0}, float half = {0.5}, int64[5] pairs = {1,2,3,4,4}, int64[4] planes = {1,6,4,4},
     int64[3] rows = {1,6,16}, int64[3] across = {1,4,24}, int64[8] pads = {0,0,1,1,0,0,1,1},
     int64[6] order = {5,0,-2,1,3,2}, int64 second = {1}, int64[1] one = {1}, int64[1] last = {-1},
     int64[1] before = {-100}, float[4] twice = {1,1,2,2}> {
      a = Conv(x, w_a, w_bias) b = Conv(x, w_b) )" +
                                                 body + "}");
  return graph::parse_graph(graph::serialize_graph(declared), "test");
}

// Another factor for each class.
compiler::ChannelFactors uneven_factors(const graph::Graph& graph) {
  const compiler::Flow flow(graph);
  const compiler::ChannelTrace trace = compiler::trace_channels(flow);
  compiler::ChannelFactors factors;
  for (const char* value : {"a", "b"}) {
    if (!trace.maps.contains(value)) continue;
    for (const int id : trace.maps.at(value).classes) {
      factors[value].push_back(id == compiler::no_class ? 1 : 1.0f / static_cast<float>(id + 1));
    }
  }
  return factors;
}

TEST(Equalize, KeepsTheOutputsAndUndoesFactorsOnlyWhereItMust) {
  // Each with the number of nodes that it gains.
  const std::vector<std::pair<std::string, std::size_t>> bodies = {
      {"r = Relu(a) y = Conv(r, w_y)", 0},
      {"r = LeakyRelu(a) y = Conv<group=3>(r, w_group)", 0},
      {"s = Sub(a, b) y = ConvTranspose(s, w_up)", 0},
      {"m = Mul(half, a) s = Add(m, half) t = Max(w_channel, s) y = Conv(t, w_y)", 0},
      {"c = Concat<axis=1>(b, a) y = Conv(c, w_wide)", 0},
      {"c = Concat<axis=1>(x, a, x) y = Conv(c, w_wide)", 0},
      {"p, q = Split<axis=1, num_outputs=2>(a) c = Concat<axis=1>(q, p) y = Conv(c, w_y)", 0},
      {"r = Reshape(a, pairs) t = Transpose<perm=[0,2,1,3,4]>(r) v = Reshape(t, planes) "
       "y = Conv(v, w_y)",
       0},
      {"r = Reshape(a, pairs) h = Gather<axis=1>(r, second) c = Concat<axis=1>(h, x) "
       "y = Conv(c, w_y)",
       0},
      {"v = Gather<axis=1>(a, order) s = Add(v, b) y = Conv(s, w_y)", 0},
      {"v = Slice(a, last, before, one, last) y = Conv(v, w_y)", 0},
      {"p = Pad(a, pads) m = MaxPool<kernel_shape=[2,2]>(p) r = Resize(m, , twice) "
       "y = Conv(r, w_y)",
       0},
      {"p = GlobalAveragePool(a) f = Flatten(p) y = Gemm(f, w_rows)", 0},
      {"p = GlobalMaxPool(a) f = Flatten(p) y = Gemm<transB=1>(f, w_columns)", 0},
      {"r = Reshape(a, rows) t = Transpose<perm=[0,2,1]>(r) y = MatMul(t, w_rows)", 0},
      {"p = GlobalAveragePool(a) e = Conv(p, w_square) s = HardSigmoid(e) m = Mul(s, a) "
       "y = Conv(m, w_y)",
       0},
      {"s = Sigmoid(a) m = Mul(a, s) y = Conv(m, w_y)", 1},
      {"h = HardSwish(a) y = Conv(h, w_y)", 2},
      {"c = Clip(a, zero, half) y = Conv(c, w_y)", 1},
      {"m = Mul(a, b) y = Conv(m, w_y)", 1},
      {"p = Pad(a, pads, half) y = Conv(p, w_y)", 1},
      {"s = Softmax<axis=1>(a) y = Conv(s, w_y)", 1},
      {"y = Reshape(a, across)", 1},
      {"y = Relu(a)", 1},
  };
  for (const auto& [body, gained] : bodies) {
    const graph::Graph before = after_two_layers(body);
    graph::Graph after = before;
    const compiler::Equalization changes =
        compiler::equalize_channels(after, uneven_factors(before));
    graph::check_graph(after);
    EXPECT_FALSE(changes.values.empty()) << body;
    EXPECT_EQ(after.nodes.size(), before.nodes.size() + gained) << body;
    EXPECT_EQ(changes.origins.size(), after.nodes.size()) << body;
    const std::vector<Tensor> inputs = test::random_samples(before, 1).get(0).tensors;
    EXPECT_LT(test::relative_error(test::run_parts({{.graph = before}}, inputs)[0],
                                   test::run_parts({{.graph = after}}, inputs)[0]),
              1e-5)
        << body;
  }
}

TEST(Equalize, RefusesFactorsOfAnotherModel) {
  graph::Graph graph = after_two_layers("s = Add(a, b) y = Conv(s, w_y)");
  EXPECT_ERROR(compiler::equalize_channels(graph, {{"a", {1, 2}}}), "no layer 'a' with 2 channels");
  const std::vector<float> halves(6, 0.5f);
  const std::vector<float> quarters(6, 0.25f);
  EXPECT_ERROR(compiler::equalize_channels(graph, {{"a", halves}, {"b", quarters}}), "no layer");
}

}  // namespace
}  // namespace amble
