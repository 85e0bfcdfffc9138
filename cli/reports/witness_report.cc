#include "cli/reports/witness_report.h"

#include <array>
#include <cmath>
#include <vector>

#include "plan/names.h"

namespace amble::cli {
namespace {

std::string_view witnessed_color(const WitnessReport& report) {
  return plan::color_names.at(static_cast<std::size_t>(report.color));
}

std::string one_or_three(const std::array<float, 3>& values) {
  if (values[0] == values[1] && values[0] == values[2]) return text("{}", values[0]);
  return text("{},{},{}", values[0], values[1], values[2]);
}

}  // namespace

std::string witness_text(const WitnessReport& report) {
  std::vector<std::string> lines = {
      text("{:<14}{:<7}after {} of the device", "witness", report.passed() ? "ok" : "FAILED",
           report.calls == 1 ? "1 call" : text("{} calls", report.calls)),
      text("{}: {}, mean {}, std {}", report.passed() ? "input" : "nearest input",
           witnessed_color(report), one_or_three(report.mean), one_or_three(report.std)),
      "outputs, with their correlation and error:"};
  for (const WitnessedTensor& tensor : report.tensors) {
    lines.push_back(
        printable(text("  {:<8}{:5.2f} {:8.3g}  {} is in {}, {}{}", tensor.verdict,
                       tensor.correlation, tensor.error, tensor.name, tensor.buffer, tensor.axes,
                       tensor.activation.empty() ? "" : ", after its " + tensor.activation)));
  }
  return join(lines, "\n");
}

json::Json witness_json(const WitnessReport& report) {
  using json::Json;
  Json tensors = Json::array();
  for (const WitnessedTensor& tensor : report.tensors) {
    tensors.push(
        Json::object({{"name", tensor.name},
                      {"buffer", tensor.buffer},
                      {"axes", tensor.axes},
                      {"activation", tensor.activation.empty() ? Json() : Json(tensor.activation)},
                      {"verdict", tensor.verdict},
                      {"correlation", tensor.correlation},
                      {"error", std::isfinite(tensor.error) ? Json(tensor.error) : Json()}}));
  }
  return Json::object({{"passed", report.passed()},
                       {"refusal", report.passed() ? Json() : Json(report.refusal)},
                       {"calls", report.calls},
                       {"color", witnessed_color(report)},
                       {"mean", std::vector(report.mean.begin(), report.mean.end())},
                       {"std", std::vector(report.std.begin(), report.std.end())},
                       {"tensors", tensors}});
}

}  // namespace amble::cli
