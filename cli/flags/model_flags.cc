#include "cli/model_flags.h"

#include "base/files.h"
#include "cli/decode_flags.h"
#include "package/names.h"
#include "package/spec_json.h"
#include "package/task_json.h"

namespace amble::cli {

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
  if (!tensors_.empty()) options.tensors = read_tensor_descriptions(tensors_);
  protect_input(tail_);
  protect_input(source_);
  return options;
}

}  // namespace amble::cli
