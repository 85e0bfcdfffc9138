#pragma once

#include "amble/results.h"

namespace amble::infer {

/// How far two results of a model confirm each other. One object or class that both are certain of
/// gives 1, and so does a tenth of a mask. What only one of them has gives less than 0.
double confirmed(const Results& a, const Results& b);

}  // namespace amble::infer
