#include "cli/flags/model_flags.h"

#include "cli/flags/decode_flags.h"
#include "formats/task_json.h"
#include "plan/names.h"
#include "plan/spec_json.h"

namespace amble::cli {

void TaskFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--task", &task_, "What to read from the outputs, in place of the stored or inferred task",
        "FILE"},
       {"--tail", &tail_, "A decode graph (ONNX or ONNX text) to join to the outputs", "FILE"},
       {"--labels", &labels_, "The names of the classes, as text, JSON or YAML", "FILE"},
       {"--anchors", &anchors_, "A raw head's anchors in input pixels, finest grid first",
        "W,H[,W,H...]"}});
}

LoadOptions TaskFlags::options() const {
  LoadOptions options{.tail = tail_, .anchors = anchors_};
  if (!task_.empty()) options.task = formats::read_task(task_);
  if (!labels_.empty()) options.labels = read_labels(labels_);
  return options;
}

void TaskFlags::apply_to(CompileOptions& options) const {
  const LoadOptions given = this->options();
  options.task = given.task;
  options.tail = given.tail;
  options.labels = given.labels;
  options.anchors = given.anchors;
}

void ModelFlags::add_to(std::vector<Argument>& arguments) {
  task_.add_to(arguments);
  arguments.insert(
      arguments.end(),
      {{"--source", &source_, "The ONNX model that the build came from, to derive the tail",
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
                       "NAME", plan::engine_names});
}

LoadOptions ModelFlags::options() const {
  LoadOptions options = task_.options();
  options.engine = parse_enum<Engine>(engine_, plan::engine_names, "--engine");
  options.input_size = parse_size(input_size_, "--input-size");
  options.source = source_;
  for (const std::string& entry : bind_) {
    const std::size_t sign = entry.find('=');
    if (sign == std::string::npos || sign + 1 == entry.size()) {
      throw UsageError(text("--bind is '{}', but must be OUTPUT=TENSOR", entry));
    }
    if (!options.bind.emplace(entry.substr(0, sign), entry.substr(sign + 1)).second) {
      throw UsageError(text("--bind names '{}' twice", entry.substr(0, sign)));
    }
  }
  if (!postamble_.empty()) options.postamble = Postamble::from_spec(postamble_);
  if (!tensors_.empty()) options.tensors = plan::read_tensor_descriptions(tensors_);
  return options;
}

std::vector<std::filesystem::path> ModelFlags::files() const {
  std::vector<std::filesystem::path> files = task_.files();
  files.insert(files.end(), {source_, tensors_});
  return files;
}

}  // namespace amble::cli
