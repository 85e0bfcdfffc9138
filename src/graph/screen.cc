#include "graph/screen.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/common/proto_util.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "base/error.h"
#include "base/limits.h"

namespace amble::graph {
namespace {

using google::protobuf::RepeatedPtrField;
using Nodes = RepeatedPtrField<onnx::NodeProto>;
using Attributes = RepeatedPtrField<onnx::AttributeProto>;

constexpr std::size_t most_text_bytes = std::size_t{1} << 24;
constexpr std::size_t longest_name = 16384;
// Two bytes of a file can become a message of two hundred.
constexpr int most_fields = 20 * limits::graph_nodes;
// Each takes three of the hundred messages that protobuf nests.
constexpr int most_nested_subgraphs = 30;

[[noreturn]] void fail_nesting() {
  fail(ErrorCode::limit,
       "it calls itself or nests past the limit of {} levels; flatten its functions and subgraphs",
       limits::nesting);
}

[[noreturn]] void fail_subgraphs() {
  fail(ErrorCode::limit, "it nests past the limit of {} subgraphs; flatten them",
       most_nested_subgraphs);
}

[[noreturn]] void fail_count(int limit, std::string_view what) {
  fail(ErrorCode::limit, "it is past the limit of {} {}; simplify it, or cut it into parts", limit,
       what);
}

[[noreturn]] void fail_sparse() {
  fail(ErrorCode::unsupported, "it has sparse weights; export them as dense tensors");
}

// The place of the last character of the comment or string that starts at `at`, or else `at`.
std::size_t skip_quoted(std::string_view code, std::size_t at) {
  if (code[at] == '#') return std::min(code.find('\n', at), code.size());
  if (code[at] != '"') return at;
  for (++at; at < code.size() && code[at] != '"'; ++at) {
    if (code[at] == '\\') ++at;
  }
  return at;
}

// Walks protobuf's wire format without building anything. It stops where the bytes are malformed,
// as the parser then does.
class FieldCounter {
 public:
  explicit FieldCounter(std::string_view bytes)
      : input_(reinterpret_cast<const std::uint8_t*>(bytes.data()),
               static_cast<int>(bytes.size())) {}

  bool count(const google::protobuf::Descriptor& message) {
    using Wire = google::protobuf::internal::WireFormatLite;
    if (&message == node_ && ++nodes_ > limits::graph_nodes) {
      fail_count(limits::graph_nodes, "nodes");
    }
    while (const std::uint32_t tag = input_.ReadTag()) {
      if (++fields_ > most_fields) fail_count(most_fields, "protobuf fields");
      // ONNX has no groups, and SkipField would not count what is in one.
      if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_START_GROUP) return false;
      const auto* field = message.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
      const bool nested = field != nullptr && field->message_type() != nullptr &&
                          Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
      if (!(nested ? count_nested(*field->message_type()) : Wire::SkipField(&input_, tag))) {
        return false;
      }
    }
    return true;
  }

 private:
  bool count_nested(const google::protobuf::Descriptor& message) {
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length)) return false;
    const auto [outer, depth_left] = input_.IncrementRecursionDepthAndPushLimit(length);
    if (depth_left < 0) fail_subgraphs();
    return count(message) && input_.DecrementRecursionDepthAndPopLimit(outer);
  }

  const google::protobuf::Descriptor* node_ = onnx::NodeProto::descriptor();
  google::protobuf::io::CodedInputStream input_;
  int fields_ = 0;
  int nodes_ = 0;
};

