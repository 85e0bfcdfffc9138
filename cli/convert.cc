#include <array>
#include <memory>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/photo_flags.h"
#include "fuse/fuse.h"
#include "load/open_plan.h"
#include "package/mpk_plan.h"
#include "package/package_format.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> format_names = {"amble", "mpk"};

struct ConvertArguments {
  fs::path input;
  fs::path output;
  std::string format;
  fs::path sample;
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

void convert(const ConvertArguments& arguments) {
  LoadOptions options = arguments.model_flags.options();
  options.preprocessing = arguments.photo_flags.settings();
  options.sample = arguments.sample;
  OpenPlan model = open_stages(arguments.input, options);
  require_distinct(arguments.output, {arguments.input, arguments.sample});
  require_distinct(arguments.output, arguments.model_flags.files());
  require_distinct(arguments.output, model.files_read);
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
      .arguments = {{"MODEL", &state->input, "A package or a vendor's build"},
                    {"--to", &state->format,
                     "amble: a package that amble::host can open; mpk: SiMa's manifest", "FORMAT",
                     format_names, true},
                    {"-o,--output", &state->output, "Where to write it", "OUT", {}, true},
                    {"--frames", &state->sample,
                     "Device calls whose values tell --source logits from probabilities", "FILE"}},
      .examples = {"amble convert build/manifest.json --to amble -o yolo.amble",
                   "amble convert yolo_mpk.tar.gz --source yolo.onnx --to amble -o yolo.amble",
                   "amble convert yolo.amble --to mpk -o yolo_mpk.json"},
      .run = [state] { convert(*state); }};
  state->model_flags.add_to(command.arguments);
  state->photo_flags.add_to(command.arguments);
  return command;
}

}  // namespace amble::cli
