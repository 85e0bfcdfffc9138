#include "cli/model_flags.h"

#include <array>

#include "base/element.h"
#include "base/files.h"
#include "base/tensor_spec.h"
#include "cli/decode_flags.h"
#include "package/task_json.h"

namespace amble::cli {
namespace {

constexpr std::array<std::string_view, 3> engine_names = {"auto", "fused", "onnxruntime"};

TensorSpec read_tensor(const Json& json) {
  json.allow_keys({"name", "type", "shape", "scale", "zero_point", "order", "block", "padding"});
  TensorSpec spec{.type = json["type"].choice<ElementType>(type_names),
                  .shape = json["shape"].integers(1)};
  if (const Json* name = json.find("name")) spec.name = name->string();
  if (const Json* scale = json.find("scale")) {
    spec.quantization.scales = {static_cast<float>(scale->number())};
  }
  if (const Json* zero = json.find("zero_point")) {
    spec.quantization.zero_points = {static_cast<std::int32_t>(zero->integer())};
  }
  LayoutOptions layout;
  if (const Json* block = json.find("block")) layout.block = block->integer(1);
  if (const Json* padding = json.find("padding")) {
    for (const Json& axis : padding->items(spec.shape.size())) {
      layout.padding.push_back({axis.items(2)[0].integer(0), axis.items(2)[1].integer(0)});
    }
  }
  if (json.find("order") != nullptr || layout.block != 0 || !layout.padding.empty()) {
    spec.layout = make_layout(spec.type, spec.shape, json["order"].string(), layout);
  }
  return checked(spec);
}

}  // namespace

void ModelFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--task", &task_, "What to read from the outputs, in place of the model's own task",
        "FILE"},
       {"--tail", &tail_, "A decode graph (ONNX or ONNX text) to join to the outputs", "FILE"},
       {"--source", &source_, "The ONNX model that the build came from, to derive the tail",
        "FILE"},
       {"--bind", &bind_,
        "The tensor of the source or tail that a device output holds; with --source also 'logits' "
        "or 'probabilities'",
        "OUTPUT=TENSOR"},
       {"--tensors", &tensors_, "JSON that describes the buffers of your own runtime", "FILE"},
       {"--input-size", &input_size_, "The network's input, if the model does not say", "WxH"},
       {"--postamble", &postamble_, "A kernel in place of the tail, or {} for ONNX Runtime",
        "JSON"}});
}

void ModelFlags::add_engine_to(std::vector<Argument>& arguments) {
  arguments.push_back({"--engine", &engine_, "With 'fused', a fallback to ONNX Runtime is an error",
                       "NAME", engine_names});
}

LoadOptions ModelFlags::options() const {
  LoadOptions options{.tail = tail_,
                      .engine = parse_enum<Engine>(engine_, engine_names, "--engine"),
                      .input_size = parse_size(input_size_, "--input-size"),
                      .source = source_};
  for (const std::string& entry : bind_) {
    const std::size_t sign = entry.find('=');
    if (sign == std::string::npos || sign + 1 == entry.size()) {
      throw UsageError(text("--bind is '{}', but must be OUTPUT=TENSOR", entry));
    }
    if (!options.bind.emplace(entry.substr(0, sign), entry.substr(sign + 1)).second) {
      throw UsageError(text("--bind names '{}' twice", entry.substr(0, sign)));
    }
  }
  if (!task_.empty()) options.task = read_task(task_);
  if (!postamble_.empty()) options.postamble = Postamble::from_spec(postamble_);
  if (!tensors_.empty()) {
    const Json list = Json::parse(read_file(tensors_), text("'{}'", tensors_.string()));
    if (list.items().empty()) list.reject("is empty, but must list the tensors");
    for (const Json& tensor : list.items()) options.tensors.push_back(read_tensor(tensor));
  }
  return options;
}

std::vector<std::filesystem::path> ModelFlags::files() const {
  return {task_, tail_, source_, tensors_};
}

}  // namespace amble::cli
