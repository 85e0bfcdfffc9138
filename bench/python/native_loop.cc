// The C++ side of call_overhead.py, which loads it with ctypes.
#include <chrono>

#include "amble/load.h"

// Decodes the buffers that lie back to back from `frame`. The model is that of the first call.
extern "C" AMBLE_API double amble_seconds_per_call(const char* model, const std::byte* frame,
                                                   int calls) {
  static amble::Decoder decoder = amble::load_decoder(model);
  static amble::Results results;
  std::vector<amble::Bytes> buffers;
  for (const std::int64_t size : decoder.buffer_sizes()) {
    buffers.emplace_back(frame, size);
    frame += size;
  }
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) decoder.decode(buffers, results);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}
