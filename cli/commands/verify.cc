#include "amble/verify.h"

#include <cmath>
#include <memory>
#include <ranges>

#include "amble/load.h"
#include "cli/commands/commands.h"
#include "cli/io/samples.h"
#include "json/json.h"

namespace amble::cli {
namespace {

using json::Json;

namespace fs = std::filesystem;

constexpr int worst_shown = 5;

struct VerifyArguments {
  fs::path package;
  fs::path model;
  std::vector<fs::path> samples;
  float tolerance = static_cast<float>(VerifyOptions().quantization_tolerance);
  std::string postamble;
  bool json = false;
};

void print_json(const Verification& result) {
  Json checks = Json::object();
  for (const Check& check : result.checks) {
    checks.set(check.step, Json::object({{"error", check.error},
                                         {"measure", check.measure},
                                         {"tolerance", check.tolerance},
                                         {"passed", check.passed()}}));
  }
  Json tensors = Json::array();
  for (const TensorNoise& tensor : result.tensors) {
    tensors.push(
        Json::object({{"name", tensor.name}, {"signal_to_noise_db", tensor.signal_to_noise}}));
  }
  print_line(Json::object({{"checks", checks}, {"tensors", tensors}}).dump());
}

void print_table(const Verification& result) {
  for (const Check& check : result.checks) {
    print_line(text("{:<14}{:<7}{:.3g} {} (tolerance {:.3g})", check.step,
                    check.passed() ? "ok" : "FAILED", check.error, check.measure, check.tolerance));
  }
  if (!result.tensors.empty()) print_line("worst tensors, by signal to noise:");
  for (const TensorNoise& tensor : result.tensors | std::views::take(worst_shown)) {
    print_line(text("  {:5.1f} dB  {}", tensor.signal_to_noise, tensor.name));
  }
}

void run_verify(const VerifyArguments& arguments) {
  if (arguments.tolerance < 0 || std::isnan(arguments.tolerance)) {
    throw UsageError("--tolerance must be 0 or more");
  }
  VerifyOptions options{.quantization_tolerance = arguments.tolerance};
  if (!arguments.postamble.empty()) {
    options.decoder =
        load_decoder(arguments.package, {.postamble = Postamble::from_spec(arguments.postamble)});
  }
  const Samples samples = open_samples(arguments.samples, "verifying");
  const Verification result = verify(arguments.package, arguments.model, samples, options);
  if (arguments.json) {
    print_json(result);
  } else {
    print_table(result);
  }
  std::vector<std::string> failed;
  for (const Check& check : result.checks) {
    if (!check.passed()) failed.push_back(check.step);
  }
  if (failed.empty()) return;
  fail(ErrorCode::bad_model, "'{}' is beyond tolerance in: {}", arguments.package.string(),
       join(failed));
}

}  // namespace

Command verify_command() {
  const auto state = std::make_shared<VerifyArguments>();
  return {
      .name = "verify",
      .summary = "Compare a package with its model, and show which step adds what error",
      .arguments = {{"PACKAGE", &state->package, "A package from amble compile"},
                    {"PHOTOS", &state->samples, "Photos, .npy or .npz files, or folders of them"},
                    {"--against",
                     &state->model,
                     "The ONNX model that it was compiled from",
                     "MODEL.onnx",
                     {},
                     true},
                    {"--tolerance", &state->tolerance,
                     "The quantization error to accept (default 0.2)", "T"},
                    {"--postamble", &state->postamble,
                     "A kernel to check in place of the fused decoder", "JSON"},
                    {"--json", &state->json, "Print one line of JSON, with every tensor"}},
      .examples = {"amble verify yolo.amble --against yolov8n.onnx photos"},
      .run = [state] { run_verify(*state); }};
}

}  // namespace amble::cli
