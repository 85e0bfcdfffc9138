#include "amble/compile.h"

#include <memory>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/photo_flags.h"
#include "cli/flags/split_flags.h"
#include "cli/io/samples.h"
#include "compile/check/judge.h"
#include "formats/model_files.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

struct CompileArguments {
  fs::path model;
  fs::path output;
  std::vector<fs::path> calibration;
  std::string toolchain;
  bool no_gate = false;
  float tolerance = static_cast<float>(compiler::default_tolerance);
  TaskFlags task_flags;
  SplitFlags split_flags;
  PhotoFlags photo_flags;
};

std::string origin_of_core(const fs::path& model, const CompileOptions& options) {
  if (formats::is_tflite_path(model)) return "with the TFLite file's own core";
  if (!options.toolchain.empty()) return "with toolchain " + options.toolchain;
  return "for target " + options.target;
}

void run_compile(const CompileArguments& arguments) {
  CompileOptions options = arguments.split_flags.options();
  arguments.photo_flags.apply_to(options);
  arguments.task_flags.apply_to(options);
  options.gate = !arguments.no_gate;
  options.tolerance = arguments.tolerance;
  options.toolchain = arguments.toolchain;
  options.calibration = open_samples(arguments.calibration, "calibrating");
  compile(arguments.model, arguments.output, options);
  print_line(
      text("wrote {} {}", arguments.output.string(), origin_of_core(arguments.model, options)));
}

}  // namespace

Command compile_command() {
  const auto state = std::make_shared<CompileArguments>();
  Command command{
      .name = "compile",
      .summary = "Split and quantize an ONNX model, and write a package",
      .arguments =
          {{"MODEL", &state->model, "An ONNX model, or a TFLite file, whose core stays as it is"},
           {"-o,--output", &state->output, "The package to write", "OUT.amble", {}, true},
           {"--calibrate", &state->calibration,
            "A folder of typical photos, or of .npy or .npz files, or one such file", "PHOTOS"},
           {"--toolchain", &state->toolchain,
            "A vendor's tools to build the core with: litert, vela[:NPU] or rknn[:CHIP]", "NAME"},
           {"--tolerance", &state->tolerance,
            text("The loss against the float model to accept, from 0 to 1 (default {:g})",
                 state->tolerance),
            "T"},
           {"--no-gate", &state->no_gate, "Add no device output of each row's best score"}},
      .examples = {"amble compile yolov8n.onnx --calibrate photos -o yolo.amble",
                   "amble compile yolov8n.onnx --calibrate photos --target hailo8 -o yolo.amble",
                   "amble compile yolov8n.onnx --calibrate photos --toolchain vela -o yolo.amble",
                   "amble compile heads.onnx --calibrate photos --anchors 10,13,16,30,33,23 -o "
                   "heads.amble"},
      .run = [state] { run_compile(*state); }};
  state->task_flags.add_to(command.arguments);
  state->split_flags.add_to(command.arguments);
  state->photo_flags.add_to(command.arguments);
  return command;
}

}  // namespace amble::cli