// Follows calls as the inliner will, and stops at the limits.
class InliningCounter {
 public:
  explicit InliningCounter(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions()) {
      if (functions_.emplace(onnx::GetFunctionImplId(function), &function).second) continue;
      fail(ErrorCode::bad_model, "it defines the function '{}' twice; export it again",
           function.name());
    }
    count(model.graph().node(), nullptr, 0);
  }

 private:
  struct Call {
    const onnx::NodeProto& node;
    const onnx::FunctionProto& function;
    const Call* outer;  // The call in whose body `node` stands.
  };

  void count(const Nodes& nodes, const Call* call, int depth) {
    for (const onnx::NodeProto& node : nodes) {
      if (++nodes_ > limits::graph_nodes) fail_count(limits::graph_nodes, "nodes");
      if (call != nullptr) copy(node);
      for (const onnx::AttributeProto& attribute : node.attribute()) count(attribute, call, depth);
      const auto called = functions_.find(onnx::GetCalleeId(node));
      if (called == functions_.end()) continue;
      if (depth >= limits::nesting) fail_nesting();
      for (const auto& value : called->second->value_info()) copy(value);
      const Call inner = {node, *called->second, call};
      count(inner.function.node(), &inner, depth + 1);
    }
  }

  void count(const onnx::AttributeProto& attribute, const Call* call, int depth) {
    if (depth > limits::nesting) fail_nesting();
    if (attribute.has_g()) count(attribute.g().node(), call, depth + 1);
    for (const onnx::GraphProto& graph : attribute.graphs()) count(graph.node(), call, depth + 1);
    if (call == nullptr || attribute.ref_attr_name().empty()) return;
    substitute(attribute.ref_attr_name(), call->node.attribute(), call->outer, depth);
    substitute(attribute.ref_attr_name(), call->function.attribute_proto(), nullptr, depth);
  }

  void substitute(const std::string& name, const Attributes& values, const Call* call, int depth) {
    for (const onnx::AttributeProto& value : values) {
      if (value.name() != name) continue;
      copy(value);
      count(value, call, depth + 1);
    }
  }

  void copy(const google::protobuf::Message& message) {
    bytes_ += message.SpaceUsedLong();
    if (bytes_ <= limits::folded_bytes) return;
    fail(ErrorCode::limit,
         "inlining its functions passes the limit of {} bytes; pass them their weights as inputs",
         limits::folded_bytes);
  }

  std::map<std::string, const onnx::FunctionProto*> functions_;
  int nodes_ = 0;
  std::size_t bytes_ = 0;
};

[[noreturn]] void fail_node(const onnx::NodeProto& node, ErrorCode code, std::string_view cause) {
  const bool unnamed = node.name().empty() && node.output_size() > 0;
  fail(code, "{} '{}' {}", node.op_type(), unnamed ? node.output(0) : node.name(), cause);
}

// Shape inference divides by these, or multiplies them without a check.
void screen_sizes(const onnx::NodeProto& node, const onnx::AttributeProto& attribute) {
  struct Bounds {
    std::string_view name;
    std::int64_t lowest = 0;
    std::int64_t highest = limits::tensor_elements;
  };
  const std::array<Bounds, 8> table = {{{"strides", 1},
                                        {"dilations", 1},
                                        {"kernel_shape", 1},
                                        {"group", 1},
                                        {"blocksize", 1, limits::image_side},
                                        {"pads", -limits::tensor_elements},
                                        {"output_padding", 0},
                                        {"num_outputs", node.output_size(), node.output_size()}}};
  const auto bounds = std::ranges::find(table, std::string_view(attribute.name()), &Bounds::name);
  if (bounds == table.end()) return;
  std::vector<std::int64_t> values(attribute.ints().begin(), attribute.ints().end());
  if (attribute.type() == onnx::AttributeProto::INT) values.push_back(attribute.i());
  for (const std::int64_t value : values) {
    if (value >= bounds->lowest && value <= bounds->highest) continue;
    fail_node(node, ErrorCode::bad_model,
              text("has {} in '{}', which must be from {} to {}; export the model again", value,
                   bounds->name, bounds->lowest, bounds->highest));
  }
}

// ONNX's checker lets any operand in a list of operands be left out.
void screen_operand_lists(const onnx::NodeProto& node) {
  constexpr std::array<std::string_view, 8> operators = {
      "Concat", "Einsum", "Max", "Mean", "Min", "SequenceConstruct", "Split", "Sum"};
  if (std::ranges::count(operators, std::string_view(node.op_type())) == 0) return;
  const auto& names = node.op_type() == "Split" ? node.output() : node.input();
  if (std::ranges::count(names, "") == 0) return;
  fail_node(node, ErrorCode::bad_model, "has an operand with no name; export the model again");
}

// Names end up in C strings, and in messages.
void screen_name(const std::string& name) {
  if (name.size() > longest_name) {
    fail(ErrorCode::limit, "the name '{}' is past the limit of {} bytes; rename it", name,
         longest_name);
  }
  if (name.find('\0') == std::string::npos) return;
  fail(ErrorCode::bad_model, "the name '{}' holds a NUL character; rename it", name);
}

