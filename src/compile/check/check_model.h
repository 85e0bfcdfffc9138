#pragma once

#include <optional>
#include <string>

#include "amble/model.h"
#include "compile/check/sample_split.h"
#include "compile/prepare/prepared_model.h"

namespace amble::compiler {

/// Puts a model that another compiler made of `source` through the check that Amble's own must
/// pass. It gives the loss on `samples.check` as a note, or throws a bad_model Error if that is
/// beyond the tolerance. Messages call the model `subject`, such as "the vendor's program".
void check_model(const SourceModel& source, Model& candidate, const SampleSplit& samples,
                 std::optional<double> tolerance, const std::string& subject);

}  // namespace amble::compiler
