#pragma once

#include <filesystem>
#include <vector>

#include "amble/preprocessor.h"
#include "amble/tensor.h"
#include "json/json.h"

// Tensor descriptions and preprocessing, in the JSON of a package's manifest.
namespace amble::plan {

AMBLE_INTERNAL json::Json spec_to_json(const TensorSpec& spec);
AMBLE_INTERNAL TensorSpec spec_from_json(const json::Json& json);

/// Reads the short form that users write, as docs/reference/vendor-builds.md describes it.
std::vector<TensorSpec> read_tensor_descriptions(const std::filesystem::path& path);

AMBLE_INTERNAL json::Json preprocessing_to_json(const Preprocessing& settings);
AMBLE_INTERNAL Preprocessing preprocessing_from_json(const json::Json& json);

}  // namespace amble::plan