void screen_graph(const onnx::GraphProto& graph, int depth) {
  if (depth > most_nested_subgraphs) fail_subgraphs();
  for (const auto& input : graph.input()) screen_name(input.name());
  for (const auto& constant : graph.initializer()) screen_name(constant.name());
  for (const onnx::NodeProto& node : graph.node()) {
    screen_name(node.name());
    std::ranges::for_each(node.output(), screen_name);
    const bool standard = onnx::NormalizeDomain(node.domain()).empty();
    if (standard) screen_operand_lists(node);
    // Outside subgraphs, normalising replaces such a node. ONNX Runtime may crash on it.
    if (depth > 0 && node.op_type() == "BatchNormalization" && node.output_size() > 1) {
      fail_node(node, ErrorCode::unsupported,
                "is in training mode inside a subgraph; export the model in evaluation mode");
    }
    // An execution provider would load the file that such a node names.
    if (node.op_type() == "EPContext") {
      fail_node(node, ErrorCode::unsupported,
                "is a provider's compiled program; use the model that it was compiled from");
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (standard) screen_sizes(node, attribute);
      if (attribute.has_g()) screen_graph(attribute.g(), depth + 1);
    }
  }
}

using Tensors = std::vector<onnx::TensorProto*>;

void collect(onnx::GraphProto& graph, Tensors& tensors);

void collect(Attributes& attributes, Tensors& tensors) {
  for (onnx::AttributeProto& attribute : attributes) {
    if (attribute.has_sparse_tensor() || attribute.sparse_tensors_size() > 0) fail_sparse();
    if (attribute.has_t()) tensors.push_back(attribute.mutable_t());
    if (attribute.has_g()) collect(*attribute.mutable_g(), tensors);
    for (onnx::TensorProto& tensor : *attribute.mutable_tensors()) tensors.push_back(&tensor);
    for (onnx::GraphProto& graph : *attribute.mutable_graphs()) collect(graph, tensors);
  }
}

void collect(onnx::GraphProto& graph, Tensors& tensors) {
  if (graph.sparse_initializer_size() > 0) fail_sparse();
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) tensors.push_back(&tensor);
  for (onnx::NodeProto& node : *graph.mutable_node()) collect(*node.mutable_attribute(), tensors);
}

}  // namespace

void screen_text(std::string_view code) {
  if (code.size() > most_text_bytes) {
    fail(ErrorCode::limit, "it is past the limit of {} bytes for ONNX text; save it in binary form",
         most_text_bytes);
  }
  // The parser recurses for each bracket, and each node has a parenthesis between braces.
  std::string open;
  int nodes = 0;
  for (std::size_t at = 0; at < code.size(); at = skip_quoted(code, at) + 1) {
    const char c = code[at];
    if (c == '(' && open.ends_with('{') && ++nodes > limits::graph_nodes) {
      fail_count(limits::graph_nodes, "nodes");
    }
    if (c == '{' || c == '(' || c == '<') open.push_back(c);
    // A graph's header has "=>".
    const bool closes = c == '}' || c == ')' || (c == '>' && at > 0 && code[at - 1] != '=');
    if (closes && !open.empty()) open.pop_back();
    if (open.size() > limits::nesting) fail_nesting();
  }
}

void screen_binary(std::string_view bytes) {
  if (bytes.size() > limits::bytes) {
    fail(ErrorCode::limit, "it is past the limit of {} bytes; use a smaller model", limits::bytes);
  }
  if (FieldCounter(bytes).count(*onnx::ModelProto::descriptor())) return;
  fail(ErrorCode::bad_model, "it is not an ONNX model, or it is cut short; export it again");
}

void screen_inlining(const onnx::ModelProto& model) {
  const InliningCounter counter(model);
}

void screen_nodes(const onnx::GraphProto& graph) {
  screen_graph(graph, 0);
}

std::vector<onnx::TensorProto*> tensors_of(onnx::ModelProto& model) {
  Tensors tensors;
  collect(*model.mutable_graph(), tensors);
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    collect(*function.mutable_attribute_proto(), tensors);
    for (onnx::NodeProto& node : *function.mutable_node()) {
      collect(*node.mutable_attribute(), tensors);
    }
  }
  return tensors;
}

}  // namespace amble::graph
