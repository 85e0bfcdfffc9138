#include "ort_devices/graph_device.h"

#include "amble/convert.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "graph/onnx_io.h"

namespace amble::ort_devices {
namespace {

using graph::Graph;

TensorSpec dense_spec(const Tensor& tensor) {
  return {.name = tensor.name, .type = tensor.type, .shape = tensor.shape};
}

class GraphProgram final : public LoadedProgram {
 public:
  GraphProgram(const Program& program, const Graph& graph, const graph::SessionOptions& options)
      : LoadedProgram(program.inputs, program.outputs),
        session_(graph, options),
        input_buffers_(map_buffers(inputs()).buffer_of_tensor),
        output_buffers_(map_buffers(outputs()).buffer_of_tensor) {
    for (const std::string& name : graph.inputs) {
      const graph::ValueType& type = graph.types.at(name);
      const std::int64_t bytes = element_count(type.shape, name) * element_size(type.type);
      feeds_.push_back({name, type.type, type.shape, std::vector<std::byte>(bytes)});
    }
  }

 private:
  void execute(std::span<const Bytes> from, std::span<const MutableBytes> to) override {
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      convert(inputs()[i], from[input_buffers_[i]], dense_spec(feeds_[i]), feeds_[i].bytes);
    }
    session_.run(feeds_, results_);
    for (std::size_t i = 0; i < results_.size(); ++i) {
      convert(dense_spec(results_[i]), results_[i].bytes, outputs()[i], to[output_buffers_[i]]);
    }
  }

  graph::Session session_;
  std::vector<int> input_buffers_;
  std::vector<int> output_buffers_;
  std::vector<Tensor> feeds_;
  std::vector<Tensor> results_;
};

void require_tensors(const Program& program, const Graph& graph,
                     const std::vector<std::string>& names, const std::vector<TensorSpec>& specs) {
  if (names.size() != specs.size()) {
    fail(ErrorCode::bad_model,
         "the graph of stage '{}' has {} inputs or outputs where the model lists {}; compile the "
         "model again",
         program.name, names.size(), specs.size());
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    const graph::ValueType* type = graph.fixed_type(names[i]);
    if (type == nullptr || type->shape == specs[i].shape) continue;
    fail(ErrorCode::bad_model,
         "the graph of stage '{}' gives tensor {} the shape {}; compile the model again",
         program.name, describe(specs[i]), shape_text(type->shape));
  }
}

}  // namespace

std::unique_ptr<LoadedProgram> GraphDevice::load(const Program& program) {
  if (program.format != "onnx" || program.bytes.empty()) {
    fail(ErrorCode::unsupported,
         "stage '{}' is a vendor's program ({}), which device '{}' cannot run; use a plug-in for "
         "that vendor's runtime, or replay recorded frames with the device replay:FILE",
         program.name, program.format, name_);
  }
  const Graph graph = graph::parse_graph(program.bytes, text("stage '{}'", program.name));
  require_tensors(program, graph, graph.inputs, program.inputs);
  require_tensors(program, graph, graph.outputs, program.outputs);
  return std::make_unique<GraphProgram>(program, graph, options_);
}

}  // namespace amble::ort_devices
