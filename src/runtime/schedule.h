#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/assemble.h"

namespace amble {

/// A stage that is ready to run. Its buffers are indices into Schedule::buffers.
struct ScheduledStage {
  StageInfo info;
  std::vector<std::unique_ptr<LoadedProgram>> programs;  ///< One for each thread that may run it.
  std::vector<int> reads;
  std::vector<int> writes;
};

struct BufferUse {
  std::size_t size = 0;
  bool on_device = false;
};

/// A plan with its programs loaded, its unneeded stages dropped and its buffers numbered.
struct Schedule {
  std::vector<ScheduledStage> steps;
  std::vector<BufferUse> buffers;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<int> input_buffers;
  std::vector<int> output_buffers;
  std::optional<Decoder> decoder;
};

/// Sets `chosen` to the buffers at `indices`, reusing its memory.
template <typename Buffers, typename Span>
void gather(const Buffers& buffers, const std::vector<int>& indices, std::vector<Span>& chosen) {
  chosen.clear();
  for (const int index : indices) chosen.push_back(buffers[index]);
}

/// Updates `parts.plan` with the device's descriptions of its tensors.
Schedule make_schedule(ModelParts& parts, const RunOptions& options);

}  // namespace amble
