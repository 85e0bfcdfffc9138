#include "amble/verify.h"

#include <cmath>
#include <memory>
#include <ranges>

#include "amble/load.h"
#include "amble/witness.h"
#include "cli/commands/commands.h"
#include "cli/io/samples.h"
#include "cli/reports/witness_report.h"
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
  std::string device;
  float timeout = 60;
  bool json = false;
};

Json verification_json(const Verification& result) {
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
  return Json::object({{"checks", checks}, {"tensors", tensors}});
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

Verification compare_with_model(const VerifyArguments& arguments) {
  if (arguments.tolerance < 0 || std::isnan(arguments.tolerance)) {
    throw UsageError("--tolerance must be 0 or more");
  }
  VerifyOptions options{.quantization_tolerance = arguments.tolerance};
  if (!arguments.postamble.empty()) {
    options.decoder =
        load_decoder(arguments.package, {.postamble = Postamble::from_spec(arguments.postamble)});
  }
  const Samples samples = open_samples(arguments.samples, "verifying");
  return verify(arguments.package, arguments.model, samples, options);
}

WitnessReport try_device(const VerifyArguments& arguments) {
  const bool in_range = arguments.timeout >= 0.001f && arguments.timeout <= 1e6f;
  if (!in_range) throw UsageError("--timeout must be from 0.001 to 1000000 seconds");
  const std::chrono::duration<double> timeout(arguments.timeout);
  return check_device(arguments.package, open_device(arguments.device),
                      {.device_timeout = std::chrono::round<std::chrono::milliseconds>(timeout)});
}

void run_verify(const VerifyArguments& arguments) {
  const bool compares = !arguments.model.empty() && !arguments.samples.empty();
  const bool only_tries = arguments.model.empty() && arguments.samples.empty() &&
                          arguments.postamble.empty() && !arguments.device.empty();
  if (!compares && !only_tries) {
    throw UsageError(
        "give PHOTOS and --against to compare with the model, or --device to test a device");
  }
  const Verification result = compares ? compare_with_model(arguments) : Verification();
  std::optional<WitnessReport> witness;
  if (!arguments.device.empty()) witness = try_device(arguments);
  if (arguments.json) {
    Json json = compares ? verification_json(result) : Json::object();
    if (witness) json.set("witness", witness_json(*witness));
    print_line(json.dump());
  } else {
    print_table(result);
    if (witness) print_line(witness_text(*witness));
  }
  if (witness && !witness->passed()) fail(ErrorCode::device, "{}", witness->refusal);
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
      .summary = "Compare a package with its model, step by step, or test a device on it",
      .arguments = {{"PACKAGE", &state->package, "A package from amble compile"},
                    {"[PHOTOS]", &state->samples, "Photos, .npy or .npz files, or folders of them"},
                    {"--against", &state->model, "The ONNX model that it was compiled from",
                     "MODEL.onnx"},
                    {"--device", &state->device, "A device to run the package's witness photo on",
                     "NAME"},
                    {"--timeout", &state->timeout,
                     "The longest that a device call may take (default 60)", "SECONDS"},
                    {"--tolerance", &state->tolerance,
                     "The quantization error to accept (default 0.2)", "T"},
                    {"--postamble", &state->postamble,
                     "A kernel to check in place of the fused decoder", "JSON"},
                    {"--json", &state->json, "Print one line of JSON, with every tensor"}},
      .examples = {"amble verify yolo.amble --against yolov8n.onnx photos",
                   "amble verify yolo.amble --device emulator"},
      .run = [state] { run_verify(*state); }};
}

}  // namespace amble::cli
