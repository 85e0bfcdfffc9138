#include "compile/split/regions.h"

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "compile/split/min_cut.h"

namespace amble::compiler {
namespace {

// The exact search takes more than linear time where many nodes must stay on the host, and each
// region that it finds leaves the other nodes to be searched again. So if one list is longer than
// the first limit, or all searches together pass the second, lists are cut by runs_of and each run
// is searched alone.
constexpr std::size_t longest_search = 5000;
constexpr std::size_t most_searched = 100'000;
// A region after the first rounds values to 8 bits that the host would have kept in float. So it is
// used only if its convolutions and products alone cost the host more than one device call, or if
// all that it saves is worth this many calls.
constexpr double calls_to_repay_rounding = 4;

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
    std::map<std::string, std::vector<int>> readers;  // Those among `nodes`.
    for (const int index : nodes) {
      const Place place = {problem.add_variable(), problem.add_variable()};
      places[index] = place;
      add_gain(problem, place, gains_[index]);
      for (const std::string& value : flow_.operands(node(index))) {
        std::vector<int>& list = readers[value];
        if (list.empty() || list.back() != index) list.push_back(index);
      }
      for (const std::string& value : node(index).outputs) readers.try_emplace(value);
    }
    for (const auto& [value, list] : readers) add_value(problem, places, value, list);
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

  const graph::Node& node(int index) const { return flow_.graph().nodes[index]; }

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

  // Charges one transfer for a value that enters or leaves the region, however many nodes read it.
  // A minimum cut cannot help also charging a value that passes the region by, so profit_of counts
  // the chosen region again exactly.
  void add_value(MinCut& problem, const std::map<int, Place>& places, const std::string& value,
                 const std::vector<int>& readers) const {
    const auto writer = places.find(flow_.writer(value));
    const Place from = writer != places.end() ? writer->second : Place{};
    const Place crossed = {problem.add_variable(), problem.add_variable()};
    problem.pay(from.begun, crossed.begun, transfer_cost(value));
    if (writer != places.end() && gains_[writer->first]) {
      problem.pay(from.ended, crossed.ended, transfer_cost(value));
    }
    if (flow_.is_output(value) || readers.size() < flow_.readers(value).size()) {
      problem.imply(MinCut::always_true, crossed.ended);
    }
    for (const int reader : readers) {
      const Place to = places.at(reader);
      problem.imply(to.ended, crossed.ended);
      problem.imply(from.begun, to.begun);
      problem.imply(from.ended, to.ended);
      if (gains_[reader]) problem.imply(to.begun, crossed.begun);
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

// Cuts nodes into runs, in running order, wherever one that must stay on the host follows one that
// need not. A run then holds about one possible region.
std::vector<std::vector<int>> runs_of(const Flow& flow, const Gains& gains,
                                      const std::vector<int>& nodes) {
  std::map<int, std::size_t> run_of;
  std::vector<std::vector<int>> runs;
  for (const int index : nodes) {
    std::size_t run = 0;
    for (const std::string& value : flow.operands(flow.graph().nodes[index])) {
      const auto before = run_of.find(flow.writer(value));
      if (before == run_of.end()) continue;
      run = std::max(run, before->second + (gains[before->first] && !gains[index] ? 1 : 0));
    }
    run_of[index] = run;
    runs.resize(std::max(runs.size(), run + 1));
    runs[run].push_back(index);
  }
  return runs;
}

double multiply_adds(const Flow& flow, const std::vector<int>& nodes) {
  double total = 0;
  for (const int index : nodes) total += flow.multiply_adds(flow.graph().nodes[index]);
  return total;
}

// Takes regions out of the host's nodes, best first.
class RegionSearch {
 public:
  RegionSearch(const Flow& flow, const Gains& gains, const Target& target)
      : flow_(flow), gains_(gains), target_(target), splitter_(flow, gains, target.byte_cost) {}

  std::vector<std::vector<int>> run(const std::vector<int>& all) {
    add_host(stretches_.end(), all);
    for (int taken = 0; !offers_.empty() && taken < target_.regions;) {
      const auto [split, stretch] = std::move(offers_.extract(offers_.begin()).mapped());
      if (taken > 0 && !repays_rounding(split)) continue;
      ++taken;
      // After the last region, there is nothing to search for.
      searching_ = taken < target_.regions;
      add_host(stretch, split.parts[0]);
      stretches_.insert(stretch, {split.parts[1], true});
      add_host(stretch, split.parts[2]);
      stretches_.erase(stretch);
    }
    std::vector<std::vector<int>> lists(1);
    for (const auto& [nodes, on_device] : stretches_) {
      if (on_device) lists.emplace_back();
      lists.back().insert(lists.back().end(), nodes.begin(), nodes.end());
      if (on_device) lists.emplace_back();
    }
    return lists;
  }

 private:
  struct Stretch {
    std::vector<int> nodes;
    bool on_device = false;
  };
  using Position = std::list<Stretch>::iterator;

  bool repays_rounding(const Split& split) const {
    return multiply_adds(flow_, split.parts[1]) > target_.call_cost ||
           split.profit > calls_to_repay_rounding * target_.call_cost;
  }

  void add_host(Position next, const std::vector<int>& nodes) {
    if (nodes.size() <= longest_search && searched_ <= most_searched) return offer(next, nodes);
    for (const std::vector<int>& run : runs_of(flow_, gains_, nodes)) offer(next, run);
  }

  void offer(Position next, const std::vector<int>& nodes) {
    const auto stretch = stretches_.insert(next, {nodes});
    if (nodes.empty() || !searching_) return;
    searched_ += nodes.size();
    Split split = splitter_.best_split(nodes);
    const std::pair rank = {-split.profit, nodes[0]};
    if (split.profit > target_.call_cost) offers_[rank] = {std::move(split), stretch};
  }

  const Flow& flow_;
  const Gains& gains_;
  const Target& target_;
  Splitter splitter_;
  std::list<Stretch> stretches_;                                         // In running order.
  std::map<std::pair<double, int>, std::pair<Split, Position>> offers_;  // The best is the first.
  std::size_t searched_ = 0;
  bool searching_ = true;
};

}  // namespace

std::vector<std::vector<int>> choose_regions(const Flow& flow, const Gains& gains,
                                             const Target& target) {
  std::vector<int> all(gains.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::vector<int>> lists = RegionSearch(flow, gains, target).run(all);
  if (lists.size() > 1) return lists;

  // A model may be too small to repay any transfer. It was still compiled to run on the device.
  const Split whole = Splitter(flow, gains, 0).best_split(all);
  if (2 * multiply_adds(flow, whole.parts[1]) <= multiply_adds(flow, all)) return lists;
  return {whole.parts.begin(), whole.parts.end()};
}

}  // namespace amble::compiler
