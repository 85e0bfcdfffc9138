#include "compile/source.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/element.h"
#include "base/limits.h"
#include "base/placement.h"
#include "base/shape.h"
#include "compile/equalize.h"
#include "compile/fold_layers.h"
#include "compile/respell.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "package/json.h"

namespace amble {
namespace {

constexpr const char* recipe_options = "source/options.json";
constexpr const char* recipe_factors = "source/channel_factors.json";
constexpr const char* recipe_tail = "source/tail.onnx";

std::optional<Preprocessing> photo_settings(const Graph& graph, const CompileOptions& options) {
  const ValueType& input = graph.types.at(graph.inputs[0]);
  const Shape& shape = input.shape;
  const auto is_depth = [](std::int64_t size) { return size == 1 || size == 3; };
  if (shape.size() != 4 || !(is_depth(shape[1]) || is_depth(shape[3]))) return std::nullopt;
  const bool last = !is_depth(shape[1]);
  const float spread = is_floating(input.type) ? 255 : 1;
  return Preprocessing{
      .size = {static_cast<int>(shape[last ? 2 : 3]), static_cast<int>(shape[last ? 1 : 2])},
      .fit = options.fit,
      .color = shape[last ? 3 : 1] == 1 ? ColorOrder::grey : options.color,
      .mean = options.mean,
      .std = options.std.value_or(std::array{spread, spread, spread}),
      .channels_last = last};
}

void refuse_dynamic_quantization(const Graph& graph, const std::filesystem::path& model) {
  for (const Node& node : graph.nodes) {
    if (!node.op.starts_with("DynamicQuantize")) continue;
    fail(ErrorCode::unsupported,
         "'{}' is dynamically quantized: {} finds a new scale for every frame, whereas an NPU's "
         "scales are fixed when it is compiled; compile the float model that it was made from, or "
         "a static QDQ one",
         model.string(), node.label());
  }
}

void warn_of_integer_layers(const Graph& graph, const std::filesystem::path& model) {
  const auto found = std::ranges::find_if(
      graph.nodes, [](const Node& node) { return is_any(node, {"QLinearConv", "QLinearMatMul"}); });
  if (found == graph.nodes.end()) return;
  warn(
      "'{}' is quantized with operators such as {}, which stay on the host; compile the float "
      "model that it was made from, or a QDQ one",
      model.string(), found->op);
}

// The model's inputs and outputs become buffers, which are narrower than a graph's values.
void require_usable_ports(const Graph& graph, const std::filesystem::path& model) {
  const auto refuse = [&](ErrorCode code, const std::string& name, std::string_view cause) {
    fail(code, "'{}' of '{}' {}; export the model again", name, model.string(), cause);
  };
  std::set<std::string> outputs;
  for (const std::string& name : graph.outputs) {
    if (!outputs.insert(name).second) refuse(ErrorCode::bad_model, name, "is an output twice");
  }
  for (const std::string& name : graph.inputs) {
    if (element_count(graph.types.at(name).shape) > 0) continue;
    refuse(ErrorCode::bad_model, name, "is an input with no elements");
  }
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const std::string& name : *ports) {
      if (!graph.types.contains(name) || graph.types.at(name).shape.size() <= limits::rank) {
        continue;
      }
      refuse(ErrorCode::limit, name, text("is past the limit of {} axes", limits::rank));
    }
  }
}

void drop_ruinous_scales(SourceModel& source) {
  for (const auto& [name, scale] : source.given.activations) {
    source.given_ranges[name] = scale.range();
  }
  for (const auto& [name, mixture] : find_mixtures(Flow(source.graph), source.given_ranges)) {
    if (source.given.activations.erase(name) == 0 || name != mixture.origin) continue;
    warn(
        "a shared scale in the model has ruined its scores or other small values: {}; Amble drops "
        "that scale and keeps the tensor in float",
        mixture.describe());
  }
}

