#include "models.h"

#include <cmath>

#include "base/element.h"
#include "base/shape.h"
#include "graph/onnx_io.h"
#include "graph/session.h"
#include "json/json.h"

namespace amble::test {

using graph::Graph;
using json::Json;

Tensor random_tensor(const std::string& name, const Shape& shape, std::mt19937& random,
                     double spread) {
  std::uniform_real_distribution<double> distribution(-spread, spread);
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = distribution(random);
  Tensor tensor = make_tensor(ElementType::float32, shape, values);
  tensor.name = name;
  return tensor;
}

Graph model_from(const std::string& source) {
  Graph graph = graph::parse_graph(source, "test");
  std::mt19937 random(1);
  for (const std::string& name : std::vector(graph.inputs)) {
    if (!name.starts_with("w_")) continue;
    const Shape shape = graph.types.at(name).shape;
    const double fan_in = static_cast<double>(element_count(shape)) / static_cast<double>(shape[0]);
    graph.set_constant(name, random_tensor(name, shape, random, 2 / std::sqrt(fan_in)));
    std::erase(graph.inputs, name);
  }
  return graph;
}

Samples random_samples(const Graph& graph, int count) {
  return {count, [graph](int index) {
            std::mt19937 random(index);
            Sample sample;
            for (const std::string& name : graph.inputs) {
              sample.tensors.push_back(random_tensor(name, graph.types.at(name).shape, random));
            }
            return sample;
          }};
}

std::vector<Tensor> run_parts(const std::vector<compiler::Part>& parts,
                              const std::vector<Tensor>& inputs) {
  std::map<std::string, Tensor> values;
  for (const Tensor& input : inputs) values[input.name] = input;
  std::vector<Tensor> outputs;
  for (const compiler::Part& part : parts) {
    std::vector<Tensor> fed;
    fed.reserve(part.graph.inputs.size());
    for (const std::string& name : part.graph.inputs) fed.push_back(values.at(name));
    graph::Session(part.graph, {.optimize = false}).run(fed, outputs);
    for (const Tensor& output : outputs) values[output.name] = output;
  }
  return outputs;
}

double relative_error(const Tensor& expected, const Tensor& actual) {
  if (expected.shape != actual.shape) return INFINITY;
  const std::vector<double> a = to_doubles(expected);
  const std::vector<double> b = to_doubles(actual);
  double signal = 1e-30;
  double noise = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    signal += a[i] * a[i];
    noise += (a[i] - b[i]) * (a[i] - b[i]);
  }
  return std::sqrt(noise / signal);
}

std::string profile(const std::string& members) {
  Json json = Json::parse(R"({"name": "own", "quantization": {"type": "int8"}, "inputs": [],
                              "outputs": [], "operators": []})",
                          "defaults");
  const Json changes = Json::parse("{" + members + "}", "members");
  for (const std::string& key : changes.keys()) json.set(key, changes[key]);
  return json.dump();
}

const char* const small_detector = R"(
  g (float[1,3,16,32] x, float[16,3,3,3] w_stem, float[64,16,1,1] w_box, float[20,16,1,1] w_class)
  => (float[1,24,128] y)
  <int64[4] bins = {1,4,16,128}, int64[3] rows = {1,-1,128}, float stride = {40},
   float[1,16,1,1] ramp = {0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15}> {
    a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, w_stem)
    gate = Sigmoid(a)
    features = Mul(a, gate)
    box = Conv(features, w_box)
    class = Conv(features, w_class)
    sides = Reshape(box, bins)
    turned = Transpose<perm=[0,2,1,3]>(sides)
    shares = Softmax<axis=1>(turned)
    mean = Conv(shares, ramp)
    cells = Reshape(mean, rows)
    pixels = Mul(cells, stride)
    logits = Reshape(class, rows)
    scores = Sigmoid(logits)
    y = Concat<axis=1>(pixels, scores)
  })";

const Task small_detector_task = {
    .kind = TaskKind::detect, .boxes = "y[0, 0:4, *]", .scores = "y[0, 4:24, *]"};

}  // namespace amble::test
