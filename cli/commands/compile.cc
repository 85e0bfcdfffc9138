#include "amble/compile.h"

#include <memory>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/photo_flags.h"
#include "cli/samples.h"
#include "cli/split_flags.h"
#include "package/task_json.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

struct CompileArguments {
  fs::path model;
  fs::path output;
  std::vector<fs::path> calibration;
  fs::path task;
  fs::path tail;
  bool no_gate = false;
  SplitFlags split_flags;
  PhotoFlags photo_flags;
};

void run_compile(const CompileArguments& arguments) {
  CompileOptions options = arguments.split_flags.options();
  arguments.photo_flags.apply_to(options);
  options.tail = arguments.tail;
  options.gate = !arguments.no_gate;
  if (!arguments.task.empty()) options.task = read_task(arguments.task);
  options.calibration = open_samples(arguments.calibration, "calibrating");
  compile(arguments.model, arguments.output, options);
  print_line(text("wrote {} for target {}", arguments.output.string(), options.target));
}

}  // namespace

Command compile_command() {
  const auto state = std::make_shared<CompileArguments>();
  Command command{
      .name = "compile",
      .summary = "Split and quantize an ONNX model, and write a package",
      .arguments = {{"MODEL", &state->model, "An ONNX model"},
                    {"-o,--output", &state->output, "The package to write", "OUT.amble", {}, true},
                    {"--calibrate", &state->calibration,
                     "A folder of typical photos, or of .npy or .npz files, or one such file",
                     "PHOTOS"},
                    {"--task", &state->task,
                     "What to read from the outputs, if that cannot be inferred", "FILE"},
                    {"--tail", &state->tail,
                     "A decode graph (ONNX or ONNX text) to join to the outputs", "FILE"},
                    {"--no-gate", &state->no_gate,
                     "Add no device output of each row's best score"}},
      .examples =
          {"amble compile yolov8n.onnx --calibrate photos -o yolo.amble",
           "amble compile yolov8n.onnx --calibrate photos --target hailo8 -o yolo.amble",
           "amble compile yolox.onnx --calibrate photos --color bgr --std 1 --fit top-left "
           "--tail examples/yolox_tail.onnxtxt --task examples/yolox_task.json -o yolox.amble"},
      .run = [state] { run_compile(*state); }};
  state->split_flags.add_to(command.arguments);
  state->photo_flags.add_to(command.arguments);
  return command;
}

}  // namespace amble::cli
