#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "vart_ml_utils/vart_ml_error.h"

/// Resizes `values` to hold the whole file and reads it. Returns a vart_ml_error_id.
AMBLE_API int readBinFile(const std::string& path, std::vector<float>& values);
AMBLE_API int readBinFile(const std::string& path, std::vector<std::uint8_t>& values);
