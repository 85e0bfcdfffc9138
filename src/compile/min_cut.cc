#include "compile/min_cut.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace amble {

int MinCut::add_variable() {
  leaving_.emplace_back();
  return static_cast<int>(leaving_.size()) - 1;
}

void MinCut::pay(int if_false, int and_true, double cost) {
  leaving_[if_false].push_back(static_cast<int>(edges_.size()));
  // Whole numbers keep the arithmetic exact, and with it the choice among ties.
  edges_.push_back({and_true, std::ceil(cost)});
  leaving_[and_true].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({if_false, 0});
}

void MinCut::imply(int premise, int consequence) {
  pay(consequence, premise, INFINITY);
}

// Dinic's algorithm, with a path in place of recursion because graphs can be deep.
std::vector<bool> MinCut::solve() {
  while (measure_distances()) push_blocking_flow();
  std::vector<bool> values;
  values.reserve(distances_.size());
  for (const int distance : distances_) values.push_back(distance < 0);
  return values;
}

bool MinCut::measure_distances() {
  distances_.assign(leaving_.size(), -1);
  distances_[always_false] = 0;
  std::vector<int> queue = {always_false};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const int index : leaving_[queue[next]]) {
      const Edge& edge = edges_[index];
      if (edge.room <= 0 || distances_[edge.to] >= 0) continue;
      distances_[edge.to] = distances_[queue[next]] + 1;
      queue.push_back(edge.to);
    }
  }
  return distances_[always_true] >= 0;
}

void MinCut::push_blocking_flow() {
  std::vector<std::size_t> tried(leaving_.size());
  std::vector<int> path;
  while (true) {
    const int at = path.empty() ? always_false : edges_[path.back()].to;
    if (at == always_true) {
      double flow = INFINITY;
      for (const int index : path) flow = std::min(flow, edges_[index].room);
      ensure(std::isfinite(flow));
      for (const int index : path) {
        edges_[index].room -= flow;
        edges_[index ^ 1].room += flow;
      }
      path.clear();
    } else if (tried[at] < leaving_[at].size()) {
      const int index = leaving_[at][tried[at]];
      if (edges_[index].room > 0 && distances_[edges_[index].to] == distances_[at] + 1) {
        path.push_back(index);
      } else {
        ++tried[at];
      }
    } else if (path.empty()) {
      return;
    } else {
      distances_[at] = -1;
      path.pop_back();
    }
  }
}

}  // namespace amble
