#pragma once

#include "amble/decoder.h"
#include "host/decode/candidate.h"

namespace amble::host {

/// Throws an invalid_argument Error if a threshold is not from 0 to 1, or if the options name a
/// class that the model does not have. A `class_count` of 0 means that the number is not known.
void check_options(const DecodeOptions& options, int class_count);

/// Whether `classes` lets this class through.
bool is_listed(const DecodeOptions& options, int label);

/// The score that a result of this class must be above.
float threshold_of(const DecodeOptions& options, int label);

/// The lowest threshold among the listed classes. No result has a score of this or less.
float lowest_threshold(const DecodeOptions& options);

/// Whether the options keep a result of the candidate's class and score.
bool is_wanted(const DecodeOptions& options, const Candidate& candidate);

}  // namespace amble::host
