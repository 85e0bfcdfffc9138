#include "infer/head/formula.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace amble::infer {
namespace {

using Kind = Formula::Kind;

// This also bounds how deeply the parser and every walk over a formula recurse.
constexpr std::size_t longest_formula = 200;

struct Word {
  std::string_view spelling;
  Kind kind;
  bool is_function;
};

constexpr std::array<Word, 12> known_words = {{
    {"p", Kind::p, false},
    {"cell", Kind::cell, false},
    {"stride", Kind::stride, false},
    {"anchor", Kind::anchor, false},
    {"grid", Kind::grid, false},
    {"input", Kind::input, false},
    {"exp", Kind::exp, true},
    {"sigmoid", Kind::sigmoid, true},
    {"softmax", Kind::softmax, true},
    {"sqrt", Kind::sqrt, true},
    {"square", Kind::square, true},
    {"tanh", Kind::tanh, true},
}};

Formula number(double value) {
  return {.kind = Kind::number, .number = value};
}

Formula combined(Kind kind, Formula left, Formula right) {
  Formula result{.kind = kind};
  result.operands.push_back(std::move(left));
  result.operands.push_back(std::move(right));
  return result;
}

class Parser {
 public:
  Parser(std::string_view spelling, std::string_view key)
      : spelling_(spelling), key_(key), rest_(spelling) {}

  Formula whole() {
    Formula formula = sum();
    if (!rest_.empty()) reject("+, -, * or /");
    return formula;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(char sign) {
    skip_spaces();
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Formula sum() {
    Formula left = product();
    while (true) {
      const bool adds = take('+');
      if (!adds && !take('-')) return left;
      left = combined(adds ? Kind::add : Kind::subtract, std::move(left), product());
    }
  }

  Formula product() {
    Formula left = factor();
    while (true) {
      const bool multiplies = take('*');
      if (!multiplies && !take('/')) return left;
      left = combined(multiplies ? Kind::multiply : Kind::divide, std::move(left), factor());
    }
  }

  Formula bracketed() {
    if (!take('(')) reject("'('");
    Formula inner = sum();
    if (!take(')')) reject("')'");
    return inner;
  }

  Formula factor() {
    if (take('-')) return combined(Kind::subtract, number(0), factor());
    if (rest_.starts_with('(')) return bracketed();
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, is_letter));
    if (name.empty()) return literal();
    const auto word = std::ranges::find(known_words, name, &Word::spelling);
    if (word == known_words.end() && name != "pi") {
      reject(
          "p, cell, stride, anchor, grid, input, pi, exp, sigmoid, softmax, sqrt, square or tanh");
    }
    rest_.remove_prefix(name.size());
    if (name == "pi") return number(std::numbers::pi);
    if (!word->is_function) return {.kind = word->kind};
    return {.kind = word->kind, .operands = {bracketed()}};
  }

  Formula literal() {
    float value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) reject("a number or a name");
    rest_.remove_prefix(end - rest_.data());
    return number(value);
  }

  [[noreturn]] void reject(std::string_view expected) const {
    fail(ErrorCode::bad_task, R"(the head's "{}" is '{}', which needs {} at character {})", key_,
         printable(std::string(spelling_)), expected, spelling_.size() - rest_.size() + 1);
  }

  std::string_view spelling_;
  std::string_view key_;
  std::string_view rest_;
};

}  // namespace

bool Formula::uses(Kind wanted) const {
  return kind == wanted ||
         std::ranges::any_of(operands, [&](const Formula& part) { return part.uses(wanted); });
}

double Formula::evaluate(const FormulaValues& values) const {
  const double a = operands.empty() ? 0 : operands[0].evaluate(values);
  const double b = operands.size() < 2 ? 0 : operands[1].evaluate(values);
  switch (kind) {
    case Kind::number:
      return number;
    case Kind::p:
      return values.p;
    case Kind::cell:
      return values.cell;
    case Kind::stride:
      return values.stride;
    case Kind::anchor:
      return values.anchor;
    case Kind::grid:
      return values.grid;
    case Kind::input:
      return values.input;
    case Kind::add:
      return a + b;
    case Kind::subtract:
      return a - b;
    case Kind::multiply:
      return a * b;
    case Kind::divide:
      return a / b;
    case Kind::exp:
      return std::exp(a);
    case Kind::sigmoid:
      return 1 / (1 + std::exp(-a));
    case Kind::sqrt:
      return std::sqrt(a);
    case Kind::square:
      return a * a;
    case Kind::tanh:
      return std::tanh(a);
    case Kind::softmax:
      break;
  }
  ensure(false);
  return 0;
}

Formula parse_formula(std::string_view spelling, std::string_view key) {
  if (spelling.size() > longest_formula) {
    fail(ErrorCode::limit, R"(the head's "{}" is past the limit of {} characters; write a tail)",
         key, longest_formula);
  }
  return Parser(spelling, key).whole();
}

}  // namespace amble::infer
