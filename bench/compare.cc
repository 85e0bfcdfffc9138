#include "compare.h"

#include <algorithm>
#include <chrono>

namespace amble::bench {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

// A side keeps its turn for about this long on each kind of frame.
constexpr Microseconds turn(1500);

double time_of(const Side& side, std::size_t frame) {
  const auto start = std::chrono::steady_clock::now();
  side.run(frame);
  return Microseconds(std::chrono::steady_clock::now() - start).count();
}

double quantile(std::vector<double> times, double share) {
  const auto place =
      times.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(times.size()));
  std::ranges::nth_element(times, place);
  return *place;
}

}  // namespace

void compare(benchmark::State& state, const std::vector<Side>& sides, Cache cache,
             std::size_t kinds, std::size_t frames) {
  std::vector times(sides.size(), std::vector<std::vector<double>>(kinds));
  std::size_t next = 0;
  while (state.KeepRunning()) {
    for (std::size_t side = 0; side < sides.size(); ++side) {
      for (std::size_t kind = 0; kind < kinds; ++kind) {
        sides[side].run(cache == Cache::warm ? kind : next++ % frames);
        for (double spent = 0; spent < turn.count();) {
          const std::size_t frame = cache == Cache::warm ? kind : next++ % frames;
          spent += times[side][frame % kinds].emplace_back(time_of(sides[side], frame));
        }
        if (times[side][kind].empty()) times[side][kind].push_back(time_of(sides[side], kind));
      }
    }
  }
  for (std::size_t side = 0; side < sides.size(); ++side) {
    double typical = 0;
    double slow = 0;
    for (const std::vector<double>& kind : times[side]) {
      typical += quantile(kind, 0.5) / static_cast<double>(kinds);
      slow = std::max(slow, quantile(kind, 0.99));
    }
    const std::string& name = sides[side].name;
    state.counters[name + "_us"] = typical;
    if (side == 0) state.counters[name + "_p99"] = slow;
    if (side > 0) state.counters[name + "_ratio"] = typical / state.counters[sides[0].name + "_us"];
  }
}

}  // namespace amble::bench
