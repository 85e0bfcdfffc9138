#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "host/program/row_program.h"

namespace amble::infer {

/// What a traced column says about its meaning.
struct ColumnFacts {
  static constexpr int many_loads = 3;

  bool probability = false;  ///< It stays between 0 and 1, whatever the data.
  bool softmax = false;      ///< It is a share of a softmax.
  bool sigmoid = false;      ///< Its last operation is a sigmoid.
  bool whole = false;        ///< It is a whole number, whatever the data, as an ArgMax is.
  bool on_grid = false;      ///< It uses a constant that differs by row.
  float reach = 0;           ///< Its largest magnitude, whatever the data. May be infinite.
  std::set<int> inputs;
  int loads = 0;  ///< The elements that it reads, counted up to `many_loads`.
  /// Its value in each row when every input is the same small number. Only the box columns have
  /// it, and the first two others that are on the grid.
  std::vector<float> resting;
};

/// The facts for the box, score and keypoint columns of one segment, in that order. `tensors` may
/// describe inputs of the program by name, which bounds their values.
std::vector<ColumnFacts> column_facts(const host::RowProgram& program, const host::Segment& segment,
                                      const std::vector<TensorSpec>& tensors);

}  // namespace amble::infer
