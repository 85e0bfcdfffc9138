#pragma once

#include <vector>

#include "amble/preprocessor.h"

namespace amble::verifier {

/// What a Preprocessor with no folded preamble should give for one frame, by plain arithmetic in
/// double, and with `brighter` levels added to every pixel.
std::vector<double> reference_input(const Image& image, const Preprocessing& settings,
                                    double brighter);

}  // namespace amble::verifier
