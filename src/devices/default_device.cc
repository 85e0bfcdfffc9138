#include <algorithm>
#include <map>

#include "devices/devices.h"

namespace amble::devices {

std::string default_device(std::string_view format) {
  // Only these names can follow from a model's files, so a file cannot choose what code is loaded.
  static const std::map<std::string_view, std::string> runtimes = {{"rknn", "rknn"},
                                                                   {"tflite", "litert"}};
  const auto found = runtimes.find(format);
  return found == runtimes.end() ? "emulator" : found->second;
}

std::string default_device(const plan::Plan& plan) {
  const auto stage = std::ranges::find(plan.stages, plan::StageKind::device, &plan::Stage::kind);
  return default_device(stage == plan.stages.end() ? "" : stage->format);
}

}  // namespace amble::devices
