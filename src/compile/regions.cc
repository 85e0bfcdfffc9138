#include "compile/regions.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "compile/min_cut.h"

namespace amble {
namespace {

// A list of host nodes, cut into those before, in and after one region.
struct Split {
  std::array<std::vector<int>, 3> parts;
  double profit = 0;
};

class Splitter {
 public:
  Splitter(const Flow& flow, const Gains& gains, double byte_cost)
      : flow_(flow), gains_(gains), byte_cost_(byte_cost) {}

  // Each node has two variables: whether the region has begun by it, and whether it has ended.
  // Neither may turn false along an edge, which is what rules out cycles between stages.
  Split best_split(const std::vector<int>& nodes) const {
    MinCut problem;
    std::map<int, Place> places;
    std::set<std::string> values;
    for (const int index : nodes) {
      const Place place = {problem.add_variable(), problem.add_variable()};
      places[index] = place;
      add_gain(problem, place, gains_[index]);
      for (const std::string& value : flow_.operands(node(index))) values.insert(value);
      values.insert(node(index).outputs.begin(), node(index).outputs.end());
    }
    for (const std::string& value : values) add_value(problem, places, value);
    const std::vector<bool> chosen = problem.solve();
    Split split;
    for (const auto& [index, place] : places) {
      split.parts[(chosen[place.begun] ? 1 : 0) + (chosen[place.ended] ? 1 : 0)].push_back(index);
    }
    split.profit = profit_of(split.parts[1]);
    return split;
  }

 private:
  struct Place {
    int begun = MinCut::always_false;
    int ended = MinCut::always_false;
  };

  const Node& node(int index) const { return flow_.graph().nodes[index]; }

  double transfer_cost(const std::string& value) const {
    return byte_cost_ * static_cast<double>(flow_.elements(value));
  }

  static void add_gain(MinCut& problem, Place place, std::optional<double> gain) {
    problem.imply(place.ended, place.begun);
    if (!gain) {
      problem.imply(place.begun, place.ended);
    } else if (*gain < 0) {
      problem.pay(place.ended, place.begun, -*gain);
    } else {
      problem.pay(place.begun, MinCut::always_true, *gain);
      problem.pay(MinCut::always_false, place.ended, *gain);
    }
  }

  // A value is paid for once, however many nodes read it. One that bypasses the region is charged
  // too, which a cut cannot avoid; profit_of then counts exactly.
  void add_value(MinCut& problem, const std::map<int, Place>& places,
                 const std::string& value) const {
    const auto writer = places.find(flow_.writer(value));
    const Place from = writer != places.end() ? writer->second : Place{};
    const Place crossed = {problem.add_variable(), problem.add_variable()};
    problem.pay(from.begun, crossed.begun, transfer_cost(value));
    if (writer != places.end() && gains_[writer->first]) {
      problem.pay(from.ended, crossed.ended, transfer_cost(value));
    }
    if (flow_.is_output(value)) problem.imply(MinCut::always_true, crossed.ended);
    for (const int reader : flow_.readers(value)) {
      const auto to = places.find(reader);
      problem.imply(to != places.end() ? to->second.ended : MinCut::always_true, crossed.ended);
      if (to == places.end()) continue;
      problem.imply(from.begun, to->second.begun);
      problem.imply(from.ended, to->second.ended);
      if (gains_[reader]) problem.imply(to->second.begun, crossed.begun);
    }
  }

  double profit_of(const std::vector<int>& region) const {
    const auto inside = [&](int index) { return std::ranges::binary_search(region, index); };
    std::set<std::string> crossing;
    double profit = 0;
    for (const int index : region) {
      profit += *gains_[index];
      for (const std::string& value : flow_.operands(node(index))) {
        if (!inside(flow_.writer(value))) crossing.insert(value);
      }
      for (const std::string& value : node(index).outputs) {
        const bool leaves =
            flow_.is_output(value) || !std::ranges::all_of(flow_.readers(value), inside);
        if (leaves) crossing.insert(value);
      }
    }
    for (const std::string& value : crossing) profit -= transfer_cost(value);
    return profit;
  }

  const Flow& flow_;
  const Gains& gains_;
  double byte_cost_;
};

double multiply_adds(const Flow& flow, const std::vector<int>& nodes) {
  double total = 0;
  for (const int index : nodes) total += flow.multiply_adds(flow.graph().nodes[index]);
  return total;
}

}  // namespace

std::vector<std::vector<int>> choose_regions(const Flow& flow, const Gains& gains,
                                             const Target& target) {
  std::vector<int> all(gains.size());
  for (int index = 0; index < std::ssize(all); ++index) all[index] = index;
  const Splitter splitter(flow, gains, target.byte_cost);
  std::vector<std::vector<int>> lists = {all};
  std::vector<Split> offers = {splitter.best_split(all)};  // One for each host list.
  while (std::ssize(offers) <= target.regions) {
    const auto best = std::ranges::max_element(offers, {}, &Split::profit);
    if (best->profit <= target.call_cost) break;
    const std::ptrdiff_t place = best - offers.begin();
    const Split split = std::move(*best);
    lists[2 * place] = split.parts[2];
    lists.insert(lists.begin() + 2 * place, {split.parts[0], split.parts[1]});
    offers[place] = splitter.best_split(split.parts[2]);
    offers.insert(offers.begin() + place, splitter.best_split(split.parts[0]));
  }
  if (lists.size() > 1) return lists;

  // A model may be too small to repay any transfer. It was still compiled to run on the device.
  const Split whole = Splitter(flow, gains, 0).best_split(all);
  if (2 * multiply_adds(flow, whole.parts[1]) <= multiply_adds(flow, all)) return lists;
  return {whole.parts.begin(), whole.parts.end()};
}

}  // namespace amble
