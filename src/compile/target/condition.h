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

/// Evaluates a condition of a target profile, such as "kernel <= 7 && mode in ['a', 'b']", as
/// docs/targets.md describes them. Throws if it is malformed or names a fact that is not listed,
/// whatever the facts' values are.
bool holds(std::string_view condition, const Facts& facts);

/// The facts that a condition names, as "kernel = 9,9, group = 1".
std::string facts_named(std::string_view condition, const Facts& facts);

}  // namespace amble::compiler
