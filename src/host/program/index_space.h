#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "amble/tensor.h"

namespace amble {

using Pattern = std::vector<std::int32_t>;

/// 0, 1, 2 and so on.
AMBLE_INTERNAL Pattern counting(std::int64_t size);

/// An integer for every row at once: pattern[row] + offset. A pattern's lowest entry is 0, so
/// `offset` is the lowest value. Pattern 0 is zero for all rows.
struct Index {
  std::int32_t pattern = 0;
  std::int64_t offset = 0;

  bool uniform() const { return pattern == 0; }
  Index operator+(std::int64_t amount) const { return {pattern, offset + amount}; }
  auto operator<=>(const Index&) const = default;
};

/// Arithmetic on Indexes. The columns of a tensor differ only in their offsets, so each operation
/// walks the rows once for a pattern and is a cache hit for every further column.
///
/// A domain numbers a kind of row: the rows of a sheet are domain 0, and the places in a TopK's
/// result are another. Combining two domains throws an `unsupported` Error.
class AMBLE_INTERNAL IndexSpace {
 public:
  IndexSpace();

  Index intern(Pattern values, int domain = 0);

  /// Empty for pattern 0.
  const Pattern& pattern(std::int32_t id) const { return patterns_[id].values; }
  int domain(Index index) const { return patterns_[index.pattern].domain; }
  std::int64_t highest(Index index) const {
    return patterns_[index.pattern].highest + index.offset;
  }

  Index sum(Index a, Index b);
  Index scaled(Index index, std::int64_t factor);

  struct Division {
    Index quotient;
    Index remainder;
  };
  /// For an index that is never negative.
  Division divided(Index index, std::int64_t divisor);

  /// Any function, at the price of a walk over the rows.
  Index mapped(Index index, const std::function<std::int64_t(std::int64_t)>& function);

  /// The coordinates of a row-major index, and the inverse.
  std::vector<Index> coordinates(Index flat, const Shape& shape);
  Index flat(const std::vector<Index>& coordinates, const Shape& shape);

 private:
  struct Entry {
    Pattern values;
    int domain = 0;
    std::int64_t highest = 0;
  };

  Division divided_by_row(std::int32_t id, std::int64_t shift, std::int64_t divisor);

  std::vector<Entry> patterns_;
  std::unordered_multimap<std::size_t, std::int32_t> by_hash_;
  std::map<std::pair<std::int32_t, std::int32_t>, Index> sums_;
  std::map<std::pair<std::int32_t, std::int64_t>, Index> products_;
  std::map<std::tuple<std::int32_t, std::int64_t, std::int64_t>, Division> divisions_;
};

}  // namespace amble
