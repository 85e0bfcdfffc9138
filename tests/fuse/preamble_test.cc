#include "fuse/preamble.h"

#include <gmock/gmock.h>

#include <numeric>

#include "base/element.h"
#include "graph/onnx_io.h"
#include "graph/session.h"

namespace amble {
namespace {

using graph::Graph;

Graph preamble(const std::string& body, const std::string& input = "float[1,3,4,6]") {
  return graph::parse_graph("<ir_version: 9, opset_import: [\"\": 18]> g (" + input +
                                " x) => (float[?,?,?,?] y) {" + body + "}",
                            "the preamble");
}

Tensor preprocessed(const Preprocessing& settings, const graph::ValueType& type) {
  std::vector<std::uint8_t> pixels(72);
  std::iota(pixels.begin(), pixels.end(), 90);
  const TensorSpec spec = {"x", type.type, type.shape};
  Tensor tensor = {"x", type.type, type.shape, std::vector<std::byte>(buffer_size(spec))};
  Preprocessor(settings, spec).run({PixelFormat::rgb, {6, 4}, {pixels.data()}}, tensor.bytes);
  return tensor;
}

// Checks the folded settings against running the graph, and returns them.
Preprocessing fold_and_compare(const Graph& graph, const Preprocessing& settings = {}) {
  Preprocessing folded = fuse::fold_preamble(graph, settings).value();
  const Tensor input = preprocessed(settings, graph.types.at("x"));
  std::vector<Tensor> outputs;
  graph::Session(graph).run({&input, 1}, outputs);
  EXPECT_THAT(to_doubles(preprocessed(folded, graph.types.at("y"))),
              testing::Pointwise(testing::DoubleNear(1e-5), to_doubles(outputs[0])));
  return folded;
}

TEST(FoldPreamble, FoldsFocus) {
  const Preprocessing folded = fold_and_compare(preamble(R"(
      axes = Constant<value_ints=[2,3]>()  steps = Constant<value_ints=[2,2]>()
      ends = Constant<value_ints=[99,99]>()
      s0 = Constant<value_ints=[0,0]>()  s1 = Constant<value_ints=[1,0]>()
      s2 = Constant<value_ints=[0,1]>()  s3 = Constant<value_ints=[1,1]>()
      a = Slice(x, s0, ends, axes, steps)  b = Slice(x, s1, ends, axes, steps)
      c = Slice(x, s2, ends, axes, steps)  d = Slice(x, s3, ends, axes, steps)
      y = Concat<axis=1>(a, b, c, d))"));
  EXPECT_EQ(folded.step, 2);
  EXPECT_EQ(folded.channels.at(4), (ChannelSource{.color = 1, .dy = 1}));
}

TEST(FoldPreamble, FoldsAColourSwapWithMeanAndStdIntoChannelsLast) {
  const Preprocessing folded = fold_and_compare(preamble(R"(
      order = Constant<value_ints=[2,1,0]>()
      mean = Constant<value=float[3,1,1]{0.485,0.456,0.406}>()
      std = Constant<value=float[3]{0.229,0.224,0.225}>()
      swapped = Gather<axis=1>(x, order)  centred = Sub(mean, swapped)
      last = Transpose<perm=[0,2,3,1]>(centred)  y = Div(last, std))"));
  EXPECT_TRUE(folded.channels_last);
}

TEST(FoldPreamble, BytesCastAndTransposedNeedNoChannelList) {
  const Graph graph =
      preamble("t = Transpose<perm=[0,3,1,2]>(x) y = Cast<to=1>(t)", "uint8[1,4,6,3]");
  const Preprocessing bytes = {.std = {1, 1, 1}, .channels_last = true};
  EXPECT_EQ(fold_and_compare(graph, bytes), (Preprocessing{.std = {1, 1, 1}}));
  EXPECT_FALSE(fuse::fold_preamble(graph, {.channels_last = true}));
}

TEST(FoldPreamble, LeavesEverythingElse) {
  for (const char* body : {
           "y = Relu(x)",
           "y = Mul(x, x)",
           "k = Constant<value_float=2.0>() y = Div(k, x)",
           "k = Constant<value_float=0.0>() y = Div(x, k)",
           "k = Constant<value=float[6]{1,1,1,1,1,2}>() y = Mul(x, k)",
           "k = Constant<value=float[6]{0,0,0,0,1,0}>() y = Add(x, k)",
           "k = Constant<value_ints=[0,1,2,3,5,4]>() y = Gather<axis=3>(x, k)",
           "t = Cast<to=6>(x) y = Cast<to=1>(t)",
           "y = Transpose<perm=[0,1,3,2]>(x)",
       }) {
    EXPECT_FALSE(fuse::fold_preamble(preamble(body), {})) << body;
  }
}

}  // namespace
}  // namespace amble
