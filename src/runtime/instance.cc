#include "runtime/instance.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/tensor_spec.h"

namespace amble::runtime {

Instance::Instance(std::unique_ptr<LoadedProgram> program) : program_(std::move(program)) {
  if (!program_) fail(ErrorCode::device, "the device's `load` returned no program");
  for (const std::size_t size : map_buffers(program_->inputs()).sizes) {
    input_stand_ins_.push_back({size});
  }
  for (const std::size_t size : map_buffers(program_->outputs()).sizes) {
    output_stand_ins_.push_back({size});
  }
}

DeviceBuffer Instance::allocate(std::size_t size, Direction direction) {
  DeviceBuffer buffer = program_->allocate(size, direction);
  if (buffer.bytes.empty()) return {};
  if (buffer.bytes.size() < size) {
    fail(ErrorCode::device, "the device allocated {} bytes where {} were asked for",
         buffer.bytes.size(), size);
  }
  own_memory_[buffer.bytes.data()] = buffer;
  return buffer;
}

MutableBytes Instance::stand_in_for(Bytes given, StandIn& stand_in, Direction direction) {
  if (own_memory_.contains(given.data())) return {};
  if (!stand_in.buffer) stand_in.buffer = allocate(stand_in.size, direction);
  const MutableBytes memory = stand_in.buffer->bytes;
  return memory.empty() ? memory : memory.first(stand_in.size);
}

void Instance::run(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs) {
  reads_.assign(inputs.begin(), inputs.end());
  writes_.assign(outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const MutableBytes own = stand_in_for(inputs[i], input_stand_ins_[i], Direction::to_device);
    if (own.empty()) continue;
    std::ranges::copy(inputs[i].first(own.size()), own.begin());
    reads_[i] = own;
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const MutableBytes own = stand_in_for(outputs[i], output_stand_ins_[i], Direction::to_host);
    if (!own.empty()) writes_[i] = own;
  }
  program_->run(reads_, writes_);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (writes_[i].data() != outputs[i].data()) std::ranges::copy(writes_[i], outputs[i].begin());
  }
}

}  // namespace amble::runtime
