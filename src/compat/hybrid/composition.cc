#include "compat/hybrid/composition.h"

#include <algorithm>
#include <utility>

namespace amble::hybrid {

void Composition::append(Member member) {
  whole.nodes.insert(whole.nodes.end(), member.graph.nodes.begin(), member.graph.nodes.end());
  whole.constants.insert(member.graph.constants.begin(), member.graph.constants.end());
  whole.types.insert(member.graph.types.begin(), member.graph.types.end());
  members.push_back(std::move(member));
}

bool Composition::takes_any_batch() const {
  return std::ranges::all_of(members,
                             [](const Member& member) { return member.any_batch.has_value(); });
}

}  // namespace amble::hybrid
