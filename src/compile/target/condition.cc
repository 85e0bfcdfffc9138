#include "compile/target/condition.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <utility>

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

class ConditionParser {
 public:
  ConditionParser(std::string_view condition, const Facts& facts)
      : condition_(condition), rest_(condition), facts_(facts) {}

  Expression run() {
    if (rest_.size() > longest_condition) reject(text("passes {} characters", longest_condition));
    Expression result = any();
    skip_spaces();
    if (!rest_.empty()) reject(text("has '{}' left over", rest_));
    return result;
  }

 private:
  using Signs = std::initializer_list<std::string_view>;
  using Rule = Expression (ConditionParser::*)();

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

  // Empty if none of them comes next.
  std::string take_one_of(Signs signs) {
    for (const std::string_view sign : signs) {
      if (take(sign)) return std::string(sign);
    }
    return {};
  }

  // Operands with any of the signs between them, grouped from the left.
  Expression chain(Signs signs, Rule next) {
    Expression left = (this->*next)();
    for (std::string sign = take_one_of(signs); !sign.empty(); sign = take_one_of(signs)) {
      left = {sign, {std::move(left), (this->*next)()}};
    }
    return left;
  }

  Expression any() { return chain({"||"}, &ConditionParser::all); }
  Expression all() { return chain({"&&"}, &ConditionParser::comparison); }
  Expression sum() { return chain({"+", "-"}, &ConditionParser::product); }
  Expression product() { return chain({"*", "/", "%"}, &ConditionParser::operand); }

  Expression comparison() {
    Expression left = sum();
    const std::string sign = take("in ") ? "in" : take_one_of({"==", "!=", "<=", ">=", "<", ">"});
    if (sign.empty()) return left;
    return {sign, {std::move(left), sum()}};
  }

  Expression operand() {
    if (take("(")) return closed(any());
    if (take("ceil(")) return {"ceil", {closed(sum())}};
    if (take("[")) return list();
    if (take("'")) {
      const std::string word(rest_.substr(0, rest_.find('\'')));
      rest_.remove_prefix(word.size());
      expect("'");
      return {"value", {}, word};
    }
    if (!rest_.empty() && std::isalpha(static_cast<unsigned char>(rest_[0])) != 0) return fact();
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) reject(text("needs a value before '{}'", rest_));
    rest_.remove_prefix(end - rest_.data());
    return {"value", {}, number};
  }

  Expression closed(Expression inner) {
    expect(")");
    return inner;
  }

  Expression list() {
    Expression items = {"list"};
    do {
      items.operands.push_back(sum());
    } while (take(","));
    expect("]");
    return items;
  }

  Expression fact() {
    const std::string name(rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_")));
    if (!facts_.contains(name)) {
      std::vector<std::string> known;
      for (const auto& [key, value] : facts_) known.push_back(key);
      reject(text("names an unknown fact at '{}'; use {}", rest_, join(known)));
    }
    rest_.remove_prefix(name.size());
    Expression whole = {"fact", {}, name};
    if (!take("[")) return whole;
    return {"index", {std::move(whole), list()}};
  }

  std::string_view condition_;
  std::string_view rest_;
  const Facts& facts_;
};

Fact items_at(const Fact& fact, const Fact& indices) {
  Fact picked;
  for (const Item& item : indices) {
    const double index = number_of(item);
    const bool exists = index >= 0 && index < static_cast<double>(fact.size());
    if (!exists) return {};
    picked.push_back(fact[static_cast<std::size_t>(index)]);
  }
  return picked;
}

Fact apply_sign(std::string_view sign, Fact a, const Fact& b) {
  if (sign == "||") return truth(is_true(a) || is_true(b));
  if (sign == "&&") return truth(is_true(a) && is_true(b));
  if (sign == "==") return paired(a, b, std::equal_to());
  if (sign == "!=") return truth(!is_true(paired(a, b, std::equal_to())) && !a.empty());
  if (sign == "<=") return numeric(a, b, std::less_equal());
  if (sign == ">=") return numeric(a, b, std::greater_equal());
  if (sign == "<") return numeric(a, b, std::less());
  if (sign == ">") return numeric(a, b, std::greater());
  if (sign == "+") return numeric(a, b, std::plus());
  if (sign == "-") return numeric(a, b, std::minus());
  if (sign == "*") return numeric(a, b, std::multiplies());
  if (sign == "/") return numeric(a, b, std::divides());
  if (sign == "%") return numeric(a, b, [](double x, double y) { return std::fmod(x, y); });
  if (sign == "index") return items_at(a, b);
  ensure(sign == "in");
  for (Item& item : a) item = static_cast<double>(std::ranges::count(b, item));
  return a;
}

Fact value_of(const Expression& expression, const Facts& facts) {
  const auto& [kind, operands, item] = expression;
  if (kind == "value") return {item};
  if (kind == "fact") return facts.at(std::get<std::string>(item));
  if (kind == "ceil") {
    return numeric(value_of(operands[0], facts), {0.0},
                   [](double a, double) { return std::ceil(a); });
  }
  if (kind != "list") {
    return apply_sign(kind, value_of(operands[0], facts), value_of(operands[1], facts));
  }
  Fact items;
  for (const Expression& operand : operands) {
    const Fact next = value_of(operand, facts);
    items.insert(items.end(), next.begin(), next.end());
  }
  return items;
}

}  // namespace

Expression parse_condition(std::string_view condition, const Facts& facts) {
  return ConditionParser(condition, facts).run();
}

bool holds(const Expression& condition, const Facts& facts) {
  return is_true(value_of(condition, facts));
}

bool holds(std::string_view condition, const Facts& facts) {
  return holds(parse_condition(condition, facts), facts);
}

}  // namespace amble::compiler
