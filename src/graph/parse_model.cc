#include "graph/parse_model.h"

#include <onnx/common/constants.h>
#include <onnx/defs/parser.h>

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/external_data.h"
#include "graph/onnx_rules.h"
#include "graph/proto.h"
#include "graph/screen.h"

namespace amble::graph {
namespace {

onnx::ModelProto parse_text(std::string_view code) {
  if (code.starts_with("\xEF\xBB\xBF")) code.remove_prefix(3);
  screen_text(code);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, std::string(code).c_str());
  if (!status.IsOK()) {
    fail(ErrorCode::bad_model,
         "it is not an ONNX model, in binary or as text: {}; correct it, or export it again",
         status.ErrorMessage());
  }
  if (!model.has_ir_version()) model.set_ir_version(onnx::IR_VERSION);
  if (model.opset_import().empty()) model.add_opset_import()->set_version(oldest_opset);
  return model;
}

onnx::ModelProto parse_either_form(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    fail(ErrorCode::bad_model, "it is UTF-16 text; save it as UTF-8");
  }
  // The binary form cannot do without the byte 8, which tags its version number.
  if (!bytes.empty() && bytes.find('\x08') == bytes.npos && bytes.find('\0') == bytes.npos) {
    return parse_text(bytes);
  }
  screen_binary(bytes);
  onnx::ModelProto model;
  if (!std::in_range<int>(bytes.size()) ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model.has_graph()) {
    fail(ErrorCode::bad_model, "it is not an ONNX model, or it is cut short; export it again");
  }
  return model;
}

void require_known_versions(const onnx::ModelProto& model) {
  if (model.ir_version() < 0 || model.ir_version() > onnx::IR_VERSION) {
    fail(ErrorCode::unsupported,
         "it has IR version {}, but the newest known is {}; export it at opset {}",
         model.ir_version(), static_cast<int>(onnx::IR_VERSION), oldest_opset);
  }
  const std::int64_t newest = newest_opset();
  for (const auto& opset : model.opset_import()) {
    if (!onnx::NormalizeDomain(opset.domain()).empty()) continue;
    if (opset.version() >= 1 && opset.version() <= newest) continue;
    fail(ErrorCode::unsupported, "it has opset {}, but the newest known is {}; export it at {}",
         opset.version(), newest, oldest_opset);
  }
}

}  // namespace

onnx::ModelProto parse_model(std::string_view bytes) {
  onnx::ModelProto model = parse_either_form(bytes);
  require_known_versions(model);
  return model;
}

void load_tensors(onnx::ModelProto& model, const std::filesystem::path& path) {
  const std::vector<onnx::TensorProto*> tensors = tensors_of(model);
  load_external_data(tensors, path);
  for (const onnx::TensorProto* tensor : tensors) {
    if (from_onnx_type_code(tensor->data_type())) require_payload(*tensor);
  }
}

}  // namespace amble::graph
