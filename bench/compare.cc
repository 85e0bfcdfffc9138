#include "compare.h"

#include <hwy/targets.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "same_results.h"

namespace amble::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

// A side keeps its turn for about this long on each kind of frame.
constexpr Microseconds turn(1500);

double time_of(const Side& side, std::size_t frame) {
  if (side.prepare) side.prepare(frame);
  const auto start = Clock::now();
  side.run(frame);
  return Microseconds(Clock::now() - start).count();
}

// Empty if all sides that have results agree with the first of them.
std::string disagreement(const std::vector<Side>& sides, std::size_t kinds) {
  for (std::size_t kind = 0; kind < kinds; ++kind) {
    const Side* first = nullptr;
    for (const Side& side : sides) {
      if (!side.results) continue;
      side.run(kind);
      if (first == nullptr) first = &side;
      const std::string part = first_difference(*first->results, *side.results);
      if (part.empty()) continue;
      return text("{} and {} differ in the {} of frame {}", first->name, side.name, part, kind);
    }
  }
  return "";
}

double quantile(std::vector<double> times, double share) {
  const auto place =
      times.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(times.size()));
  std::ranges::nth_element(times, place);
  return *place;
}

}  // namespace

Side without_avx512(Side side) {
  side.name = "avx2";
  side.run = [run = std::move(side.run), all = hwy::SupportedTargets()](std::size_t frame) {
    hwy::GetChosenTarget().Update(all & ~(HWY_AVX2 - 1));
    run(frame);
    hwy::GetChosenTarget().Update(all);
  };
  return side;
}

void compare(benchmark::State& state, const std::vector<Side>& sides, Cache cache,
             std::size_t kinds, std::size_t frames) {
  if (const std::string fault = disagreement(sides, kinds); !fault.empty()) {
    state.SkipWithError(fault);
    return;
  }
  std::vector times(sides.size(), std::vector<std::vector<double>>(kinds));
  std::size_t next = 0;
  while (state.KeepRunning()) {
    for (std::size_t side = 0; side < sides.size(); ++side) {
      for (std::size_t kind = 0; kind < kinds; ++kind) {
        sides[side].run(cache == Cache::warm ? kind : next++ % frames);
        for (const auto start = Clock::now(); Clock::now() - start < turn;) {
          const std::size_t frame = cache == Cache::warm ? kind : next++ % frames;
          times[side][frame % kinds].push_back(time_of(sides[side], frame));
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
