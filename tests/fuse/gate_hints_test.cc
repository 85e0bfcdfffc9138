#include "fuse/gate_hints.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "fuse/tails.h"

namespace amble {
namespace {

// `nodes` compute `bound`. It is delivered together with the logits x or the probabilities p.
std::vector<host::GateHint> hints_in(const std::string& nodes, const std::string& delivered = "p") {
  const graph::Graph graph = test::tail_from(text(
      R"((float[1,6,4,4] x) => (float[1,6,4,4] p, float[] bound)
         <int64[1] c = {{1}}, int64[1] w = {{3}}, int64[1] three = {{3}}, int64[1] start = {{0}},
          float zero = {{0}}, float one = {{1}}, float step = {{0.125}}, int8 code = {{111}}>
         {{ p = Sigmoid(x) {} }})",
      nodes));
  return fuse::find_gate_hints(graph, {delivered, "bound"});
}

TEST(GateHints, AreFoundForSumsAndMaxima) {
  using enum host::GateHint::Kind;
  using testing::ElementsAre;
  using Hint = host::GateHint;
  EXPECT_THAT(hints_in("s = ReduceSum(p, c) bound = Clip(s, zero, one)"),
              ElementsAre(Hint{"bound", "p", sum, false, 1, 1, 0, false}));
  EXPECT_THAT(hints_in("bound = ReduceSum(p, w)", "x"),
              ElementsAre(Hint{"bound", "x", sum, true, 3, INFINITY, 0, false}));
  EXPECT_THAT(hints_in("bound = ReduceMax(x, c)", "x"),
              ElementsAre(Hint{"bound", "x", maximum, false, 1, INFINITY, 0, false}));
  EXPECT_THAT(hints_in("s = ReduceSum(p, c) q = QuantizeLinear(s, step, code) "
                       "bound = DequantizeLinear(q, step, code)"),
              ElementsAre(Hint{"bound", "p", sum, false, 1, 2, 0.0625f, false}));
}

TEST(GateHints, AreNotFoundForWhatMayLieBelowAScore) {
  for (const char* nodes :
       {"bound = ReduceMean(p, c)", "bound = ReduceMin(p, c)", "bound = ReduceSum(p)",
        "some = Slice(p, start, three, c) bound = ReduceSum(some, c)",
        "s = ReduceSum(p, c) bound = Mul(s, step)", "s = ReduceMax(p, c) bound = Sigmoid(s)",
        "n = Neg(x) other = Sigmoid(n) bound = ReduceSum(other, c)",
        ("s = ReduceSum(p, c) q = QuantizeLinear(s, one, code) "
         "bound = DequantizeLinear(q, step, code)")}) {
    EXPECT_THAT(hints_in(nodes), testing::IsEmpty()) << nodes;
  }
  EXPECT_THAT(hints_in("bound = ReduceSum(x, c)", "x"), testing::IsEmpty());
}

}  // namespace
}  // namespace amble
