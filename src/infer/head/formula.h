#pragma once

#include <string_view>
#include <vector>

namespace amble::infer {

/// What the names in a formula stand for, along one axis of the picture.
struct FormulaValues {
  double p = 0;       ///< The raw value in the model's output.
  double cell = 0;    ///< The index of the cell.
  double stride = 0;  ///< In pixels.
  double anchor = 0;  ///< The anchor's width or height, in pixels.
  double grid = 0;    ///< The number of cells.
  double input = 0;   ///< The input's width or height, in pixels.
};

/// Arithmetic that turns a raw value into a quantity, such as "(p + cell) * stride". The trial
/// evaluates the same formula that the tail is then built from.
struct Formula {
  enum class Kind {
    number,
    p,
    cell,
    stride,
    anchor,
    grid,
    input,
    add,
    subtract,
    multiply,
    divide,
    exp,
    sigmoid,
    softmax,
    sqrt,
    square,
    tanh,
  };

  Kind kind = Kind::p;
  double number = 0;
  std::vector<Formula> operands;

  /// Whether this name or function occurs anywhere in the formula.
  bool uses(Kind wanted) const;

  /// The formula must not use softmax, which needs a whole row.
  double evaluate(const FormulaValues& values) const;
};

/// Throws a bad_task Error that calls the formula `key`.
Formula parse_formula(std::string_view spelling, std::string_view key);

}  // namespace amble::infer
