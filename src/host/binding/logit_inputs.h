#pragma once

#include <map>

#include "host/binding/activations.h"
#include "host/program/row_program.h"

// Lets a row program that expects logits read the probabilities that a device has made of them.
namespace amble::host {

/// By the place of an input in a row program, an activation that the program applies to it.
using Activations = std::map<int, Activation>;

/// The inputs whose elements are used for nothing but one activation. On the way they may be
/// compared with each other, which an activation does not change.
AMBLE_INTERNAL Activations logit_inputs(const RowProgram& program);

/// The program for a device that has applied `done`, which are among its logit_inputs. A sigmoid is
/// left out. A softmax is given the logarithms, which it turns back into the same probabilities.
AMBLE_INTERNAL RowProgram without_activations(RowProgram program, const Activations& done);

}  // namespace amble::host
