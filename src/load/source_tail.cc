#include "load/source_tail.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "fuse/gate_hints.h"
#include "graph/activations.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "host/binding/match.h"
#include "load/plan_tail.h"
#include "load/recorded_call.h"
#include "load/tail_binding.h"

namespace amble::load {
namespace {

using graph::Graph;
using graph::Node;
using plan::Plan;

using host::Content;

// One of the device's outputs.
struct Head {
  std::string name;
  Shape shape;
  TensorSpec tensor;
  std::string sample;
  Content content = Content::unknown;
  std::string value;  // The source's tensor that it holds. Empty while that is not known.
  bool value_is_given = false;
  bool turned = false;
};

// All of its elements lie along the channels.
bool is_vector(const Shape& shape) {
  return shape.size() > 1 && element_count(shape) == shape[1];
}

// A vector as 1xN, whatever axes of size 1 it has. Any other shape stays.
Shape without_unit_axes(const Shape& shape) {
  return is_vector(shape) ? Shape{1, shape[1]} : shape;
}

void apply_choice(Head& head, std::string choice, const Graph& source) {
  for (const auto& [word, content] :
       {std::pair{"logits", Content::logits}, std::pair{"probabilities", Content::probabilities}}) {
    if (choice != word && !choice.ends_with(text(":{}", word))) continue;
    head.content = content;
    // The bare word may also be the name of the tensor.
    const graph::ValueType* namesake = source.fixed_type(choice);
    if (namesake == nullptr || element_count(namesake->shape) != element_count(head.shape)) {
      choice.erase(choice == word ? 0 : choice.rfind(':'));
    }
    break;
  }
  if (choice.empty()) return;
  const graph::ValueType* type = source.fixed_type(choice);
  if (type == nullptr || element_count(type->shape) != element_count(head.shape)) {
    fail(
        ErrorCode::invalid_argument,
        "--bind gives '{}' for '{}', but the source has no tensor of that name with the size of {}",
        choice, head.name, shape_text(head.shape));
  }
  head.value = choice;
  head.value_is_given = true;
}

std::vector<Head> heads_of(const Plan& plan, const Graph& source, const LoadOptions& options) {
  for (const auto& [output, choice] : options.bind) {
    if (std::ranges::count(plan.outputs, output) > 0) continue;
    fail(ErrorCode::invalid_argument, "--bind names '{}', but the device's outputs are {}", output,
         join(plan.outputs));
  }
  std::map<std::string, std::string> sample = read_first_call(plan, options.sample);
  std::vector<Head> heads;
  for (const std::string& name : plan.outputs) {
    const TensorSpec& tensor = plan.tensor(name);
    const Content content = host::content_of(tensor, std::as_bytes(std::span(sample[name])));
    heads.push_back({name, sample_shape(plan, tensor), tensor, sample[name], content});
    if (const auto choice = options.bind.find(name); choice != options.bind.end()) {
      apply_choice(heads.back(), choice->second, source);
    }
  }
  return heads;
}

class SourceCutter {
 public:
  SourceCutter(const Graph& source, std::vector<Head> heads)
      : source_(source), heads_(std::move(heads)) {
    for (const Node& node : source.nodes) {
      for (const std::string& output : node.outputs) producers_[output] = &node;
    }
  }

  // Walks back from the outputs until each path meets a head. False if one reaches an input,
  // or if they meet more tensors than there are heads.
  bool find_frontier() {
    std::set<std::string> needed(source_.outputs.begin(), source_.outputs.end());
    for (const Node& node : std::views::reverse(source_.nodes)) {
      bool continues = false;
      for (const std::string& output : node.outputs) {
        if (!needed.contains(output)) continue;
        if (could_be_head(output)) {
          frontier_.insert(frontier_.begin(), output);
        } else {
          continues = true;
        }
      }
      if (!continues) continue;
      for (const std::string& name : node.reads()) needed.insert(name);
    }
    return frontier_.size() <= heads_.size() &&
           std::ranges::none_of(source_.inputs,
                                [&](const auto& name) { return needed.contains(name); });
  }

