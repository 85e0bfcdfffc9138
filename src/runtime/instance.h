#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "amble/device.h"

namespace amble::runtime {

/// A loaded program that can be run on any memory. If the program has memory of its own, a buffer
/// from elsewhere is copied through that. This happens for memory that a caller lent, between two
/// device stages, and when a job moves here from an instance that hangs.
class Instance {
 public:
  explicit Instance(std::unique_ptr<LoadedProgram> program);
  Instance(Instance&&) = default;
  Instance& operator=(Instance&&) = delete;

  const LoadedProgram& program() const { return *program_; }
  const std::shared_ptr<LoadedProgram>& shared_program() const { return program_; }

  /// Memory on which the program runs without a copy, or an empty buffer if it has none of its own.
  /// Call this only before the first run.
  DeviceBuffer allocate(std::size_t size, Direction direction);

  void run(std::span<const Bytes> inputs, std::span<const MutableBytes> outputs);

 private:
  // The program's own memory for one of its buffers. It is allocated when it is first needed.
  struct StandIn {
    std::size_t size = 0;
    std::optional<DeviceBuffer> buffer;
  };

  // Empty if the program can use `given` itself.
  MutableBytes stand_in_for(Bytes given, StandIn& stand_in, Direction direction);

  std::shared_ptr<LoadedProgram> program_;  // First, so that it outlives its memory.
  std::map<const std::byte*, DeviceBuffer> own_memory_;
  std::vector<StandIn> input_stand_ins_;
  std::vector<StandIn> output_stand_ins_;
  std::vector<Bytes> reads_;
  std::vector<MutableBytes> writes_;
};

}  // namespace amble::runtime
