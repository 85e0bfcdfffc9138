#include "infer/source_graph.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"
#include "graph/edit.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::ValueType;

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

Graph read_source_graph(const std::filesystem::path& file, const graph::ReadOptions& options) {
  Graph graph = graph::read_graph(file, options);
  if (graph.inputs.empty()) {
    fail(ErrorCode::bad_model, "'{}' has no input, so there is nothing to compile or run",
         file.string());
  }
  graph::widen_floats(graph);
  return graph;
}

void require_usable_ports(const Graph& graph, const std::filesystem::path& file) {
  const auto refuse = [&](ErrorCode code, const std::string& name, std::string_view cause) {
    fail(code, "'{}' of '{}' {}; export the model again", name, file.string(), cause);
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

std::optional<Preprocessing> default_preprocessing(const Graph& graph) {
  const ValueType& input = graph.types.at(graph.inputs[0]);
  const Shape& shape = input.shape;
  const auto is_depth = [](std::int64_t size) { return size == 1 || size == 3; };
  if (shape.size() != 4 || !(is_depth(shape[1]) || is_depth(shape[3]))) return std::nullopt;
  const bool last = !is_depth(shape[1]);
  const float spread = is_floating(input.type) ? 255 : 1;
  return Preprocessing{
      .size = {static_cast<int>(shape[last ? 2 : 3]), static_cast<int>(shape[last ? 1 : 2])},
      .color = shape[last ? 3 : 1] == 1 ? ColorOrder::grey : ColorOrder::rgb,
      .std = {spread, spread, spread},
      .channels_last = last};
}

Feeder::Feeder(const Graph& graph, std::optional<Preprocessing> preprocessing)
    : graph_(graph), preprocessing_(std::move(preprocessing)) {}

std::vector<std::vector<Tensor>> Feeder::calls(const Sample& sample) {
  std::vector<std::vector<Tensor>> calls;
  if (sample.image.format != PixelFormat::unstated) calls = {{from_image(sample.image)}};
  const std::vector<std::string> open(graph_.inputs.begin() + std::ssize(calls),
                                      graph_.inputs.end());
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
             name, graph_.types.at(name).describe(), name);
      }
      unnamed = found + 1;
    }
    std::vector<Tensor> stack = fitted(*found, name, graph_.types.at(name));
    if (calls.empty()) calls.resize(stack.size());
    if (stack.size() != calls.size()) {
      fail(ErrorCode::invalid_argument,
           "a sample stacks {} values for input '{}', but {} for '{}'; give as many of each",
           stack.size(), name, calls.size(), graph_.inputs[0]);
    }
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i].push_back(std::move(stack[i]));
  }
  return calls;
}

Tensor Feeder::from_image(const Image& image) {
  const std::string& name = graph_.inputs[0];
  const ValueType& type = graph_.types.at(name);
  if (!preprocessing_) {
    fail(ErrorCode::invalid_argument,
         "input '{}' is {}, which is not a photo; give samples as .npy or .npz files", name,
         type.describe());
  }
  if (!preprocessor_) {
    preprocessor_.emplace(*preprocessing_, TensorSpec{name, type.type, type.shape});
  }
  Tensor tensor{name, type.type, type.shape,
                std::vector<std::byte>(buffer_size(preprocessor_->tensor()))};
  for (int place = 0; place < type.shape[0]; ++place) {
    preprocessor_->run(image, tensor.bytes, place);
  }
  return tensor;
}

}  // namespace amble::infer