  BoundTail cut(Plan& plan) {
    logits_ =
        graph::activated_inputs(graph::cut_graph(source_, frontier_, source_.outputs), "Sigmoid")
            .inputs;
    assign_values();
    BoundTail tail;
    std::vector<std::string> inputs;
    std::set<std::string> done;
    for (Head& head : heads_) {
      if (!head.value.empty()) {
        settle_activation(head);
        if (head.turned) put_channels_first(plan, head.name);
        if (head.content == Content::probabilities && logits_.contains(head.value)) {
          done.insert(head.value);
        }
        inputs.push_back(head.value);
      }
      report(head, done.contains(head.value));
    }
    tail.graph = graph::cut_graph(source_, inputs, source_.outputs);
    for (host::GateHint& hint : fuse::find_gate_hints(source_, inputs)) {
      hint.maxima = holder_of(hint.maxima);
      hint.tensor = holder_of(hint.tensor);
      plan.gate_hints.push_back(std::move(hint));
    }
    if (!done.empty()) graph::drop_sigmoids(tail.graph, done);
    for (const std::string& input : tail.graph.inputs) tail.feeds.push_back(holder_of(input));
    return tail;
  }

 private:
  const std::string& holder_of(const std::string& value) const {
    return std::ranges::find(heads_, value, &Head::value)->name;
  }

  // A cube such as 1x80x80x80 has the same shape with its channels last, so its history decides.
  bool has_channels_last(const std::string& value) const {
    const auto found = producers_.find(value);
    if (found == producers_.end()) return false;
    const Node& node = *found->second;
    if (node.is("Transpose")) return node.attribute("perm", Shape{}) == Shape{0, 2, 3, 1};
    return node.inputs.size() == 1 && has_channels_last(node.inputs[0]);
  }

  bool fits(const Head& head, const std::string& value) const {
    if (head.value_is_given) return head.value == value;
    const graph::ValueType* type = source_.fixed_type(value);
    if (type == nullptr) return false;
    // A vector may come with any axes of size 1, but a feature map keeps its own.
    if (type->shape != head.shape) {
      return type->shape.size() < head.shape.size() && is_vector(head.shape) &&
             element_count(type->shape) == element_count(head.shape) && is_vector(type->shape);
    }
    return !head.turned || !has_channels_last(value);
  }

  bool could_be_head(const std::string& value) const {
    return std::ranges::any_of(heads_, [&](const Head& head) { return fits(head, value); });
  }

  bool may_be_probabilities(const std::string& value) const {
    const std::optional<graph::LastActivation> activation = graph::last_activation(source_, value);
    return logits_.contains(value) || (activation && !activation->floor);
  }

  void assign_values() {
    host::Clues clues = {.axes = host::AxisOrder::logical};
    std::vector<host::NamedShape> values;
    values.reserve(frontier_.size());
    for (const std::string& value : frontier_) {
      values.push_back({value, without_unit_axes(source_.types.at(value).shape)});
      if (may_be_probabilities(value)) clues.scores.insert(value);
    }
    std::vector<TensorSpec> outputs;
    outputs.reserve(heads_.size());
    for (const Head& head : heads_) {
      outputs.push_back({head.name, head.tensor.type, without_unit_axes(head.shape)});
      clues.contents.push_back(head.content);
      if (std::ranges::count(frontier_, head.value) > 0) clues.chosen[head.name] = head.value;
    }
    const std::vector<host::Match> matches = host::match_tensors(values, outputs, clues);
    for (std::size_t i = 0; i < values.size(); ++i) heads_[matches[i].tensor].value = frontier_[i];
  }

  // Moves the cut in front of an activation that the device has not applied.
  void settle_activation(Head& head) const {
    const std::optional<graph::LastActivation> before =
        head.value_is_given ? std::nullopt : graph::last_activation(source_, head.value);
    if (before && before->floor) {
      const std::optional<bool> raw =
          host::goes_below(*before->floor, head.tensor, std::as_bytes(std::span(head.sample)));
      if (!raw) fail_unsure(head, before->input, head.value);
      if (*raw) head.value = before->input;
    } else if (before || logits_.contains(head.value)) {
      if (head.content == Content::unknown) fail_unsure(head, "logits", "probabilities");
      if (before && head.content == Content::logits) head.value = before->input;
    }
  }

