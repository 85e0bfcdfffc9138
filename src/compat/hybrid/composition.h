#pragma once

#include <string>
#include <vector>

#include "amble/hybrid.h"
#include "compat/hybrid/member.h"
#include "graph/graph.h"

namespace amble::hybrid {

/// The state of a HybridModel: its members, in the order in which they run.
struct Composition {
  std::string name;
  std::vector<Member> members;
  /// Has the model's inputs, its open outputs, and the name and type of every member's values.
  /// It is never run or written.
  graph::Graph whole;

  /// Adds a member whose values already have their names in the whole.
  void append(Member member);

  /// Whether every member runs on any batch, so that the exported model does.
  bool takes_any_batch() const;
};

}  // namespace amble::hybrid

namespace amble {

struct HybridModel::Impl : hybrid::Composition {};

}  // namespace amble
