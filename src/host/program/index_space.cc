#include "host/program/index_space.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace amble::host {

Pattern counting(std::int64_t size) {
  Pattern numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

IndexSpace::IndexSpace() : patterns_(1) {}

Index IndexSpace::intern(Pattern values, int domain) {
  const auto [lowest, highest] = std::ranges::minmax(values);
  if (lowest == highest) return {0, lowest};
  for (std::int32_t& value : values) value -= lowest;
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                               values.size() * sizeof values[0]);
  const std::size_t hash = std::hash<std::string_view>()(bytes);
  for (auto [match, end] = by_hash_.equal_range(hash); match != end; ++match) {
    const Entry& entry = patterns_[match->second];
    if (entry.domain == domain && entry.values == values) return {match->second, lowest};
  }
  const auto id = static_cast<std::int32_t>(patterns_.size());
  patterns_.push_back({std::move(values), domain, highest - lowest});
  by_hash_.emplace(hash, id);
  return {id, lowest};
}

Index IndexSpace::sum(Index a, Index b) {
  const std::int64_t offset = a.offset + b.offset;
  if (a.uniform() || b.uniform()) return {a.pattern + b.pattern, offset};
  if (domain(a) != domain(b)) {
    fail(ErrorCode::unsupported, "a place in its result is used as more than a choice of row");
  }
  const auto [entry, is_new] = sums_.try_emplace({a.pattern, b.pattern});
  if (is_new) {
    Pattern values = pattern(a.pattern);
    std::ranges::transform(values, pattern(b.pattern), values.begin(), std::plus());
    entry->second = intern(std::move(values), domain(a));
  }
  return entry->second + offset;
}

Index IndexSpace::scaled(Index index, std::int64_t factor) {
  if (index.uniform() || factor == 1) return {index.pattern, index.offset * factor};
  const auto [entry, is_new] = products_.try_emplace({index.pattern, factor});
  if (is_new) {
    Pattern values = pattern(index.pattern);
    for (std::int32_t& value : values) value = static_cast<std::int32_t>(value * factor);
    entry->second = intern(std::move(values), domain(index));
  }
  return entry->second + index.offset * factor;
}

IndexSpace::Division IndexSpace::divided_by_row(std::int32_t id, std::int64_t shift,
                                                std::int64_t divisor) {
  const auto [entry, is_new] = divisions_.try_emplace({id, shift, divisor});
  if (!is_new) return entry->second;
  Pattern quotients = pattern(id);
  Pattern remainders(quotients.size());
  for (std::size_t row = 0; row < quotients.size(); ++row) {
    const auto value = static_cast<std::uint32_t>(quotients[row] + shift);
    quotients[row] = static_cast<std::int32_t>(value / static_cast<std::uint32_t>(divisor));
    remainders[row] = static_cast<std::int32_t>(value % static_cast<std::uint32_t>(divisor));
  }
  const int rows = patterns_[id].domain;
  entry->second = {intern(std::move(quotients), rows), intern(std::move(remainders), rows)};
  return entry->second;
}

IndexSpace::Division IndexSpace::divided(Index index, std::int64_t divisor) {
  if (divisor == 1) return {index, {}};
  const std::int64_t whole = index.offset / divisor;
  const std::int64_t shift = index.offset % divisor;
  if (highest({index.pattern, shift}) < divisor) return {{0, whole}, {index.pattern, shift}};
  const Division plain = divided_by_row(index.pattern, 0, divisor);
  const bool carries = highest(plain.remainder) + shift >= divisor;
  if (!carries) return {plain.quotient + whole, plain.remainder + shift};
  const Division shifted = divided_by_row(index.pattern, shift, divisor);
  return {shifted.quotient + whole, shifted.remainder};
}

Index IndexSpace::mapped(Index index, const std::function<std::int64_t(std::int64_t)>& function) {
  if (index.uniform()) return {0, function(index.offset)};
  Pattern values = pattern(index.pattern);
  for (std::int32_t& value : values) {
    value = static_cast<std::int32_t>(function(value + index.offset));
  }
  return intern(std::move(values), domain(index));
}

std::vector<Index> IndexSpace::coordinates(Index flat, const Shape& shape) {
  std::vector<Index> result(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const Division division = divided(flat, shape[axis]);
    result[axis] = division.remainder;
    flat = division.quotient;
  }
  return result;
}

Index IndexSpace::flat(const std::vector<Index>& coordinates, const Shape& shape) {
  Index result;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    result = sum(result, scaled(coordinates[axis], stride));
    stride *= shape[axis];
  }
  return result;
}

}  // namespace amble::host
