#pragma once

#include <cstdint>
#include <vector>

#include "amble/task.h"
#include "amble/tensor.h"

namespace amble::infer {

/// Detect tasks that the values of one run's float32 outputs allow: which columns hold whole
/// numbers, probabilities or logits, and which one is a background. They say nothing about the
/// format and units of boxes and keypoints, which only a trial can tell.
std::vector<Task> propose_from_values(const std::vector<Tensor>& outputs, std::int64_t batch);

}  // namespace amble::infer
