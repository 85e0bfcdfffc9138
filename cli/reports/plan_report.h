#pragma once

#include <string>

#include "json/json.h"
#include "plan/plan.h"

namespace amble::cli {

/// The plan's stages, processors and tensors, and the bytes that go in and out of each stage.
json::Json plan_json(const plan::Plan& plan);
std::string plan_text(const plan::Plan& plan);

}  // namespace amble::cli
