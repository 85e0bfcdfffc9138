#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "host/program/index_space.h"

namespace amble::host {

/// Turns logical coordinates into byte addresses for all rows at once. Columns whose addresses
/// differ by a constant, as the channels of a tensor usually do, share one pattern, which is
/// computed only for the first of them.
class AddressMap {
 public:
  AddressMap(IndexSpace& indices, std::size_t rows) : indices_(indices), rows_(rows) {}

  /// For each row, the address of byte number `byte` of the element at `coordinates`. The layout
  /// must outlive this object.
  Index locate(const Layout& layout, std::vector<Index> coordinates, int byte);

 private:
  // The regions that the rows may lie in, each with the part of the address that is the same for
  // all of its rows.
  using Candidates = std::vector<std::pair<const Region*, std::int64_t>>;

  Index walk(const Candidates& candidates, const std::vector<Index>& coordinates);

  IndexSpace& indices_;
  std::size_t rows_;
  std::map<std::pair<Candidates, std::vector<Index>>, Index> known_;
};

}  // namespace amble::host
