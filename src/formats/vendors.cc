#include "formats/vendors.h"

#include <algorithm>
#include <array>

#include "formats/axelera/vendor.h"
#include "formats/sima/vendor.h"

namespace amble::formats {
namespace {

// The vendor whose manifest the plan keeps.
const Vendor* keeper_of(const plan::Plan& plan) {
  const auto keeps = [](const Vendor& vendor) { return vendor.stated_batch != nullptr; };
  const auto found = std::ranges::find_if(vendors(), keeps);
  return plan.vendor.empty() ? nullptr : &*found;
}

}  // namespace

std::span<const Vendor> vendors() {
  static const std::array table = {sima_vendor(), axelera_vendor()};
  return table;
}

const Processor* processor_of(const plan::Stage& stage) {
  for (const Vendor& vendor : vendors()) {
    const auto found = std::ranges::find(vendor.processors, stage.format, &Processor::format);
    if (found != vendor.processors.end()) return &*found;
  }
  return nullptr;
}

std::string_view processor_name(const plan::Plan& plan, const plan::Stage& stage) {
  if (const Processor* processor = processor_of(stage)) return processor->name;
  const Vendor* vendor = keeper_of(plan);
  if (vendor != nullptr && stage.kind == plan::StageKind::transform) {
    return vendor->transform_processor;
  }
  return stage.kind == plan::StageKind::device ? "NPU" : "host";
}

std::optional<int> stated_batch(const plan::Plan& plan) {
  const Vendor* vendor = keeper_of(plan);
  return vendor != nullptr ? vendor->stated_batch(plan) : std::nullopt;
}

}  // namespace amble::formats
