#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace amble::compiler {

/// A list of numbers or words. A single one is a list of one.
using Fact = std::vector<std::variant<double, std::string>>;

/// What a condition may ask about. An empty fact does not apply, and fails every comparison.
using Facts = std::map<std::string, Fact, std::less<>>;

/// A condition or a part of one.
struct Expression {
  /// A sign between two operands, such as "<=" or "in"; "ceil"; "list"; "index", whose operands are
  /// a fact and a list; or, with no operands, "fact" or "value".
  std::string kind;
  std::vector<Expression> operands;
  Fact::value_type item;  ///< The fact's name, or the value.

  bool operator==(const Expression&) const = default;
};

/// Reads a condition of a target profile, such as "kernel <= 7 && mode in ['a', 'b']", as
/// docs/reference/targets.md describes them. Throws if it is malformed or names a fact that is not
/// listed.
Expression parse_condition(std::string_view condition, const Facts& facts);

bool holds(const Expression& condition, const Facts& facts);
bool holds(std::string_view condition, const Facts& facts);

}  // namespace amble::compiler
