#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "amble/export.h"

namespace amble::formats {

/// The list of tensors at the cut. Under `extras_key`, it has the checksum of each extra file.
inline constexpr const char* cut_file = "cut.json";
inline constexpr const char* extras_key = "files";

/// The files that only some conversions write. Users may have their own of the same names.
inline constexpr const char* qdq_core_file = "core_qdq.onnx";
inline constexpr const char* preprocessing_file = "preprocessing.json";
inline constexpr const char* calibration_file = "calibration.npz";
inline constexpr std::array extra_part_files = {qdq_core_file, preprocessing_file,
                                                calibration_file};

/// Writes a model's parts into `folder` as one set. `files` has their whole paths: graphs, the list
/// of tensors at the cut, one package, and extras.
///
/// Nothing is written if one of them would replace an input, a file of another kind, or an extra
/// that no earlier conversion wrote. Unchanged files of the old set that the new one lacks are
/// removed.
AMBLE_INTERNAL void write_part_files(const std::filesystem::path& folder,
                                     const std::map<std::filesystem::path, std::string>& files,
                                     std::span<const std::filesystem::path> inputs);

}  // namespace amble::formats