// `read_tail` is given the model, and returns the tail to join to it, if any.
template <typename ReadTail>
SourceModel prepare(const std::filesystem::path& model, const CompileOptions& options,
                    ReadTail read_tail) {
  SourceModel source{
      .file = model,
      .original = read_graph(model, {.shapes = options.shapes, .constants = options.constants})};
  if (source.original.inputs.empty()) {
    fail(ErrorCode::bad_model, "'{}' has no input, so there is nothing to compile", model.string());
  }
  refuse_dynamic_quantization(source.original, model);
  warn_of_integer_layers(source.original, model);
  widen_floats(source.original);
  source.preprocessing = photo_settings(source.original, options);
  const ReadOptions tail_options{.input_size = source.input_size(), .head = &source.original};
  if (const std::optional<Graph> tail = read_tail(tail_options)) {
    source.recipe[recipe_tail] = serialize_graph(*tail);
    source.original = join_graphs(source.original, *tail);
  }
  require_usable_ports(source.original, model);
  source.graph = source.original;
  source.given = take_scales(source.graph);
  respell(source.graph, source.given);
  fold_into_convolutions(source.graph, source.given);
  drop_ruinous_scales(source);
  return source;
}

std::string options_text(const CompileOptions& options, const std::optional<Preprocessing>& photo) {
  Json shapes = Json::object();
  for (const auto& [name, shape] : options.shapes) shapes.set(name, shape);
  Json constants = Json::object();
  for (const auto& [name, values] : options.constants) constants.set(name, values);
  Json json = Json::object({{"shapes", shapes}, {"constants", constants}});
  if (photo) {
    json.set("fit", fit_names[static_cast<std::size_t>(photo->fit)]);
    json.set("bgr", photo->color == ColorOrder::bgr);
    json.set("mean", std::vector(photo->mean.begin(), photo->mean.end()));
    json.set("std", std::vector(photo->std.begin(), photo->std.end()));
  }
  return json.dump(2);
}

CompileOptions parse_options(std::string_view source) {
  const Json json = Json::parse(source, recipe_options);
  CompileOptions options;
  for (const std::string& name : json["shapes"].keys()) {
    options.shapes[name] = json["shapes"][name].integers();
  }
  for (const std::string& name : json["constants"].keys()) {
    options.constants[name] = json["constants"][name].numbers();
  }
  if (json.find("fit") == nullptr) return options;
  options.fit = json["fit"].choice<Fit>(fit_names);
  options.color = json["bgr"].boolean() ? ColorOrder::bgr : ColorOrder::rgb;
  options.std.emplace();
  for (std::size_t c = 0; c < 3; ++c) {
    options.mean[c] = static_cast<float>(json["mean"].items(3)[c].number());
    (*options.std)[c] = static_cast<float>(json["std"].items(3)[c].number());
  }
  return options;
}

// One NaN spreads through a network, and leaves nothing to take ranges from.
void require_numbers(const Tensor& sample, const std::string& name) {
  if (sample.type != ElementType::float32) return;
  if (std::ranges::none_of(elements<float>(sample), [](float x) { return std::isnan(x); })) return;
  fail(ErrorCode::invalid_argument, "a sample for input '{}' holds NaN; leave that sample out",
       name);
}

// Cuts a tensor into the inputs of one call each.
std::vector<Tensor> fitted(const Tensor& given, const std::string& name, const ValueType& wanted) {
  const std::int64_t each = element_count(wanted.shape);
  const std::int64_t all = element_count(given.shape);
  const std::size_t kept = std::max<std::size_t>(wanted.shape.size(), 1) - 1;
  const bool ends_alike =
      given.shape.size() >= kept &&
      std::equal(wanted.shape.end() - kept, wanted.shape.end(), given.shape.end() - kept);
  if (!ends_alike || each == 0 || all == 0 || all % each != 0 ||
      std::ssize(given.bytes) != all * element_size(given.type)) {
    fail(ErrorCode::invalid_argument,
         "a sample for input '{}' is {}, but must be {} or a stack of those", name,
         shape_text(given.shape), shape_text(wanted.shape));
  }
  const std::int64_t size = each * element_size(given.type);
  std::vector<Tensor> calls;
  for (auto start = given.bytes.begin(); start != given.bytes.end(); start += size) {
    Tensor one{name, given.type, wanted.shape, {start, start + size}};
    if (one.type != wanted.type) one = make_tensor(wanted.type, wanted.shape, to_doubles(one));
    require_numbers(one, name);
    calls.push_back(std::move(one));
  }
  return calls;
}

}  // namespace

