#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "package/file_set.h"
#include "package/plan.h"

namespace amble {

enum class ModelFormat { amble, axelera, mpk };

/// A model's files, and which of them is its manifest.
struct ModelFiles {
  ModelFormat format = ModelFormat::amble;
  FileSet files;
  std::string manifest;
  std::string name;  ///< After the path.
};

/// Whether the path's extension is that of an ONNX graph, binary or text.
AMBLE_INTERNAL bool is_graph_path(const std::filesystem::path& path);

/// Takes a package or a vendor's build, by its folder, its manifest or its archive.
AMBLE_INTERNAL ModelFiles find_model(const std::filesystem::path& path);

/// The plan as the files state it, checked.
AMBLE_INTERNAL Plan read_plan(const ModelFiles& model);

/// The plan of a package. Nothing for a vendor's build or an ONNX graph.
AMBLE_INTERNAL std::optional<Plan> plan_if_package(const std::filesystem::path& path);

/// The task.json beside a vendor's manifest, if there is one.
AMBLE_INTERNAL std::optional<Task> task_beside(const ModelFiles& model);

}  // namespace amble
