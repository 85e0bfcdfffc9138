#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "graph/proto.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

class ExternalReader {
 public:
  explicit ExternalReader(const fs::path& model) : model_(model) {}

  void visit(onnx::GraphProto& graph) {
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) load(tensor);
    for (onnx::NodeProto& node : *graph.mutable_node()) visit(node);
  }

  void visit(onnx::NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) visit(attribute);
  }

  void visit(onnx::AttributeProto& attribute) {
    if (attribute.has_t()) load(*attribute.mutable_t());
    if (attribute.has_g()) visit(*attribute.mutable_g());
    for (onnx::TensorProto& tensor : *attribute.mutable_tensors()) load(tensor);
    for (onnx::GraphProto& graph : *attribute.mutable_graphs()) visit(graph);
    if (attribute.has_sparse_tensor() || attribute.sparse_tensors_size() > 0) {
      fail(ErrorCode::unsupported, "it has sparse weights; export them as dense tensors");
    }
  }

 private:
  // Links are followed, and must end beside the model or beside the file that the model itself
  // links to, which is how download caches keep them.
  fs::path resolve(const std::string& location) const {
    const fs::path relative(location);
    const bool escapes = relative.is_absolute() || std::ranges::count(relative, fs::path("..")) > 0;
    if (location.empty() || location.find('\0') != std::string::npos || escapes) refuse(location);
    const fs::path folder = fs::absolute(model_).parent_path();
    std::error_code error;
    fs::path file = fs::canonical(folder / relative, error);
    if (error || !fs::is_regular_file(file)) {
      fail(ErrorCode::io, "its weights are in '{}', which is not a file; copy it beside the model",
           location);
    }
    const bool beside = lies_in(file, fs::canonical(folder));
    if (!beside && !lies_in(file, fs::canonical(model_).parent_path())) refuse(location);
    return file;
  }

  [[noreturn]] static void refuse(const std::string& location) {
    fail(ErrorCode::bad_model,
         "it keeps weights in '{}', outside its own folder; save it with its weights beside it",
         location);
  }

  static std::uint64_t number(const std::string& digits, const std::string& tensor) {
    std::uint64_t value = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    if (error == std::errc() && stop == end) return value;
    fail(ErrorCode::bad_model, "constant '{}' has '{}' as an offset or length; export it again",
         tensor, digits);
  }

  void load(onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    if (model_.empty()) {
      fail(ErrorCode::bad_model, "constant '{}' lies in another file; save the model as one file",
           tensor.name());
    }
    std::map<std::string, std::string> keys = {{"offset", "0"}};
    for (const auto& entry : tensor.external_data()) keys[entry.key()] = entry.value();
    const fs::path file = resolve(keys["location"]);
    protect_input(file);
    const std::uint64_t size = fs::file_size(file);
    const std::uint64_t offset = number(keys["offset"], tensor.name());
    const std::uint64_t length =
        keys.contains("length") ? number(keys["length"], tensor.name()) : size - offset;
    if (offset > size || length > size - offset) {
      fail(ErrorCode::bad_model, "constant '{}' lies past the end of '{}'; copy that file again",
           tensor.name(), keys["location"]);
    }
    total_ += length;
    if (total_ > limits::bytes) {
      fail(ErrorCode::limit, "its weights are past the limit of {} bytes", limits::bytes);
    }
    std::string& bytes = *tensor.mutable_raw_data();
    bytes.resize(length);
    std::ifstream stream(file, std::ios::binary);
    if (!stream.seekg(offset).read(bytes.data(), length)) {
      fail(ErrorCode::io, "cannot read its weights in '{}'; check the permissions", file.string());
    }
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  const fs::path& model_;
  std::uint64_t total_ = 0;
};

}  // namespace

void load_external_data(onnx::ModelProto& model, const fs::path& path) {
  ExternalReader reader(path);
  reader.visit(*model.mutable_graph());
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    for (onnx::NodeProto& node : *function.mutable_node()) reader.visit(node);
    for (onnx::AttributeProto& value : *function.mutable_attribute_proto()) reader.visit(value);
  }
}

}  // namespace amble
