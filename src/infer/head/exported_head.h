#pragma once

#include <optional>
#include <vector>

#include "amble/task.h"
#include "amble/tensor.h"
#include "formats/export_metadata.h"

namespace amble::infer {

/// The task, with its head and labels, of a compiled model whose outputs are the raw grids of the
/// detector that `metadata` describes. Nothing if they are not, as when they are decoded already.
///
/// The quantized range of the scores tells logits from probabilities. Where nothing does, it throws
/// a bad_task Error that shows the task to complete.
std::optional<Task> exported_head(const formats::ExportMetadata& metadata,
                                  const std::vector<TensorSpec>& outputs, Size input_size);

}  // namespace amble::infer
