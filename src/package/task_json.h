#pragma once

#include <array>
#include <filesystem>
#include <string_view>

#include "amble/task.h"
#include "package/json.h"

namespace amble {

inline constexpr std::array<std::string_view, 4> task_kind_names = {"detect", "classify", "segment",
                                                                    "raw"};

AMBLE_INTERNAL Task task_from_json(const Json& json);
AMBLE_INTERNAL Json task_to_json(const Task& task);
AMBLE_INTERNAL Task read_task(const std::filesystem::path& path);

}  // namespace amble
