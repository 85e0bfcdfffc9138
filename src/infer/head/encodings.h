#pragma once

#include <array>
#include <string_view>

// The formulas that the trial chooses from. To teach it another, add a line here.
namespace amble::infer::encodings {

/// For the centre of a box, and for keypoints.
inline constexpr auto positions = std::to_array<std::string_view>({
    "(p + cell) * stride",
    "(p + cell + 0.5) * stride",
    "(2 * p + cell) * stride",
    "(2 * p - 0.5 + cell) * stride",
    "(2 * sigmoid(p) - 0.5 + cell) * stride",
    "(sigmoid(p) + cell) * stride",
    "(tanh(p) + cell) * stride",
    "p + cell * stride",
    "p + (cell + 0.5) * stride",
    "p * input + (cell + 0.5) * stride",
    "0.1 * p * anchor + (cell + 0.5) * stride",
    "0.1 * p * anchor + (cell + 0.5) * input / grid",
    "0.1 * p * anchor + cell * stride",
    "p * anchor + (cell + 0.5) * stride",
    "p * anchor + cell * stride",
});

inline constexpr auto sizes = std::to_array<std::string_view>({
    "exp(p) * stride",
    "p * stride",
    "p",
    "p * input",
    "sigmoid(p) * input",
    "exp(p) * anchor",
    "exp(0.2 * p) * anchor",
    "square(2 * sigmoid(p)) * anchor",
    "square(2 * p) * anchor",
});

/// The points that distances are measured from.
inline constexpr auto origins = std::to_array<std::string_view>({
    "(cell + 0.5) * stride",
    "cell * stride",
});

inline constexpr auto sides = std::to_array<std::string_view>({
    "p * stride",
    "p",
    "p * input",
    "exp(p) * stride",
    "exp(p)",
    "p * anchor",
});

}  // namespace amble::infer::encodings
