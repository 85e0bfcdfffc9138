#include "base/element.h"
#include "base/files.h"
#include "compile/split/partition.h"
#include "formats/npy.h"
#include "fuse/fuse.h"
#include "fuzz/fuzz.h"
#include "graph/onnx_io.h"
#include "infer/infer.h"
#include "support/paths.h"

namespace amble::fuzz {
namespace {

using graph::Graph;

constexpr Size input_size = {32, 16};

// Each kind of operator that is traced, on the way to a detector's outputs.
constexpr std::string_view many_operators = R"(<ir_version: 9, opset_import: ["": 19, "amble": 1]>
tail (float[1,8,2,4] head) => (float[A,B,C] boxes, float[A,B] scores)
<float[8,4,1,1] w = {1,2,3,4,5,6,7,8,1,2,3,4,5,6,7,8,1,2,3,4,5,6,7,8,1,2,3,4,5,6,7,8},
 int64[8] pads = {0,0,1,1,0,0,1,1}, int64[4] sizes = {1,8,2,4}, int64[3] flat = {1,8,-1},
 int64[1] zero = {0}, int64[1] four = {4}, int64[1] two = {2}, int64[1] one = {1},
 int64[4] order = {3,2,1,-4}, int64[3] repeats = {1,1,4}, float[4,4] m = {1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1}> {
  c = Conv<group = 2, strides = [1,1], pads = [0,0,0,0], dilations = [1,1]>(head, w)
  p = Pad<mode = "reflect">(c, pads)
  q = MaxPool<kernel_shape = [2,2], strides = [1,1]>(p)
  r = Resize<mode = "linear">(q, , , sizes)
  s = SpaceToDepth<blocksize = 2>(r)
  d = DepthToSpace<blocksize = 2>(s)
  f = Reshape(d, flat)
  t = Transpose<perm = [0,2,1]>(f)
  sides, logits = Split<axis = 2, num_outputs = 2>(t)
  cell, stride = amble.Grid<strides = [8], repeats = 1>()
  corners = Concat<axis = 1>(cell, cell)
  summed = CumSum<reverse = 1>(sides, one)
  turned = Gather<axis = 2>(summed, order)
  mixed = MatMul(turned, m)
  moved = Add(mixed, corners)
  cut = Slice(moved, zero, four, two, one)
  shares = Softmax<axis = 2>(logits)
  best = ReduceMax<keepdims = 0>(shares, two)
  scores, rows = TopK<axis = 1>(best, four)
  column = Unsqueeze(rows, two)
  indices = Tile(column, repeats)
  boxes = GatherElements<axis = 1>(cut, indices)
})";

Graph graph_from(std::string_view bytes) {
  return graph::parse_graph(bytes, "the tail", {.input_size = input_size});
}

// ONNX Runtime is no reader of ours, so only what is fused is run.
void use_tail(const std::string& bytes) {
  const Graph tail = graph_from(bytes);
  std::vector<TensorSpec> tensors;
  tensors.reserve(tail.inputs.size());
  for (const std::string& name : tail.inputs) {
    tensors.push_back({name, ElementType::int8, tail.types.at(name).shape, {{0.25f}}});
  }
  compiler::partition(compiler::Flow(tail), compiler::load_target("generic"), {});
  const Task top_rows = {
      .kind = TaskKind::detect, .boxes = "boxes[0, *, :]", .scores = "scores[0, *]"};
  const bool chooses = std::ranges::count(tail.nodes, "TopK", &graph::Node::op) > 0;
  const Task task = chooses ? top_rows : infer::infer_task(tail, tensors);
  use(fuse::make_decoder(tail, tensors, task, input_size, Engine::fused));
}

void use_target(const Graph& graph, const std::string& json) {
  const compiler::Target target = compiler::read_target(json::Json::parse(json, "the target"));
  compiler::partition(compiler::Flow(graph), target, {});
  compiler::native_layout(target.input_layouts, ElementType::int8, {1, 3, 5, 7});
  compiler::native_layout(target.output_layouts, ElementType::int8, {1, 20, 5, 7});
}

Subject arrays() {
  const auto folder = std::make_shared<test::ScratchDir>();
  Tensor tensor = make_tensor(ElementType::int16, {2, 1}, {3, 4});
  tensor.name = "x";
  const std::filesystem::path path = *folder / "x.npy";
  return {"npy", formats::npy_bytes(tensor), change_bytes,
          [folder, path](const std::string& bytes) {
            write_file(path, bytes);
            to_doubles(formats::read_arrays(path).at(0));
          }};
}

}  // namespace

std::vector<Subject> compiler_subjects() {
  const std::string plain =
      read_file(test::source_dir() / "tests/formats/data/tiny_build/postamble.onnxtxt");
  const std::string many(many_operators);
  const Graph graph = graph_from(many);
  use_tail(many);
  const auto profile = [&](const char* name) -> Subject {
    return {name, std::string(compiler::built_in_targets().at(name)), change_json,
            [graph](const std::string& json) { use_target(graph, json); }};
  };
  return {{"plain tail", plain, change_words, use_tail},
          {"tail", many, change_words, use_tail},
          {"binary tail", graph::serialize_graph(graph), change_bytes, use_tail},
          profile("metis"),
          profile("mla"),
          arrays()};
}

}  // namespace amble::fuzz
