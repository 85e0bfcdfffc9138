#pragma once

#include <vector>

#include "amble/preprocessor.h"
#include "amble/tensor.h"

namespace amble::compiler {

enum class Turn {
  mirror,  ///< Swaps left and right.
  topple,  ///< Swaps rows and columns of a square, and top and bottom of any other photo.
};

/// The inputs of a call, with the photo in the first of them turned.
std::vector<Tensor> turned_photo(const std::vector<Tensor>& inputs, const Preprocessing& settings,
                                 Turn turn);

}  // namespace amble::compiler
