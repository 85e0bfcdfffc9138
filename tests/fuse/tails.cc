#include "fuse/tails.h"

#include "base/element.h"
#include "base/shape.h"
#include "base/strings.h"
#include "graph/onnx_io.h"
#include "graph/session.h"
#include "host/decode/decoder_impl.h"

namespace amble::test {

using graph::Graph;

Graph tail_from(const std::string& graph, Size input_size) {
  const std::string header = R"(<ir_version: 9, opset_import: ["" : 20, "amble" : 1]> tail )";
  return graph::parse_graph(header + graph, "the tail", {.input_size = input_size});
}

std::vector<Tensor> dense_outputs(const Graph& tail, const RawFrame& frame) {
  std::vector<Tensor> inputs;
  inputs.reserve(tail.inputs.size());
  for (std::size_t i = 0; i < tail.inputs.size(); ++i) inputs.push_back(frame.values(i));
  std::vector<Tensor> outputs;
  graph::Session(tail).run(inputs, outputs);
  return outputs;
}

std::vector<TensorSpec> float_inputs(const Graph& tail) {
  std::vector<TensorSpec> tensors;
  tensors.reserve(tail.inputs.size());
  for (const std::string& name : tail.inputs) {
    tensors.push_back({.name = name, .shape = tail.types.at(name).shape});
  }
  return tensors;
}

RawFrame random_frame(const std::vector<TensorSpec>& tensors, double lowest, double highest,
                      unsigned seed) {
  RawFrame frame(tensors);
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> spread(lowest, highest);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    for (std::int64_t e = 0; e < element_count(tensors[i].shape); ++e) {
      frame.set(i, e, spread(random));
    }
  }
  return frame;
}

std::vector<DenseRow> rows_of(const Tensor& head, int classes, bool objectness) {
  std::vector<DenseRow> rows(head.shape[2]);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const auto at = [&](std::int64_t column) {
      return elements<float>(head)[column * rows.size() + r];
    };
    rows[r].box = {at(0) - at(2) / 2, at(1) - at(3) / 2, at(0) + at(2) / 2, at(1) + at(3) / 2};
    std::int64_t column = 4;
    if (objectness) rows[r].objectness = at(column++);
    for (int i = 0; i < classes; ++i) rows[r].scores.push_back(at(column++));
    while (column < head.shape[1]) rows[r].extras.push_back(at(column++));
  }
  return rows;
}

host::Detector::Work work_of(Decoder& decoder) {
  return decoder.impl().executor()->detector()->work();
}

int DistributionHead::rows() const {
  return size.width * size.height / 1024 * 21;
}

std::string DistributionHead::inputs() const {
  std::vector<std::string> parts;
  for (const int stride : {8, 16, 32}) {
    parts.push_back(text("float[1,64,{0},{1}] box{2}, float[1,{3},{0},{1}] cls{2}",
                         size.height / stride, size.width / stride, stride, classes));
  }
  return join(parts);
}

std::string DistributionHead::nodes() const {
  return R"(
    flat = Constant<value_ints = [0, 0, -1]>()
    b8 = Reshape(box8, flat)
    b16 = Reshape(box16, flat)
    b32 = Reshape(box32, flat)
    c8 = Reshape(cls8, flat)
    c16 = Reshape(cls16, flat)
    c32 = Reshape(cls32, flat)
    box = Concat<axis = 2>(b8, b16, b32)
    cls = Concat<axis = 2>(c8, c16, c32)
    by_bin = Constant<value_ints = [1, 4, 16, -1]>()
    bins = Reshape(box, by_bin)
    turned = Transpose<perm = [0, 2, 1, 3]>(bins)
    shares = Softmax<axis = 1>(turned)
    steps = Constant<value = float[1,16,1,1] {0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15}>()
    expected = Conv(shares, steps)
    by_side = Constant<value_ints = [1, 4, -1]>()
    sides = Reshape(expected, by_side)
    near, far = Split<axis = 1, num_outputs = 2>(sides)
    cells, strides = amble.Grid<strides = [8, 16, 32], offset = 0.5>()
    cell = Transpose(cells)
    stride = Transpose(strides)
    low = Sub(cell, near)
    high = Add(cell, far)
    centre = Mean(low, high)
    extent = Sub(high, low)
    in_cells = Concat<axis = 1>(centre, extent)
    xywh = Mul(in_cells, stride)
  )";
}

Graph DistributionHead::tail() const {
  return tail_from(text("({}) => (float[1,{},{}] out) {{ {} out = Concat<axis = 1>(xywh, cls) }}",
                        inputs(), 4 + classes, rows(), nodes()),
                   size);
}

Task DistributionHead::task() const {
  return {.kind = TaskKind::detect, .boxes = "out[0, 0:4, *]", .scores = "out[0, 4:, *]"};
}

}  // namespace amble::test
