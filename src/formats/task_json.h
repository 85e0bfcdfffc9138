#pragma once

#include <filesystem>
#include <string>

#include "amble/task.h"
#include "package/file_set.h"
#include "package/json.h"

namespace amble {

AMBLE_INTERNAL Task task_from_json(const Json& json);
AMBLE_INTERNAL Json task_to_json(const Task& task);

/// Reads a task file, whose `labels` may name a file beside it that has a class on each line.
AMBLE_INTERNAL Task read_task(const std::filesystem::path& path);
AMBLE_INTERNAL Task read_task(const FileSet& files, const std::string& name);

}  // namespace amble
