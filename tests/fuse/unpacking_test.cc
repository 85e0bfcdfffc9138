#include <gtest/gtest.h>

#include "base/element.h"
#include "base/error.h"
#include "fuse/tails.h"

namespace amble {
namespace {

// An output that keeps its input's order is unpacked whole. Those that only look like it are not.
TEST(Unpacking, GivesWhatTheGraphGivesInEveryLayout) {
  for (const char* node : {"Identity(x)", "Reshape(x, flat)", "Transpose<perm = [0, 1, 3, 2]>(x)",
                           "Transpose<perm = [0, 2, 1, 3]>(x)", "Slice(x, zero, three, one)"}) {
    const graph::Graph tail = test::tail_from(text(
        R"((float[1,5,5,5] x) => (float[] y)
           <int64[2] flat = {{1, -1}}, int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] three = {{3}}>
           {{ y = {} }})",
        node));
    for (unsigned layout = 0; layout < test::device_layout_count; ++layout) {
      const TensorSpec spec = {"x", ElementType::int8, {1, 5, 5, 5}, {{0.5f}, {3}}};
      const test::RawFrame frame({test::in_device_layout(spec, layout)});
      Decoder decoder = fuse::make_decoder(tail, frame.tensors(), {}, {}, Engine::fused);
      EXPECT_EQ(to_doubles(frame.decoded_by(decoder).tensors.at(0)),
                to_doubles(test::dense_outputs(tail, frame)[0]))
          << node << " in layout " << layout;
    }
  }
}

TEST(Unpacking, TakesTheSigmoidsOfAWholeTensor) {
  const graph::Graph tail = test::tail_from("(float[1,5,5,5] x) => (float[] y) { y = Sigmoid(x) }");
  for (unsigned layout = 0; layout < test::device_layout_count; ++layout) {
    const TensorSpec spec = {"x", ElementType::int8, {1, 5, 5, 5}, {{0.1f}, {3}}};
    test::RawFrame frame({test::in_device_layout(spec, layout)});
    for (int i = 0; i < 125; ++i) frame.set(0, i, 2 * i - 125);
    Decoder decoder = fuse::make_decoder(tail, frame.tensors(), {}, {}, Engine::fused);
    const std::vector<double> given = to_doubles(frame.decoded_by(decoder).tensors.at(0));
    const std::vector<double> expected = to_doubles(test::dense_outputs(tail, frame)[0]);
    for (int i = 0; i < 125; ++i) ASSERT_NEAR(given.at(i), expected.at(i), 1e-6) << layout;
  }
}

}  // namespace
}  // namespace amble
