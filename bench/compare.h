#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "amble/results.h"

namespace amble::bench {

struct Side {
  std::string name;
  std::function<void(std::size_t frame)> run;
  /// If set, `run` leaves its results here, and they are checked against the other sides'.
  std::shared_ptr<const Results> results;
  /// If set, it is called before each run, and is not timed.
  std::function<void(std::size_t frame)> prepare;
};

/// The side under another name, with Amble's kernels held to AVX2 where the CPU has AVX-512.
Side without_avx512(Side side);

enum class Cache { warm, cold };

/// Cold frames take this much memory in all.
inline constexpr std::size_t cold_bytes = std::size_t{384} << 20;

inline std::string_view name_of(Cache cache) {
  return cache == Cache::warm ? "warm" : "cold";
}

/// First checks that the sides which have results agree on every kind of frame, and fails if not.
/// Then times the sides in turns, so that a busy machine slows them alike. Warm, a side repeats one
/// frame; cold, it moves on to the next of `frames` with each call, and `frames` is a multiple of
/// `kinds`, the number of different frames.
///
/// Reports each side's median time in microseconds, averaged over the kinds; the first side's 99th
/// percentile on its slowest kind; and each further side's time as a multiple of the first's.
void compare(benchmark::State& state, const std::vector<Side>& sides, Cache cache,
             std::size_t kinds, std::size_t frames);

}  // namespace amble::bench
