#include <array>
#include <memory>

#include "amble/hybrid.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/photo_flags.h"
#include "cli/samples.h"
#include "cli/split_flags.h"
#include "fuse/fuse.h"
#include "load/open_plan.h"
#include "package/model_files.h"
#include "package/mpk_plan.h"
#include "package/package_format.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> format_names = {"amble", "mpk", "parts", "onnx"};

struct ConvertArguments {
  fs::path input;
  fs::path output;
  std::string format;
  fs::path sample;
  std::vector<fs::path> calibration;
  SplitFlags split_flags;
  ModelFlags model_flags;
  PhotoFlags photo_flags;
};

std::string as_package(OpenPlan model) {
  Plan& plan = model.plan;
  try {
    complete_task(model);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_task) throw;
    warn("the package gets no task and no row program, as {}", error.what());
    return package_bytes(plan);
  }
  plan.row_program = stored_row_program(model.tail, *plan.task).value_or("");
  if (plan.row_program.empty() && !plan.postamble) {
    warn(
        "part of the tail needs ONNX Runtime, so amble::host alone cannot decode this package; "
        "'amble inspect' names the node");
  }
  return package_bytes(plan);
}

CompileOptions compile_options(const ConvertArguments& arguments) {
  const LoadOptions given = arguments.model_flags.options();
  CompileOptions options = arguments.split_flags.options();
  arguments.photo_flags.apply_to(options);
  options.task = given.task;
  options.tail = given.tail;
  return options;
}

void convert_to_parts(const ConvertArguments& arguments) {
  write_parts(arguments.input, arguments.output, compile_options(arguments));
  print_line(text("wrote core.onnx, cut.json and decoder.amble to {}", arguments.output.string()));
}

void convert_to_onnx(const ConvertArguments& arguments) {
  CompileOptions options = compile_options(arguments);
  options.calibration = open_samples(arguments.calibration, "calibrating");
  const HybridModel model = is_graph_path(arguments.input)
                                ? HybridModel::partition(arguments.input, options)
                                : HybridModel::from_package(arguments.input);
  // Opened first, so that a path that cannot be written leaves the old programs as they are.
  PartialFile file(arguments.output);
  const fs::path folder = fs::absolute(arguments.output).parent_path();
  const std::string prefix = arguments.output.stem().string() + "_program";
  file.append(model.generate_inference_model(folder, prefix));
  file.commit();
}

void convert(const ConvertArguments& arguments) {
  const bool splits =
      arguments.format == "parts" || (arguments.format == "onnx" && is_graph_path(arguments.input));
  if (!splits && (arguments.split_flags.given() || !arguments.calibration.empty())) {
    throw UsageError(
        "--target, --shape, --constant, --cut and --calibrate need an ONNX model, and --to parts "
        "or onnx");
  }
  if (arguments.format == "parts") return convert_to_parts(arguments);
  if (arguments.format == "onnx") return convert_to_onnx(arguments);
  LoadOptions options = arguments.model_flags.options();
  options.preprocessing = arguments.photo_flags.for_model(arguments.input);
  options.sample = arguments.sample;
  refuse_unused_tensors(arguments.input, options);
  protect_input(arguments.sample);
  OpenPlan model = open_stages(arguments.input, options);
  if (arguments.format == "amble") {
    write_file(arguments.output, as_package(std::move(model)));
    return;
  }
  if (!model.plan.vendor.empty() && model.plan.tail() != nullptr) {
    warn("MPK cannot hold an ONNX graph, so the manifest is written without the tail");
  }
  write_file(arguments.output, mpk::to_json(plan_to_mpk(model.plan)));
}

}  // namespace

Command convert_command() {
  const auto state = std::make_shared<ConvertArguments>();
  Command command{
      .name = "convert",
      .summary = "Write a model in another format",
      .arguments = {{"MODEL", &state->input, "A package, a vendor's build or an ONNX model"},
                    {"--to", &state->format,
                     "amble: a package that amble::host can open; mpk: SiMa's manifest; "
                     "parts: a folder for a vendor's compiler; onnx: a model with custom nodes",
                     "FORMAT", format_names, true},
                    {"-o,--output", &state->output, "Where to write it", "OUT", {}, true},
                    {"--calibrate", &state->calibration, "Typical inputs, for --to onnx", "PHOTOS"},
                    {"--frames", &state->sample,
                     "Device calls whose values tell --source logits from probabilities", "FILE"}},
      .examples = {"amble convert build/manifest.json --to amble -o yolo.amble",
                   "amble convert yolo_mpk.tar.gz --source yolo.onnx --to amble -o yolo.amble",
                   "amble convert yolo.amble --to mpk -o yolo_mpk.json",
                   "amble convert yolov8n.onnx --to parts --target rk3588 -o parts",
                   "amble convert yolo.amble --to onnx -o hybrid.onnx"},
      .run = [state] { convert(*state); }};
  state->split_flags.add_to(command.arguments);
  state->model_flags.add_to(command.arguments);
  state->photo_flags.add_to(command.arguments);
  return command;
}

}  // namespace amble::cli
