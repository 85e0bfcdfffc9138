#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/file_set.h"
#include "formats/vendors.h"
#include "plan/plan.h"

namespace amble::formats {

/// A model's files, and which of them is its manifest.
struct ModelFiles {
  const Vendor* vendor = nullptr;  ///< Null for one of Amble's packages.
  FileSet files;
  std::string manifest;
  std::string name;  ///< After the path.
};

/// Whether the path's extension is that of an ONNX graph, binary or text.
AMBLE_INTERNAL bool is_graph_path(const std::filesystem::path& path);

/// Whether the path's extension is that of a TFLite file.
AMBLE_INTERNAL bool is_tflite_path(const std::filesystem::path& path);

/// Whether the file says nothing of a device's buffers, so that `LoadOptions::tensors` become part
/// of its plan: an ONNX graph, or a vendor's compiled model that Amble cannot read.
AMBLE_INTERNAL bool lacks_tensors(const std::filesystem::path& path);

/// Takes a package or a vendor's build, by its folder, its manifest or its archive.
AMBLE_INTERNAL ModelFiles find_model(const std::filesystem::path& path);

/// The plan as the files state it, checked.
AMBLE_INTERNAL plan::Plan read_plan(const ModelFiles& model);

/// The plan of a package. Nothing for a vendor's build, its compiled file or an ONNX graph.
AMBLE_INTERNAL std::optional<plan::Plan> plan_if_package(const std::filesystem::path& path);

/// The task.json beside a vendor's manifest, if there is one.
AMBLE_INTERNAL std::optional<Task> task_beside(const ModelFiles& model);

}  // namespace amble::formats
