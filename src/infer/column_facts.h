#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "host/program/row_program.h"

namespace amble {

/// What a traced column says about its meaning.
struct ColumnFacts {
  static constexpr int many_loads = 3;

  bool probability = false;  ///< It stays between 0 and 1, whatever the data.
  bool softmax = false;      ///< It is a share of a softmax.
  bool on_grid = false;      ///< It uses a constant that differs by row.
  std::set<int> inputs;
  int loads = 0;               ///< The elements that it reads, counted up to `many_loads`.
  std::vector<float> resting;  ///< Its value in each row when every input is the same small number.
};

/// The facts for the box columns, then the score columns, of one segment. `tensors` may describe
/// inputs of the program by name, which bounds their values.
std::vector<ColumnFacts> column_facts(const RowProgram& program, const Segment& segment,
                                      const std::vector<TensorSpec>& tensors);

}  // namespace amble
