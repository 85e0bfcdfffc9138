#include "compile/quantize/device_graph.h"

#include <algorithm>

#include "base/element.h"
#include "base/error.h"
#include "compile/prepare/given_scales.h"
#include "compile/quantize/scales.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"

namespace amble::compiler {
namespace {

using graph::Graph;
using graph::Node;

TensorSpec port_of(const Flow& flow, const std::string& name) {
  const Graph& graph = flow.graph();
  const auto known = graph.types.find(name);
  const graph::ValueType* type = known != graph.types.end() ? &known->second : nullptr;
  const Node* producer = flow.producer(name);
  const bool codes =
      type != nullptr && (type->type == ElementType::int8 || type->type == ElementType::uint8 ||
                          (type->type == ElementType::int32 && producer != nullptr));
  if (codes) return {name, type->type, type->shape};
  const Node* edge = producer != nullptr ? producer : flow.only_reader(name);
  const bool rounds =
      edge != nullptr && edge->is(producer != nullptr ? "DequantizeLinear" : "QuantizeLinear");
  const std::optional<Scale> scale = rounds ? scale_of(graph, *edge) : std::nullopt;
  if (!scale || type == nullptr || type->type != ElementType::float32) {
    fail(ErrorCode::bad_model,
         "'{}' is not quantized, but a device reads 8-bit codes and writes those or int32; put "
         "the float part in an ONNX model of its own",
         name);
  }
  return {name, ElementType::int8, type->shape, {{scale->step}, {scale->zero - 128}}};
}

// The graph as the float operators that a profile lists. It is fit for checking only.
Graph as_float_operators(Graph graph) {
  for (auto& [name, type] : graph.types) {
    if (!graph.constants.contains(name) && type.type != ElementType::int64) {
      type.type = ElementType::float32;
    }
  }
  for (Node& node : graph.nodes) {
    const bool linear = graph::is_any(node, {"QLinearConv", "QLinearMatMul"});
    if (linear || graph::is_any(node, {"ConvInteger", "MatMulInteger"})) {
      node.inputs = {node.inputs[0], node.inputs[linear ? 3 : 1]};
      node.op = node.op.find("Conv") != std::string::npos ? "Conv" : "MatMul";
    } else if (graph::is_rounding(node) || node.is("Cast")) {
      node.inputs.resize(1);
      node.op = "Identity";
    }
  }
  return graph;
}

void require_style(const Graph& graph, const Target& target) {
  const QuantizationStyle& style = target.quantization;
  for (const Node& node : graph.nodes) {
    const bool activation = graph::is_rounding(node) && !graph.constants.contains(node.inputs[0]);
    const std::optional<Scale> scale = activation ? scale_of(graph, node) : std::nullopt;
    if (!scale || usable_scale(*scale, style)) continue;
    fail(ErrorCode::unsupported,
         "{} has scale {} and int8 zero point {}, but {} needs {}{}; quantize it for that target",
         node.label(), scale->step, scale->zero - 128, target.name,
         style.symmetric ? "symmetric scales" : "scales",
         style.power_of_two ? " that are powers of two" : "");
  }
}

std::string custom_op(const std::vector<TensorSpec>& outputs) {
  const ElementType type = outputs[0].type;
  for (const TensorSpec& output : outputs) {
    if (output.type == type) continue;
    fail(ErrorCode::unsupported,
         "device outputs '{}' and '{}' differ in type; make two device models", outputs[0].name,
         output.name);
  }
  if (type == ElementType::int32) return "DeviceInt32";
  return type == ElementType::int8 ? "DeviceInt8" : "DeviceUint8";
}

// Adds the constants of a float port to `graph`, and returns the node between it and its codes.
Node conversion(Graph& graph, graph::NameSet& names, const TensorSpec& port,
                const std::string& codes, bool quantizes) {
  const std::string scale = names.fresh(codes + "_scale");
  const std::string zero = names.fresh(codes + "_zero_point");
  graph.set_constant(scale, make_tensor(ElementType::float32, {}, {port.quantization.scales[0]}));
  graph.set_constant(
      zero, make_tensor(port.type, {}, {static_cast<double>(port.quantization.zero_points[0])}));
  graph.types[codes] = {port.type, port.shape};
  if (quantizes) {
    return {.op = "QuantizeLinear", .inputs = {port.name, scale, zero}, .outputs = {codes}};
  }
  return {.op = "DequantizeLinear", .inputs = {codes, scale, zero}, .outputs = {port.name}};
}

}  // namespace

std::vector<TensorSpec> device_ports(const Graph& graph, const std::vector<std::string>& names) {
  const Flow flow(graph);
  std::vector<TensorSpec> ports;
  ports.reserve(names.size());
  for (const std::string& name : names) ports.push_back(port_of(flow, name));
  return ports;
}

void require_supported(const Graph& graph, const Target& target) {
  Graph plain = graph;
  take_scales(plain);
  plain = as_float_operators(plain);
  const std::vector<std::string> reasons = refusals(target, Flow(plain));
  for (std::size_t i = 0; i < reasons.size(); ++i) {
    if (reasons[i].empty()) continue;
    fail(ErrorCode::unsupported, "{} cannot run on the device: {}; move it to an ONNX model",
         plain.nodes[i].label(), reasons[i]);
  }
  require_style(graph, target);
}

ExportedDevice export_device(const Graph& graph, const std::string& name,
                             const std::string& program_path) {
  const std::vector<TensorSpec> outputs = device_ports(graph, graph.outputs);
  graph::NameSet names(graph);
  Graph program = graph;
  Graph caller{.inputs = graph.inputs,
               .outputs = graph.outputs,
               .opsets = {{"", graph.opsets.at("")}, {"amble", 1}}};
  Node call{.op = custom_op(outputs),
            .attributes = {{"program_path", program_path}},
            .name = name,
            .domain = "amble"};
  for (const TensorSpec& port : device_ports(graph, graph.inputs)) {
    caller.types[port.name] = graph.types.at(port.name);
    const bool real = !port.quantization.scales.empty();
    const std::string& codes =
        call.inputs.emplace_back(real ? names.fresh(port.name + "_int8") : port.name);
    if (!real) continue;
    caller.nodes.push_back(conversion(caller, names, port, codes, true));
    program.nodes.insert(program.nodes.begin(), conversion(program, names, port, codes, false));
  }
  const std::ptrdiff_t place = std::ssize(caller.nodes);
  for (const TensorSpec& port : outputs) {
    caller.types[port.name] = graph.types.at(port.name);
    const bool real = !port.quantization.scales.empty();
    const std::string& codes =
        call.outputs.emplace_back(real ? names.fresh(port.name + "_int8") : port.name);
    if (!real) continue;
    program.nodes.push_back(conversion(program, names, port, codes, true));
    caller.nodes.push_back(conversion(caller, names, port, codes, false));
  }
  program.inputs = call.inputs;
  program.outputs = call.outputs;
  caller.nodes.insert(caller.nodes.begin() + place, call);
  return {std::move(caller), graph::serialize_graph(program)};
}

}  // namespace amble::compiler
