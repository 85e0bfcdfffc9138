#pragma once

#include <optional>
#include <vector>

#include "runtime/assemble.h"
#include "runtime/instance.h"

namespace amble::runtime {

/// A stage that is ready to run. Its buffers are indices into Schedule::buffers, in the order in
/// which its programs take them.
struct ScheduledStage {
  StageInfo info;
  std::vector<Instance> programs;  ///< One for each thread that may run it.
  std::vector<int> reads;
  std::vector<int> writes;
};

struct BufferUse {
  std::size_t size = 0;
  /// The first step that uses the buffer on the device, and how. Absent if only the host does.
  std::optional<std::size_t> device_step;
  Direction direction = Direction::to_device;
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
  bool takes_pixels = false;  ///< The device normalises or reorders the first input itself.
};

/// Sets `chosen` to the buffers at `indices`, reusing its memory.
template <typename Buffers, typename Span>
void gather(const Buffers& buffers, const std::vector<int>& indices, std::vector<Span>& chosen) {
  chosen.clear();
  for (const int index : indices) chosen.push_back(buffers[index]);
}

/// Updates `parts.plan` with the device's descriptions of its tensors.
Schedule make_schedule(ModelParts& parts, const RunOptions& options);

}  // namespace amble::runtime
