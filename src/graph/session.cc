#include "graph/session.h"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "graph/onnx_rules.h"
#include "graph/operators.h"

namespace amble {
namespace {

// Never destroyed, because sessions in static objects may outlive this file's statics.
Ort::Env& environment() {
  const auto drop = [](void*, OrtLoggingLevel, const char*, const char*, const char*, const char*) {
  };
  static Ort::Env& instance = *new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "amble", drop, nullptr);
  return instance;
}

// A library stays registered for the life of the process, since sessions may still use it.
void register_provider_library(const std::string& provider, const std::string& library) {
  static std::mutex mutex;
  static std::set<std::pair<std::string, std::filesystem::path>> registered;
  const std::lock_guard lock(mutex);
  const std::filesystem::path path = std::filesystem::absolute(library);
  if (registered.contains({provider, path})) return;
  environment().RegisterExecutionProviderLibrary(provider.c_str(), path.string());
  registered.emplace(provider, path);
}

void choose_provider(const SessionOptions& options, Ort::SessionOptions& settings) {
  const std::string suffix = "ExecutionProvider";
  const std::string name = options.provider.substr(0, options.provider.find(suffix));
  if (!options.provider_library.empty()) register_provider_library(name, options.provider_library);
  if (name == "CPU") {
    if (options.provider_options.empty()) return;
    fail(ErrorCode::invalid_argument, "the CPU provider has no option '{}'",
         options.provider_options.begin()->first);
  }
  settings.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  const std::unordered_map<std::string, std::string> values(options.provider_options.begin(),
                                                            options.provider_options.end());
  for (const Ort::ConstEpDevice& device : environment().GetEpDevices()) {
    if (device.EpName() != name && device.EpName() != name + suffix) continue;
    settings.AppendExecutionProvider_V2(environment(), {device}, values);
    return;
  }
  const std::vector<std::string> built_in = Ort::GetAvailableProviders();
  if (std::ranges::count(built_in, name + suffix) == 0) {
    fail(ErrorCode::unsupported,
         "ONNX Runtime has no provider '{}'; use one of {}, or add library=FILE to register it",
         options.provider, join(built_in));
  }
  // These two are not among the providers that ONNX Runtime appends by name.
  if (name == "CUDA") {
    Ort::CUDAProviderOptions cuda;
    cuda.Update(values);
    settings.AppendExecutionProvider_CUDA_V2(*cuda);
  } else if (name == "Tensorrt") {
    Ort::TensorRTProviderOptions tensorrt;
    tensorrt.Update(values);
    settings.AppendExecutionProvider_TensorRT_V2(*tensorrt);
  } else {
    settings.AppendExecutionProvider(name + suffix, values);
  }
}

// The exact kernels crash on these. Normalising gives ONNX's own operators a zero point.
bool lacks_weight_zero_point(const Node& node) {
  return (node.op == "DynamicQuantizeMatMul" && !node.has_input(3)) ||
         (node.op == "MatMulIntegerToFloat" && !node.has_input(5)) ||
         (node.op == "QAttention" && !node.has_input(7));
}

// Whether the processor could trap on the node: on a divisor of 0, or the lowest integer over -1.
bool may_trap(const Graph& graph, const Node& node) {
  if (!is_any(node, {"Div", "Mod"})) return false;
  const auto type = graph.types.find(node.inputs[1]);
  if (type == graph.types.end() || is_floating(type->second.type)) return false;
  const Tensor* divisor = graph.constant(node.inputs[1]);
  return divisor == nullptr || std::ranges::any_of(to_integers(*divisor), [](std::int64_t d) {
           return d == 0 || d == -1;
         });
}

// ONNX Runtime does not check integer divisions. So where one would trap, its divisor becomes 1.
Graph with_safe_divisors(Graph graph) {
  NameSet names(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto add = [&](const char* op, std::vector<std::string> inputs) -> Node& {
      return graph.nodes.emplace_back(op, std::move(inputs), std::vector{names.fresh("guard")});
    };
    const auto compute = [&](const char* op, std::vector<std::string> inputs) {
      return add(op, std::move(inputs)).outputs[0];
    };
    const auto cast = [&](const std::string& value, ElementType type) {
      Node& conversion = add("Cast", {value});
      conversion.attributes["to"] = std::int64_t{onnx_type_code(type)};
      return conversion.outputs[0];
    };
    const auto number = [&](double value) {
      std::string name = names.fresh("guard");
      graph.set_constant(name, make_tensor(ElementType::int64, {}, {value}));
      return name;
    };
    if (may_trap(graph, node)) {
      const ElementType type = graph.types.at(node.inputs[1]).type;
      const std::string dividend = cast(node.inputs[0], ElementType::int64);
      const std::string divisor = cast(node.inputs[1], ElementType::int64);
      const std::string lowest = compute("Equal", {dividend, number(code_range(type).lowest)});
      const std::string overflows =
          compute("And", {lowest, compute("Equal", {divisor, number(-1)})});
      const std::string traps = compute("Or", {overflows, compute("Equal", {divisor, number(0)})});
      node.inputs[1] = cast(compute("Where", {traps, number(1), divisor}), type);
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

Ort::Session open_session(const Graph& graph, const SessionOptions& options) {
  Ort::Env& env = environment();
  Ort::SessionOptions settings;
  settings.SetIntraOpNumThreads(options.threads);
  settings.SetGraphOptimizationLevel(options.optimize ? ORT_ENABLE_ALL : ORT_DISABLE_ALL);
  // Pipeline stages share cores, so idle threads must sleep.
  settings.AddConfigEntry("session.intra_op.allow_spinning", "0");
  // Without VNNI, the default kernels for u8 x s8 saturate sums of two products at 16 bits.
  if (std::ranges::none_of(graph.nodes, lacks_weight_zero_point)) {
    settings.AddConfigEntry("session.x64quantprecision", "1");
  }
  // This would round a layer's float weights to 8 bits if its input and output are rounded.
  settings.AddConfigEntry("optimization.disable_specified_optimizers", "WeightBiasQuantization");
  choose_provider(options, settings);
  const auto traps = [&](const Node& node) { return may_trap(graph, node); };
  const std::string bytes = std::ranges::any_of(graph.nodes, traps)
                                ? serialize_graph(with_safe_divisors(graph))
                                : serialize_graph(graph);
  return {env, bytes.data(), bytes.size(), settings};
}

// ONNX Runtime's messages often hold "PATH.cc:LINE SIGNATURE(...) " in front of the cause.
std::string cause_of(const Ort::Exception& error) {
  std::string message = error.what();
  if (message.ends_with('\n')) message.pop_back();
  const std::size_t source = message.find("/onnxruntime/core/");
  if (source == std::string::npos) return message;
  const std::size_t start = message.rfind(' ', source) + 1;
  int depth = 0;
  for (std::size_t at = source; at < message.size(); ++at) {
    if (message[at] == '(') ++depth;
    if (message[at] == ')' && --depth == 0) return message.erase(start, at + 2 - start);
  }
  return message;
}

void copy_out(const Ort::Value& value, Tensor& tensor) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  const std::optional<ElementType> type = from_onnx_type_code(info.GetElementType());
  if (!type) {
    fail(ErrorCode::unsupported,
         "output '{}' has a type that Amble does not read; cast it to float", tensor.name);
  }
  tensor.type = *type;
  tensor.shape = info.GetShape();
  const auto* data = static_cast<const std::byte*>(value.GetTensorRawData());
  tensor.bytes.assign(data, data + info.GetElementCount() * element_size(*type));
}

}  // namespace

class Session::Impl {
 public:
  Impl(const Graph& graph, const SessionOptions& options)
      : session_(open_session(graph, options)), inputs_(graph.inputs), outputs_(graph.outputs) {
    for (const std::string& name : inputs_) input_names_.push_back(name.c_str());
    std::map<std::string_view, int> uses;
    for (const std::string& name : inputs_) ++uses[name];
    for (const std::string& name : outputs_) ++uses[name];
    for (const std::string& name : outputs_) {
      output_names_.push_back(name.c_str());
      // ONNX Runtime hands back an input or a constant itself, and does not copy it into place.
      const bool computed = uses[name] == 1 && !graph.constant(name);
      const ValueType* type = computed ? graph.fixed_type(name) : nullptr;
      in_place_.push_back(type != nullptr ? std::optional(*type) : std::nullopt);
    }
  }

  void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
    if (inputs.size() != inputs_.size()) {
      fail(ErrorCode::invalid_argument, "the graph takes {} inputs, but was given {}",
           inputs_.size(), inputs.size());
    }
    std::vector<Ort::Value> feeds;
    for (const Tensor& input : inputs) feeds.push_back(borrow(input));
    outputs.resize(outputs_.size());
    std::vector<Ort::Value> results(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].name = outputs_[i];
      if (!in_place_[i]) continue;
      outputs[i].type = in_place_[i]->type;
      outputs[i].shape = in_place_[i]->shape;
      outputs[i].bytes.resize(element_count(outputs[i].shape) * element_size(outputs[i].type));
      results[i] = borrow(outputs[i]);
    }
    session_.Run(Ort::RunOptions(nullptr), input_names_.data(), feeds.data(), feeds.size(),
                 output_names_.data(), results.data(), results.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!in_place_[i]) copy_out(results[i], outputs[i]);
    }
  }

 private:
  Ort::Value borrow(const Tensor& tensor) const {
    const auto type = static_cast<ONNXTensorElementDataType>(onnx_type_code(tensor.type));
    return Ort::Value::CreateTensor(memory_, const_cast<std::byte*>(tensor.bytes.data()),
                                    tensor.bytes.size(), tensor.shape.data(), tensor.shape.size(),
                                    type);
  }

  Ort::Session session_;
  Ort::MemoryInfo memory_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  std::vector<std::optional<ValueType>> in_place_;
};

Session::Session(const Graph& graph, const SessionOptions& options) {
  try {
    impl_ = std::make_unique<Impl>(graph, options);
  } catch (const Ort::Exception& error) {
    if (!options.provider.starts_with("CPU") || !options.provider_library.empty()) {
      fail(ErrorCode::device,
           "provider '{}' cannot run the graph: {}; check its library and options, or compile for "
           "a --target whose operators it has",
           options.provider, cause_of(error));
    }
    fail(ErrorCode::unsupported,
         "ONNX Runtime cannot load the graph: {}; export the model with standard operators, at "
         "opset {}",
         cause_of(error), oldest_opset);
  }
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) const {
  try {
    impl_->run(inputs, outputs);
  } catch (const Ort::Exception& error) {
    fail(ErrorCode::bad_model,
         "ONNX Runtime cannot run the graph: {}; check the model and its inputs", cause_of(error));
  }
}

}  // namespace amble
