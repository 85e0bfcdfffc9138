#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "amble/tensor.h"

namespace amble::host {

/// An integer for each row.
using Pattern = std::vector<std::int32_t>;

/// 0, 1, 2 and so on.
AMBLE_INTERNAL Pattern counting(std::int64_t size);

/// An integer for every row at once: pattern[row] + offset. For example, channel 5 of a 1x80x20x20
/// tensor, with a row for each pixel, is the pattern 0, 1, ..., 399 with the offset 2000.
///
/// A pattern's lowest entry is 0, so `offset` is the lowest value. Pattern 0 is zero for all rows.
struct Index {
  std::int32_t pattern = 0;
  std::int64_t offset = 0;

  bool uniform() const { return pattern == 0; }
  Index operator+(std::int64_t amount) const { return {pattern, offset + amount}; }
  auto operator<=>(const Index&) const = default;
};

/// Holds the patterns, and does arithmetic on Indexes. The columns of a tensor share a pattern and
/// differ only in their offsets. So an operation loops over the rows for the first column, and
/// remembers the resulting pattern for the others.
///
/// Each pattern has a domain, which says what its entries are counted over: 0 for the rows of the
/// sheet, and another number for the places in a TopK's result. Patterns of two domains cannot be
/// combined, and trying to throws an `unsupported` Error.
class AMBLE_INTERNAL IndexSpace {
 public:
  IndexSpace();

  /// The Index with these values. Equal patterns are stored once.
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

  /// Applies any function. The result is not remembered, so each call loops over the rows.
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

}  // namespace amble::host
