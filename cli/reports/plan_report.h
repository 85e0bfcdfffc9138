#pragma once

#include <string>

#include "package/json.h"
#include "package/plan.h"

namespace amble::cli {

/// The plan's stages, processors and tensors, and the bytes that go in and out of each stage.
Json plan_json(const Plan& plan);
std::string plan_text(const Plan& plan);

}  // namespace amble::cli
