#pragma once

#include <optional>
#include <string>

#include "plan/plan.h"

namespace amble::cli {

struct DecoderReport {
  std::optional<bool> fused;  ///< Absent if there is no decoder.
  std::string explanation;
};

/// What `amble inspect` prints for a package or a build: its plan, its task and its decoder.
std::string model_json(const plan::Plan& plan, const std::optional<Task>& task,
                       const DecoderReport& decoder);
std::string model_text(const plan::Plan& plan, const std::optional<Task>& task,
                       const DecoderReport& decoder);

}  // namespace amble::cli
