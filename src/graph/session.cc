#include "graph/session.h"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <list>
#include <mutex>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"
#include "graph/as_written.h"
#include "graph/divisions.h"
#include "graph/integer_products.h"
#include "graph/onnx_io.h"
#include "graph/onnx_rules.h"
#include "graph/operators.h"
#include "graph/pieces.h"

namespace amble::graph {
namespace {

// The time that ONNX Runtime takes to load a graph grows with the square of its nodes. So a graph
// that is longer than ordinary networks are is loaded in pieces.
constexpr std::size_t longest_whole_graph = 3000;
constexpr std::size_t nodes_per_piece = 400;

// Never destroyed, because sessions in static objects may outlive this file's statics.
Ort::Env& environment() {
  const auto drop = [](void*, OrtLoggingLevel, const char*, const char*, const char*, const char*) {
  };
  static Ort::Env& instance =
      (new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "amble", drop, nullptr))->DisableTelemetryEvents();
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

// ONNX Runtime would swap such a node for its 8-bit pool, which has no dilations, and which counts
// the elements of a window that ceil_mode adds in another way.
bool needs_float_pool(const Node& node) {
  const auto is_set = [&](const char* key) { return node.attribute<std::int64_t>(key, 0) != 0; };
  return node.is("AveragePool") && (node.attributes.contains("dilations") ||
                                    (is_set("ceil_mode") && is_set("count_include_pad")));
}

Ort::SessionOptions settings_for(const std::vector<Node>& nodes, const SessionOptions& options) {
  environment();
  Ort::SessionOptions settings;
  settings.SetIntraOpNumThreads(options.threads);
  settings.SetGraphOptimizationLevel(options.optimize ? ORT_ENABLE_ALL : ORT_DISABLE_ALL);
  // Pipeline stages share cores, so idle threads must sleep.
  settings.AddConfigEntry("session.intra_op.allow_spinning", "0");
  // Without VNNI, the default kernels for u8 x s8 saturate sums of two products at 16 bits.
  if (std::ranges::none_of(nodes, lacks_weight_zero_point)) {
    settings.AddConfigEntry("session.x64quantprecision", "1");
  }
  if (std::ranges::any_of(nodes, needs_float_pool)) {
    settings.AddConfigEntry("session.disable_quant_qdq", "1");
  }
  // This would round a layer's float weights to 8 bits if its input and output are rounded.
  settings.AddConfigEntry("optimization.disable_specified_optimizers", "WeightBiasQuantization");
  choose_provider(options, settings);
  return settings;
}

// ONNX Runtime's messages often hold "PATH.cc:LINE SIGNATURE(...) " in front of the cause.
std::string cause_of(const Ort::Exception& error) {
  std::string message = error.what();
  if (message.ends_with('\n')) message.pop_back();
  const std::size_t path = message.find("/onnxruntime/core/");
  if (path == std::string::npos) return message;
  const std::size_t start = message.rfind(' ', path) + 1;
  int depth = 0;
  for (std::size_t at = path; at < message.size(); ++at) {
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

[[noreturn]] void fail_memory() {
  fail(ErrorCode::limit,
       "memory ran out in ONNX Runtime; allow the process more, or use a smaller model or input");
}

// Calls `action`. If ONNX Runtime fails, and not for lack of memory, `report` throws the Error.
template <typename Action, typename Report>
void translating_errors(const Action& action, const Report& report) {
  try {
    action();
  } catch (const std::bad_alloc&) {
    fail_memory();
  } catch (const Ort::Exception& error) {
    // It reports a failed allocation under the same codes as any other fault.
    const std::string_view message = error.what();
    for (const char* sign : {"bad_alloc", "Failed to allocate memory", "Cannot allocate memory"}) {
      if (message.find(sign) != message.npos) fail_memory();
    }
    report(cause_of(error));
  }
}

[[noreturn]] void fail_loading(const std::string& cause) {
  fail(ErrorCode::unsupported,
       "ONNX Runtime cannot load the graph: {}; export the model with standard operators, at "
       "opset {}",
       cause, oldest_opset);
}

// One session of ONNX Runtime. `graph` gives the inputs and outputs of the model in `bytes`.
class Piece {
 public:
  Piece(const std::string& bytes, const Graph& graph, const Ort::SessionOptions& settings)
      : session_(environment(), bytes.data(), bytes.size(), settings),
        inputs_(graph.inputs),
        outputs_(graph.outputs) {
    std::set<std::string> computed;
    for (const Node& node : graph.nodes) computed.insert(node.outputs.begin(), node.outputs.end());
    std::map<std::string_view, int> uses;
    for (const std::string& name : outputs_) ++uses[name];
    for (const std::string& name : inputs_) input_names_.push_back(name.c_str());
    for (const std::string& name : outputs_) {
      output_names_.push_back(name.c_str());
      // ONNX Runtime hands back an input or a constant itself, and does not copy it into place.
      const bool is_written = uses[name] == 1 && computed.contains(name);
      const ValueType* type = is_written ? graph.fixed_type(name) : nullptr;
      in_place_.push_back(type != nullptr ? std::optional(*type) : std::nullopt);
    }
  }

  const std::vector<std::string>& inputs() const { return inputs_; }

  void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
    std::vector<Ort::Value> feeds;
    feeds.reserve(inputs.size());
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

}  // namespace

std::int64_t runtime_opset(std::int64_t opset) {
  return opset <= newest_opset() ? std::min(opset, newest_runtime_opset) : opset;
}

class Session::Impl {
 public:
  explicit Impl(const Graph& graph) : inputs_(graph.inputs), outputs_(graph.outputs) {}

  void add(const std::string& bytes, const Graph& graph, const SessionOptions& options) {
    pieces_.emplace_back(bytes, graph, settings_for(graph.nodes, options));
  }

  void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
    if (inputs.size() != inputs_.size()) {
      fail(ErrorCode::invalid_argument, "the graph takes {} inputs, but was given {}",
           inputs_.size(), inputs.size());
    }
    if (pieces_.size() == 1) return pieces_.front().run(inputs, outputs);
    std::unordered_map<std::string, Tensor> values;
    for (std::size_t i = 0; i < inputs.size(); ++i) values[inputs_[i]] = inputs[i];
    outputs.clear();
    for (Piece& piece : pieces_) {
      std::vector<Tensor> feeds;
      feeds.reserve(piece.inputs().size());
      for (const std::string& name : piece.inputs()) feeds.push_back(values.at(name));
      std::vector<Tensor> results;
      piece.run(feeds, results);
      for (Tensor& result : results) std::swap(values[std::string(result.name)], result);
    }
    for (const std::string& name : outputs_) outputs.push_back(std::move(values.at(name)));
  }

 private:
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::list<Piece> pieces_;
};

Session::Session(Graph graph, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(graph)) {
  const bool on_cpu = options.provider.starts_with("CPU") && options.provider_library.empty();
  const auto load = [&] {
    if (graph.opsets.contains("")) graph.opsets[""] = runtime_opset(graph.opsets[""]);
    guard_divisions(graph);
    if (on_cpu) guard_integer_products(graph, options.optimize);
    const std::size_t nodes = graph.nodes.size();
    const bool whole = !on_cpu || nodes <= longest_whole_graph;
    for (Graph& piece : cut_into_pieces(std::move(graph), whole ? nodes : nodes_per_piece)) {
      const std::string bytes = serialize_graph(piece);
      piece.constants.clear();
      impl_->add(bytes, piece, options);
    }
  };
  translating_errors(load, [&](const std::string& cause) {
    if (on_cpu) fail_loading(cause);
    fail(ErrorCode::device,
         "provider '{}' cannot run the graph: {}; check its library and options, or compile for "
         "a --target whose operators it has",
         options.provider, cause);
  });
}

Session::Session(const ModelAsWritten& model) : impl_(std::make_unique<Impl>(model.ends)) {
  translating_errors([&] { impl_->add(model.bytes, model.ends, {.optimize = false}); },
                     fail_loading);
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) const {
  translating_errors([&] { impl_->run(inputs, outputs); },
                     [](const std::string& cause) {
                       fail(ErrorCode::bad_model,
                            "ONNX Runtime cannot run the graph: {}; check the model and its inputs",
                            cause);
                     });
}

}  // namespace amble::graph
