#pragma once

#include <cstdint>
#include <string>

// AMD's waveform statistics are always off here. `amble run --trace` writes a timeline.

/// Returns -1, which means that the statistics are off.
inline std::int8_t vcd_register_global_event(const std::string& /*name*/) {
  return -1;
}

inline void vcd_event(int /*id*/, int /*state*/) {}