  [[noreturn]] static void fail_unsure(const Head& head, std::string_view without,
                                       std::string_view with) {
    fail(ErrorCode::bad_model,
         "the range of the output '{0}' does not say whether the device applied its activation; "
         "give --bind {0}={1} or --bind {0}={2}",
         head.name, without, with);
  }

  static void report(const Head& head, bool sigmoid_is_done) {
    if (head.value.empty()) {
      note("device output '{}' is not needed", head.name);
      return;
    }
    note("device output '{}' is '{}' of the source{}{}", head.name, head.value,
         head.turned ? ", channels last" : "",
         sigmoid_is_done ? ", as probabilities (its Sigmoid ran on the device)" : "");
  }

  const Graph& source_;
  std::vector<Head> heads_;
  std::map<std::string, const Node*> producers_;
  std::vector<std::string> frontier_;
  std::set<std::string> logits_;  // The values of the frontier that only a Sigmoid reads.
};

// The heads, with the channels first in those of at least `rank` axes.
std::vector<Head> turned(std::vector<Head> heads, std::size_t rank, const Plan& plan) {
  for (Head& head : heads) {
    if (head.shape.size() < rank || plan.reshapes.contains(head.name)) continue;
    std::rotate(head.shape.begin() + 1, head.shape.end() - 1, head.shape.end());
    head.turned = true;
  }
  return heads;
}

}  // namespace

Graph read_source(const std::filesystem::path& path, const Plan& plan) {
  try {
    return graph::read_graph(path);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_model || !plan.preprocessing) throw;
    const Size size = plan.input_size();
    const int channels = plan.preprocessing->color == ColorOrder::grey ? 1 : 3;
    Graph photo{.outputs = {"photo"}};
    photo.types["photo"] = {.shape = {1, channels, size.height, size.width}};
    return graph::read_graph(path, {.head = &photo});
  }
}

Size image_size(const Graph& graph) {
  if (graph.inputs.empty()) return {};
  const Shape& shape = graph.types.at(graph.inputs[0]).shape;
  if (shape.size() != 4) return {};
  const int y = shape[1] <= 4 ? 2 : 1;
  if (y == 1 && shape[3] > 4) return {};
  return {static_cast<int>(shape[y + 1]), static_cast<int>(shape[y])};
}

bool is_whole_model(const Graph& graph, const std::vector<TensorSpec>& tensors) {
  if (graph.inputs.size() != 1 || image_size(graph) == Size{}) return false;
  const Shape& shape = graph.types.at(graph.inputs[0]).shape;
  return std::ranges::none_of(tensors, [&](const TensorSpec& tensor) {
    return tensor.name == graph.inputs[0] ||
           std::ranges::equal(tensor.shape | std::views::drop(1), shape | std::views::drop(1));
  });
}

BoundTail derive_tail(Plan& plan, const Graph& source, const LoadOptions& options,
                      bool channels_last) {
  const std::vector<Head> heads = heads_of(plan, source, options);
  // The likelier axis order comes first, since a cube fits both.
  std::vector<std::vector<Head>> forms = {heads, turned(heads, 4, plan), turned(heads, 3, plan)};
  if (channels_last) std::swap(forms[0], forms[1]);
  for (const std::vector<Head>& form : forms) {
    SourceCutter cutter(source, form);
    if (cutter.find_frontier()) return cutter.cut(plan);
  }
  std::vector<std::string> shapes;
  shapes.reserve(heads.size());
  for (const Head& head : heads) {
    shapes.push_back(text("'{}' {}", head.name, shape_text(head.shape)));
  }
  fail(ErrorCode::bad_model,
       "the source's outputs cannot be computed from tensors with the shapes of the device's ({}); "
       "give the model that was compiled, at the same input size, or a --tail",
       join(shapes));
}

}  // namespace amble::load
