#include "compile/target/condition.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "base/strings.h"

namespace amble::compiler {
namespace {

using Item = Fact::value_type;

// Bounds the depth of the recursion too.
constexpr std::size_t longest_condition = 400;

double number_of(const Item& item) {
  const double* number = std::get_if<double>(&item);
  return number != nullptr ? *number : NAN;
}

Fact truth(bool value) {
  return {value ? 1.0 : 0.0};
}

bool is_true(const Fact& fact) {
  const auto set = [](const Item& item) { return std::abs(number_of(item)) > 0; };
  return !fact.empty() && std::ranges::all_of(fact, set);
}

// Pairs the items, repeating a single one. Lists that cannot be paired give nothing.
template <typename Operation>
Fact paired(const Fact& a, const Fact& b, Operation operation) {
  if (a.empty() || b.empty() || (a.size() != b.size() && a.size() > 1 && b.size() > 1)) return {};
  Fact result;
  for (std::size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    result.emplace_back(static_cast<double>(operation(a[i % a.size()], b[i % b.size()])));
  }
  return result;
}

template <typename Operation>
Fact numeric(const Fact& a, const Fact& b, Operation operation) {
  return paired(
      a, b, [&](const Item& x, const Item& y) { return operation(number_of(x), number_of(y)); });
}

// Evaluates while it parses, and never skips an operand, so that every call checks the whole text.
class Evaluator {
 public:
  Evaluator(std::string_view condition, const Facts& facts)
      : condition_(condition), rest_(condition), facts_(facts) {}

  bool run() {
    if (rest_.size() > longest_condition) reject(text("passes {} characters", longest_condition));
    const bool result = is_true(any());
    skip_spaces();
    if (!rest_.empty()) reject(text("has '{}' left over", rest_));
    return result;
  }

  const std::vector<std::string>& named() const { return named_; }

 private:
  [[noreturn]] void reject(std::string_view problem) const {
    fail(ErrorCode::bad_model, "the condition \"{}\" {}", condition_.substr(0, 100), problem);
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) reject(text("lacks a '{}'", token));
  }

  Fact any() {
    Fact value = all();
    while (take("||")) value = truth(is_true(all()) || is_true(value));
    return value;
  }

  Fact all() {
    Fact value = comparison();
    while (take("&&")) value = truth(is_true(comparison()) && is_true(value));
    return value;
  }

  Fact comparison() {
    Fact left = sum();
    if (take("==")) return paired(left, sum(), std::equal_to());
    if (take("!=")) return truth(!is_true(paired(left, sum(), std::equal_to())) && !left.empty());
    if (take("<=")) return numeric(left, sum(), std::less_equal());
    if (take(">=")) return numeric(left, sum(), std::greater_equal());
    if (take("<")) return numeric(left, sum(), std::less());
    if (take(">")) return numeric(left, sum(), std::greater());
    if (!take("in ")) return left;
    const Fact choices = sum();
    for (Item& item : left) item = static_cast<double>(std::ranges::count(choices, item));
    return left;
  }

  Fact sum() {
    Fact value = product();
    while (true) {
      if (take("+")) {
        value = numeric(value, product(), std::plus());
      } else if (take("-")) {
        value = numeric(value, product(), std::minus());
      } else {
        return value;
      }
    }
  }

  Fact product() {
    Fact value = operand();
    while (true) {
      if (take("*")) {
        value = numeric(value, operand(), std::multiplies());
      } else if (take("/")) {
        value = numeric(value, operand(), std::divides());
      } else if (take("%")) {
        value = numeric(value, operand(), [](double a, double b) { return std::fmod(a, b); });
      } else {
        return value;
      }
    }
  }

  Fact operand() {
    if (take("(")) return closed(any());
    if (take("ceil(")) {
      return numeric(closed(sum()), {0.0}, [](double a, double) { return std::ceil(a); });
    }
    if (take("[")) return list();
    if (take("'")) {
      const std::string word(rest_.substr(0, rest_.find('\'')));
      rest_.remove_prefix(word.size());
      expect("'");
      return {word};
    }
    if (!rest_.empty() && std::isalpha(static_cast<unsigned char>(rest_[0])) != 0) return fact();
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) reject(text("needs a value before '{}'", rest_));
    rest_.remove_prefix(end - rest_.data());
    return {number};
  }

  Fact closed(Fact value) {
    expect(")");
    return value;
  }

  Fact list() {
    Fact items;
    do {
      const Fact next = sum();
      items.insert(items.end(), next.begin(), next.end());
    } while (take(","));
    expect("]");
    return items;
  }

  Fact fact() {
    const std::string name(rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_")));
    const auto found = facts_.find(name);
    if (found == facts_.end()) {
      std::vector<std::string> known;
      for (const auto& [key, value] : facts_) known.push_back(key);
      reject(text("names an unknown fact at '{}'; use {}", rest_, join(known)));
    }
    rest_.remove_prefix(name.size());
    if (std::ranges::count(named_, name) == 0) named_.push_back(name);
    if (!take("[")) return found->second;
    Fact picked;
    for (const Item& item : list()) {
      const double index = number_of(item);
      const bool exists = index >= 0 && index < static_cast<double>(found->second.size());
      if (!exists) return {};
      picked.push_back(found->second[static_cast<std::size_t>(index)]);
    }
    return picked;
  }

  std::string_view condition_;
  std::string_view rest_;
  const Facts& facts_;
  std::vector<std::string> named_;
};

}  // namespace

bool holds(std::string_view condition, const Facts& facts) {
  return Evaluator(condition, facts).run();
}

std::string facts_named(std::string_view condition, const Facts& facts) {
  Evaluator evaluator(condition, facts);
  evaluator.run();
  std::vector<std::string> parts;
  for (const std::string& name : evaluator.named()) {
    std::vector<std::string> items;
    for (const Item& item : facts.find(name)->second) {
      const std::string* word = std::get_if<std::string>(&item);
      items.push_back(word != nullptr ? *word : text("{:g}", number_of(item)));
    }
    parts.push_back(text("{} = {}", name, items.empty() ? "none" : join(items, ",")));
  }
  return join(parts);
}

}  // namespace amble::compiler
