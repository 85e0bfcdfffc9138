#include <gmock/gmock.h>

#include "base/error.h"
#include "fuse/tails.h"

namespace amble {
namespace {

TEST(LongReductions, RunOnOnnxRuntimeOnlyWhereThatIsQuicker) {
  const auto is_fused = [](const char* node, ElementType type, Engine engine) {
    const graph::Graph tail = test::tail_from(text(
        "(float[1,32,16,16] x) => (float[] y) <int64[2] plane = {{2, 3}}> {{ y = {} }}", node));
    TensorSpec spec = {"x", type, {1, 32, 16, 16}};
    if (type == ElementType::int8) spec.quantization = {{0.1f}};
    return fuse::make_decoder(tail, {spec}, {}, {}, engine).fused();
  };
  EXPECT_FALSE(is_fused("ReduceMax(x, plane)", ElementType::int8, Engine::automatic));
  EXPECT_FALSE(is_fused("ReduceSum(x)", ElementType::int8, Engine::automatic));
  EXPECT_FALSE(is_fused("GlobalAveragePool(x)", ElementType::float32, Engine::automatic));
  EXPECT_TRUE(is_fused("GlobalAveragePool(x)", ElementType::int8, Engine::automatic));
  EXPECT_TRUE(is_fused("Softmax<axis = 1>(x)", ElementType::float32, Engine::automatic));
  EXPECT_TRUE(is_fused("ReduceMax(x, plane)", ElementType::int8, Engine::fused));
}

}  // namespace
}  // namespace amble
