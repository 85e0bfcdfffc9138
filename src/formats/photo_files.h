#pragma once

#include <filesystem>
#include <vector>

#include "amble/export.h"

// Finds the inputs in a folder, for the command and for Python alike.
namespace amble::formats {

/// A file gives itself. A folder gives the photos directly in it, by name. If it has none, each
/// of its subfolders is read in the same way, as for a data set that is sorted by class.
///
/// Hidden files and folders are left out, and a note counts whatever else is. Throws if there is no
/// photo.
AMBLE_INTERNAL std::vector<std::filesystem::path> list_photos(const std::filesystem::path& path);

/// The same for calibration, where NumPy's .npy and .npz files count in a folder without photos.
AMBLE_INTERNAL std::vector<std::filesystem::path> list_samples(const std::filesystem::path& path);

}  // namespace amble::formats
