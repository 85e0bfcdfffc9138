// Tails that no gate can shorten, fused and on ONNX Runtime. Long reductions are the hardest.
#include <random>

#include "base/error.h"
#include "base/shape.h"
#include "case_frames.h"
#include "fuse/fuse.h"
#include "graph/onnx_io.h"

namespace amble::bench {
namespace {

struct Tail {
  const char* name;
  Shape shape;  // Of the input x.
  const char* nodes;
  const char* type = "float";  // Of the output y.
};

void against_dense(benchmark::State& state, const Tail& tail, ElementType type, const char* order) {
  const std::string code = text(
      R"(<ir_version: 9, opset_import: ["": 18]> tail (float[{},{},{},{}] x) => ({}[] y) {{
         plane = Constant<value_ints = [2, 3]>() channels = Constant<value_ints = [1]>()
         rows = Constant<value_ints = [0, 0, -1]>() {} }})",
      tail.shape[0], tail.shape[1], tail.shape[2], tail.shape[3], tail.type, tail.nodes);
  const graph::Graph graph = graph::parse_graph(code, tail.name);
  TensorSpec spec = {"x", type, tail.shape, {}, make_layout(type, tail.shape, order)};
  if (type == ElementType::int8) spec.quantization = {{0.05f}, {3}};
  std::vector<float> values(element_count(tail.shape));
  std::mt19937 random(1);
  for (float& value : values) value = std::normal_distribution<float>(0, 1.5f)(random);
  const auto frames = std::make_shared<const Frames>(std::vector<FrameValues>{{{"x", values}}},
                                                     std::vector{spec}, Cache::warm);
  const auto side = [&](const char* name, Engine engine) {
    return decoding(name, fuse::make_decoder(graph, {spec}, {}, {}, engine), frames);
  };
  compare(state,
          {side("amble", Engine::automatic), without_avx512(side("amble", Engine::automatic)),
           side("ort", Engine::onnxruntime)},
          Cache::warm, 1, 1);
}

[[maybe_unused]] const bool tails_are_registered = [] {
  const std::vector<Tail> tails = {
      {"pool_7x7", {1, 1280, 7, 7}, "y = GlobalAveragePool(x)"},
      {"pool_64x64", {1, 64, 64, 64}, "y = GlobalAveragePool(x)"},
      {"plane_max", {1, 17, 64, 48}, "y = ReduceMax(x, plane)"},
      {"plane_argmax", {1, 17, 64, 48}, "f = Reshape(x, rows) y = ArgMax<axis = 2>(f)", "int64"},
      {"plane_softmax", {1, 17, 32, 24}, "f = Reshape(x, rows) y = Softmax<axis = 2>(f)"},
      {"plane_norm", {1, 32, 40, 40}, "y = ReduceL2(x, plane)"},
      {"whole_sum", {1, 16, 64, 64}, "y = ReduceSum(x)"},
      {"channel_sum", {1, 80, 40, 40}, "y = ReduceSum(x, channels)"},
      {"channel_argmax", {1, 80, 40, 40}, "y = ArgMax<axis = 1>(x)", "int64"},
      {"channel_softmax", {1, 20, 40, 40}, "y = Softmax<axis = 1>(x)"},
      {"sigmoid", {1, 16, 64, 64}, "y = Sigmoid(x)"},
      {"copy", {1, 16, 64, 64}, "y = Reshape(x, rows)"}};
  for (const Tail& tail : tails) {
    for (const auto& [type, order] : {std::pair{ElementType::int8, "nhwc"},
                                      {ElementType::int8, "nchw"},
                                      {ElementType::float32, "nchw"}}) {
      benchmark::RegisterBenchmark(text("tails/{}/{}_{}", tail.name, type_name(type), order),
                                   against_dense, tail, type, order)
          ->Iterations(15)
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace amble::bench
