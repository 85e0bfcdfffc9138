#include <memory>

#include "amble/convert_model.h"
#include "amble/hybrid.h"
#include "base/error.h"
#include "base/file_kinds.h"
#include "cli/commands/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/photo_flags.h"
#include "cli/flags/split_flags.h"
#include "cli/io/samples.h"
#include "formats/model_files.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

// Amble's own forms, and each vendor's that it can write.
std::span<const std::string_view> format_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all = {"amble", "parts", "onnx"};
    for (const formats::Vendor& vendor : formats::vendors()) {
      if (vendor.write != nullptr) all.push_back(vendor.format);
    }
    return all;
  }();
  return names;
}

struct ConvertArguments {
  fs::path input;
  fs::path output;
  std::string format;
  fs::path sample;
  fs::path program;
  bool qdq = false;
  bool no_gate = false;
  std::vector<fs::path> calibration;
  SplitFlags split_flags;
  ModelFlags model_flags;
  PhotoFlags photo_flags;
};

CompileOptions compile_options(const ConvertArguments& arguments) {
  const LoadOptions given = arguments.model_flags.options();
  CompileOptions options = arguments.split_flags.options();
  arguments.photo_flags.apply_to(options);
  options.task = given.task;
  options.tail = given.tail;
  options.labels = given.labels;
  options.anchors = given.anchors;
  options.qdq = arguments.qdq;
  options.gate = !arguments.no_gate;
  if (!arguments.calibration.empty()) {
    options.calibration = open_samples(arguments.calibration, "calibrating");
  }
  return options;
}

void convert_to_parts(const ConvertArguments& arguments) {
  write_parts(arguments.input, arguments.output, compile_options(arguments));
  print_line(text("wrote core.onnx, cut.json, decoder.amble and what goes with them to {}",
                  arguments.output.string()));
}

void convert_to_onnx(const ConvertArguments& arguments) {
  std::vector<fs::path> inputs = arguments.model_flags.files();
  inputs.push_back(arguments.input);
  require_replaceable(arguments.output, FileKind::onnx, inputs);
  const CompileOptions options = compile_options(arguments);
  const HybridModel model = formats::is_graph_path(arguments.input)
                                ? HybridModel::partition(arguments.input, options)
                                : HybridModel::from_package(arguments.input);
  model.save(arguments.output);
}

void convert(const ConvertArguments& arguments) {
  const bool splits = arguments.format == "parts" ||
                      (arguments.format == "onnx" && formats::is_graph_path(arguments.input));
  if (!splits && (arguments.split_flags.given() || !arguments.calibration.empty())) {
    throw UsageError(
        "--target, --shape, --constant, --cut and --calibrate need an ONNX model, and --to parts "
        "or onnx");
  }
  if (!arguments.program.empty() && arguments.format != "amble") {
    throw UsageError("--program stores a file in a package, so it needs --to amble");
  }
  if (arguments.qdq && arguments.format != "parts") {
    throw UsageError("--qdq adds a quantized core to the parts, so it needs --to parts");
  }
  if (arguments.format == "parts") return convert_to_parts(arguments);
  if (arguments.format == "onnx") {
    convert_to_onnx(arguments);
  } else {
    ConvertOptions options = {arguments.format, arguments.model_flags.options(), arguments.program};
    options.load.photo = arguments.photo_flags.options();
    options.load.sample = arguments.sample;
    convert_model(arguments.input, arguments.output, options);
  }
  print_line(text("wrote {}", arguments.output.string()));
}

}  // namespace

Command convert_command() {
  const auto state = std::make_shared<ConvertArguments>();
  Command command{
      .name = "convert",
      .summary = "Write a model in another format",
      .arguments = {{"MODEL", &state->input, "A package, a vendor's build or an ONNX model"},
                    {"--to", &state->format,
                     "amble: a package that amble::host can open; "
                     "parts: a folder for a vendor's compiler; onnx: a model with custom nodes; "
                     "any other: that vendor's manifest",
                     "FORMAT", format_names(), true},
                    {"-o,--output", &state->output, "Where to write it", "OUT", {}, true},
                    {"--calibrate", &state->calibration,
                     "Typical inputs, to calibrate on and to try the task on", "PHOTOS"},
                    {"--qdq", &state->qdq,
                     "With --to parts, also write the core as Amble quantizes it"},
                    {"--no-gate", &state->no_gate, "Add no device output of each row's best score"},
                    {"--program", &state->program,
                     "A vendor's compiled core, to store in a package of parts", "FILE"},
                    {"--frames", &state->sample,
                     "Device calls whose values tell --source logits from probabilities", "FILE"}},
      .examples = {"amble convert build/manifest.json --to amble -o yolo.amble",
                   "amble convert yolo_mpk.tar.gz --source yolo.onnx --to amble -o yolo.amble",
                   "amble convert yolo.amble --to mpk -o yolo_mpk.json",
                   "amble convert yolov8n.onnx --to parts --target rk3588 -o parts",
                   "amble convert parts/decoder.amble --program core.rknn --to amble -o yolo.amble",
                   "amble convert yolo.amble --to onnx -o hybrid.onnx"},
      .run = [state] { convert(*state); }};
  state->split_flags.add_to(command.arguments);
  state->model_flags.add_to(command.arguments);
  state->photo_flags.add_to(command.arguments);
  return command;
}

}  // namespace amble::cli
