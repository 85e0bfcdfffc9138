// The command for boards: it opens packages, and has neither the compiler nor ONNX Runtime.
#include "open/host_only.h"

#include <memory>

#include "amble/verify.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/flags/decode_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/reports/model_report.h"
#include "cli/variant.h"
#include "open/host_side.h"

namespace amble {

// These three stand in for the functions of amble::amble that the shared commands call.

Decoder load_decoder(const std::filesystem::path& model, const LoadOptions& options) {
  return open::host_only_decoder(model, options);
}

Model load_model(const std::filesystem::path& model, std::shared_ptr<Device> device,
                 const RunOptions& run_options, const LoadOptions& load_options) {
  return open::host_only_model(model, std::move(device), run_options, load_options);
}

Verification verify(const std::filesystem::path& /*package*/,
                    const std::filesystem::path& /*model*/, const Samples& /*samples*/,
                    const VerifyOptions& /*options*/) {
  open::fail_as_host_only("comparing a package with its model");
}

}  // namespace amble

namespace amble::cli {
namespace {

struct PackageArguments {
  std::filesystem::path package;
  ModelFlags model_flags;
  DecodeFlags decode_flags;
  bool json = false;
};

// A package is worth showing even if this build cannot decode its outputs.
void inspect_package(const PackageArguments& arguments) {
  arguments.decode_flags.check();
  const LoadOptions options = arguments.model_flags.options();
  const plan::Plan plan = open::read_unchanged(arguments.package, options);
  DecoderReport report;
  std::optional<Decoder> decoder;
  try {
    decoder = open::host_decoder(
        plan, options.tensors.empty() ? plan.decoder_tensors() : options.tensors);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported || options.engine == Engine::fused) throw;
    report.explanation = text("none, as {}", error.what());
  }
  if (decoder) {
    report = {decoder->fused(),
              decoder->explain(arguments.decode_flags.options(decoder->task().labels))};
  }
  print_line((arguments.json ? model_json : model_text)(plan, plan.task, report));
}

Command absent_command(const std::string& name) {
  return {.name = name,
          .summary = "Needs the full distribution, on a laptop",
          .run = [name] { open::fail_as_host_only(text("`amble {}`", name)); },
          .ignores_arguments = true};
}

}  // namespace

std::vector<TensorSpec> stored_tensors(const std::filesystem::path& model,
                                       const LoadOptions& options) {
  return open::read_unchanged(model, options).decoder_tensors();
}

std::vector<std::filesystem::path> weight_files(const std::filesystem::path& /*model*/) {
  open::fail_as_host_only("reading an ONNX model");
}

Command inspect_command() {
  const auto state = std::make_shared<PackageArguments>();
  Command command{.name = "inspect",
                  .summary = "Show a package's stages and tensors, and how its outputs are decoded",
                  .arguments = {{"MODEL", &state->package, "A package"},
                                {"--json", &state->json, "Print one line of JSON"}},
                  .examples = {"amble inspect yolo.amble --conf 0.4"},
                  .run = [state] { inspect_package(*state); }};
  state->model_flags.add_to(command.arguments);
  state->model_flags.add_engine_to(command.arguments);
  state->decode_flags.add_to(command.arguments);
  return command;
}

Command compile_command() {
  return absent_command("compile");
}

Command convert_command() {
  return absent_command("convert");
}

Command eval_command() {
  return absent_command("eval");
}

}  // namespace amble::cli
