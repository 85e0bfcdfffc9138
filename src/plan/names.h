#pragma once

#include <array>
#include <string_view>

// How files, flags and Python spell enumerators, each in the order of its enum.
namespace amble::plan {

inline constexpr std::array<std::string_view, 3> color_names = {"rgb", "bgr", "grey"};
inline constexpr std::array<std::string_view, 3> engine_names = {"auto", "fused", "onnxruntime"};
inline constexpr std::array<std::string_view, 4> task_kind_names = {"detect", "classify", "segment",
                                                                    "raw"};

}  // namespace amble::plan
