#include "compile/split/min_cut.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace amble::compiler {

// Push-relabel, highest first. A network's graph is long and thin, so methods that augment one path
// at a time take time in the square of its nodes. Here, small flows merge as they move along it.
class MinCut::Preflow {
 public:
  explicit Preflow(MinCut& problem)
      : edges_(problem.edges_),
        leaving_(problem.leaving_),
        cut_off_(static_cast<int>(leaving_.size())),
        excess_(cut_off_) {}

  // For each variable, whether it is cut off from always_false once no more can flow there.
  std::vector<bool> run() {
    flood();
    measure_heights();
    while (!active_.empty()) {
      if (active_.back().empty()) {
        active_.pop_back();
        continue;
      }
      const int at = active_.back().back();
      active_.back().pop_back();
      discharge(at);
      if (lifts_ > cut_off_) measure_heights();
    }
    measure_heights();
    std::vector<bool> values;
    values.reserve(heights_.size());
    for (const int height : heights_) values.push_back(height == cut_off_);
    return values;
  }

 private:
  // Fills every edge that leaves what must be true. The other edges then carry finite flows.
  void flood() {
    std::vector<bool> forced(cut_off_);
    forced[always_true] = true;
    std::vector<int> queue = {always_true};
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const int index : leaving_[queue[next]]) {
        Edge& edge = edges_[index];
        if (std::isfinite(edge.room)) {
          excess_[edge.to] += std::exchange(edge.room, 0);
        } else if (!forced[edge.to]) {
          forced[edge.to] = true;
          queue.push_back(edge.to);
        }
      }
    }
    ensure(!forced[always_false]);
  }

  // Makes each height the distance to always_false, over edges that have room.
  void measure_heights() {
    heights_.assign(cut_off_, cut_off_);
    next_edges_.assign(cut_off_, 0);
    levels_.clear();
    active_.clear();
    lifts_ = 0;
    place(always_false, 0);
    std::vector<int> queue = {always_false};
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const int index : leaving_[queue[next]]) {
        const int from = edges_[index].to;
        if (edges_[index ^ 1].room <= 0 || heights_[from] != cut_off_) continue;
        place(from, heights_[queue[next]] + 1);
        if (excess_[from] > 0) activate(from);
        queue.push_back(from);
      }
    }
  }

  void place(int at, int height) {
    heights_[at] = height;
    if (height == std::ssize(levels_)) levels_.emplace_back();
    ++levels_[height].count;
    levels_[height].visitors.push_back(at);
  }

  void activate(int at) {
    if (heights_[at] >= std::ssize(active_)) active_.resize(heights_[at] + 1);
    active_[heights_[at]].push_back(at);
  }

  void discharge(int at) {
    while (excess_[at] > 0 && heights_[at] != cut_off_) {
      if (next_edges_[at] == leaving_[at].size()) {
        lift(at);
        continue;
      }
      const int index = leaving_[at][next_edges_[at]];
      Edge& edge = edges_[index];
      if (edge.room <= 0 || heights_[edge.to] != heights_[at] - 1) {
        ++next_edges_[at];
        continue;
      }
      if (excess_[edge.to] == 0 && edge.to != always_false) activate(edge.to);
      const double flow = std::min(excess_[at], edge.room);
      edge.room -= flow;
      edges_[index ^ 1].room += flow;
      excess_[at] -= flow;
      excess_[edge.to] += flow;
    }
  }

  void lift(int at) {
    ++lifts_;
    next_edges_[at] = 0;
    const int height = std::exchange(heights_[at], cut_off_);
    if (--levels_[height].count == 0) return cut_off_from(height);
    int lowest = cut_off_;
    for (const int index : leaving_[at]) {
      if (edges_[index].room > 0) lowest = std::min(lowest, heights_[edges_[index].to]);
    }
    if (lowest + 1 < cut_off_) place(at, lowest + 1);
  }

  // Nothing can flow down past a height that is empty.
  void cut_off_from(int height) {
    for (; std::ssize(levels_) > height; levels_.pop_back()) {
      for (const int visitor : levels_.back().visitors) heights_[visitor] = cut_off_;
    }
  }

  struct Level {
    int count = 0;
    std::vector<int> visitors;  // Those that are at this height, or have risen from it.
  };

  std::vector<Edge>& edges_;
  const std::vector<std::vector<int>>& leaving_;
  int cut_off_;  // The height of what cannot reach always_false.
  std::vector<double> excess_;
  std::vector<int> heights_;
  std::vector<std::size_t> next_edges_;
  std::vector<Level> levels_;
  std::vector<std::vector<int>> active_;  // By height, those that have excess.
  int lifts_ = 0;
};

int MinCut::add_variable() {
  leaving_.emplace_back();
  return static_cast<int>(leaving_.size()) - 1;
}

void MinCut::pay(int if_false, int and_true, double cost) {
  leaving_[and_true].push_back(static_cast<int>(edges_.size()));
  // Whole numbers keep the arithmetic exact, and with it the choice among ties.
  edges_.push_back({if_false, std::ceil(cost)});
  leaving_[if_false].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({and_true, 0});
}

void MinCut::imply(int premise, int consequence) {
  pay(consequence, premise, INFINITY);
}

std::vector<bool> MinCut::solve() {
  return Preflow(*this).run();
}

}  // namespace amble::compiler
