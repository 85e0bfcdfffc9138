#pragma once

#include <filesystem>
#include <string>

#include "amble/task.h"
#include "formats/file_set.h"
#include "json/json.h"

namespace amble::formats {

AMBLE_INTERNAL Task task_from_json(const json::Json& json);
AMBLE_INTERNAL json::Json task_to_json(const Task& task);

/// Reads a task file, whose `labels` may name a file beside it that has a class on each line.
AMBLE_INTERNAL Task read_task(const std::filesystem::path& path);
AMBLE_INTERNAL Task read_task(const FileSet& files, const std::string& name);

}  // namespace amble::formats
