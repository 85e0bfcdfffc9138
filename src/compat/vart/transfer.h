#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compat/vart/memory.h"
#include "compat/vart/runner_tensor.h"

namespace amble::vart_compat {

/// A runner's inputs, or its outputs.
struct Side {
  std::vector<RunnerTensor> tensors;
  bool cacheable = false;
};

/// The caller's memory on one side of one job. The side must outlive it.
class Transfer {
 public:
  /// `entries` has a pointer or address for each tensor of each sample. With `physical`, all are
  /// addresses of native data. Throws a Refusal for an address outside the runner's buffers.
  Transfer(const Side& side, const Memory& memory, std::span<const std::uint64_t> entries,
           bool physical);

  /// Throws unless some sample is given, and each is given whole or not at all.
  void require_whole_samples() const;

  /// Points those of the job's buffers that the device can use in place at the caller's memory.
  void lend(std::span<MutableBytes> buffers) const;

  /// Both skip what was lent.
  void write(std::span<const MutableBytes> buffers) const;
  void read(std::span<const Bytes> buffers) const;

 private:
  struct Place {
    std::vector<std::byte*> samples;  ///< Null for an unused one.
    bool native = false;
    bool lent = false;
  };

  const Side* side_;
  std::vector<Place> places_;
  std::vector<std::shared_ptr<void>> owners_;  ///< So that free_buffer cannot undercut a job.
};

}  // namespace amble::vart_compat