SourceModel read_source(const std::filesystem::path& model, const CompileOptions& options) {
  SourceModel source = prepare(model, options, [&](const ReadOptions& tail_options) {
    return options.tail.empty() ? std::nullopt
                                : std::optional(read_graph(options.tail, tail_options));
  });
  source.recipe[recipe_options] = options_text(options, source.preprocessing);
  return source;
}

SourceModel reread_source(const std::filesystem::path& model,
                          const std::map<std::string, std::string>& package_files) {
  if (!package_files.contains(recipe_options)) {
    fail(ErrorCode::unsupported,
         "the package does not say how its model was read; use one that `amble compile` wrote");
  }
  const auto read_tail = [&](const ReadOptions& tail_options) -> std::optional<Graph> {
    if (!package_files.contains(recipe_tail)) return std::nullopt;
    return parse_graph(package_files.at(recipe_tail), recipe_tail, tail_options);
  };
  SourceModel source = prepare(model, parse_options(package_files.at(recipe_options)), read_tail);
  if (!package_files.contains(recipe_factors)) return source;
  const Json json = Json::parse(package_files.at(recipe_factors), recipe_factors);
  ChannelFactors factors;
  for (const std::string& name : json.keys()) {
    const std::vector<double> list = json[name].numbers();
    factors[name].assign(list.begin(), list.end());
  }
  equalize_channels(source.graph, factors);
  return source;
}

void equalize_source(SourceModel& source, const ChannelFactors& factors) {
  equalize_channels(source.graph, factors);
  Json json = Json::object();
  for (const auto& [name, list] : factors) json.set(name, list);
  source.recipe[recipe_factors] = json.dump();
}

std::vector<std::vector<Tensor>> Feeder::calls(const Sample& sample) {
  const Graph& graph = source_.graph;
  std::vector<std::vector<Tensor>> calls;
  if (sample.image.format != PixelFormat::unstated) calls = {{from_image(sample.image)}};
  const std::vector<std::string> open(graph.inputs.begin() + std::ssize(calls), graph.inputs.end());
  const auto is_open = [&](const Tensor& tensor) {
    return std::ranges::count(open, tensor.name) > 0;
  };
  auto unnamed = sample.tensors.begin();
  for (const std::string& name : open) {
    auto found = std::ranges::find(sample.tensors, name, &Tensor::name);
    if (found == sample.tensors.end()) {
      found = std::find_if_not(unnamed, sample.tensors.end(), is_open);
      if (found == sample.tensors.end()) {
        fail(ErrorCode::invalid_argument,
             "nothing feeds input '{}' ({}); fix it with --constant {}=VALUES, or give every input "
             "in .npz files",
             name, graph.types.at(name).describe(), name);
      }
      unnamed = found + 1;
    }
    std::vector<Tensor> stack = fitted(*found, name, graph.types.at(name));
    if (calls.empty()) calls.resize(stack.size());
    if (stack.size() != calls.size()) {
      fail(ErrorCode::invalid_argument,
           "a sample stacks {} values for input '{}', but {} for '{}'; give as many of each",
           stack.size(), name, calls.size(), graph.inputs[0]);
    }
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i].push_back(std::move(stack[i]));
  }
  return calls;
}

Tensor Feeder::from_image(const Image& image) {
  const std::string& name = source_.graph.inputs[0];
  const ValueType& type = source_.graph.types.at(name);
  if (!source_.preprocessing) {
    fail(ErrorCode::invalid_argument,
         "input '{}' is {}, which is not a photo; give samples as .npy or .npz files", name,
         type.describe());
  }
  if (!preprocessor_) {
    preprocessor_.emplace(*source_.preprocessing, TensorSpec{name, type.type, type.shape});
  }
  Tensor tensor{name, type.type, type.shape,
                std::vector<std::byte>(buffer_size(preprocessor_->tensor()))};
  for (int place = 0; place < type.shape[0]; ++place) {
    preprocessor_->run(image, tensor.bytes, place);
  }
  return tensor;
}

void report_progress(const Samples& samples, int done) {
  if (samples.progress && !samples.progress(done)) {
    fail(ErrorCode::cancelled, "the work was cancelled");
  }
}

}  // namespace amble
