#pragma once

#include <vector>

namespace amble::compiler {

/// Numbers from 0, in sets that can be joined.
class DisjointSets {
 public:
  /// A new number, in a set of its own.
  int add() { return parents_.emplace_back(size()); }
  int size() const { return static_cast<int>(parents_.size()); }

  /// The member that stands for the whole set.
  int root(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  /// The root of `a` becomes the root of both.
  void join(int a, int b) {
    const int kept = root(a);
    parents_[root(b)] = kept;
  }

 private:
  std::vector<int> parents_;
};

}  // namespace amble::compiler
