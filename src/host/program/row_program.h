#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "amble/geometry.h"
#include "amble/task.h"
#include "host/binding/named_shape.h"
#include "host/decode/label_map.h"
#include "host/program/index_space.h"
#include "kernels/instruction_set.h"

// A row program is a tail that has been compiled for one task. It sees the task's values as a
// table, or "sheet": a detector's has a row for each anchor, and columns for the box and the
// scores. The program says how to compute the columns of any one row, so the decoder can skip the
// others.
//
// It counts the elements of its inputs in row-major order, and works on real numbers. The layouts
// and scales of a device's buffers come in later, when host/bound binds it to them.
namespace amble::host {

/// The result of an instruction, named by the place of that instruction in its list.
using Value = std::int32_t;

/// The arguments of an operation are earlier Values. Those of a leaf are:
///   constant: the float's bits
///   table:    an index into the tables
///   load:     the input, a pattern, an offset; the element is pattern[row] + offset, row-major
///   reduced:  an index into the reductions
struct Instruction {
  kernels::Op op = kernels::Op::constant;
  std::array<std::int32_t, 3> arguments = {};

  std::span<const Value> operands() const {
    return std::span(arguments).first(kernels::operand_count(op));
  }
  auto operator<=>(const Instruction&) const = default;
};

/// What a column is for. Tasks other than detect use `scores` alone.
enum class Role { scores, objectness, classes, boxes, angle, keypoints, coefficients, count };

template <typename T>
struct ByRole {
  std::array<T, static_cast<std::size_t>(Role::count)> items = {};

  T& operator[](Role role) { return items[static_cast<std::size_t>(role)]; }
  const T& operator[](Role role) const { return items[static_cast<std::size_t>(role)]; }
};

/// The rows of a sheet that are computed by the same instructions. A detector with three grids
/// usually has three segments, since each grid reads tensors of its own. Every pattern and table
/// has an entry for each row of the segment.
struct Segment {
  std::vector<std::int32_t> rows;  ///< Their numbers in the sheet, rising.
  std::vector<Pattern> patterns;
  std::vector<std::vector<float>> tables;
  std::vector<Instruction> code;
  ByRole<std::vector<Value>> columns;
};

/// Rows by columns of computed values. Every row is in one segment.
struct Sheet {
  std::int32_t rows = 0;
  std::vector<Segment> segments;

  int width(Role role) const { return static_cast<int>(segments[0].columns[role].size()); }
};

/// A number that all rows share, such as the sum in a softmax over a thousand classes. It is
/// computed once a frame, by combining the values of the only column of `terms` with `op`.
struct Reduction {
  kernels::Op op = kernels::Op::add;
  Sheet terms;
};

/// A whole tensor as a sheet. The columns run along `column_axis`, and the rows over the other
/// axes: 32x160x160 with `column_axis` 0 has 25,600 rows of 32 columns.
struct TensorSheet {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;
  std::int32_t column_axis = -1;  ///< -1 for a single column.
  Sheet values;
};

/// How many results the TopK nodes of a graph keep, best score first. 0 stands for no limit.
struct Selection {
  std::int32_t rows = 0;   ///< Rows, ranked by their best class.
  std::int32_t pairs = 0;  ///< Pairs of a row and a class. One row may then give several results.
};

struct RowProgram {
  TaskKind task = TaskKind::raw;
  std::vector<NamedShape> inputs;
  std::vector<Reduction> reductions;  ///< Each reads only the ones before it.

  /// detect: a row for each anchor. Empty for the other tasks.
  Sheet detections;
  Selection selection;

  /// detect: the mask prototypes, if any, as one segment. classify: the scores. segment: the
  /// scores or labels before they are resized. raw: every output.
  std::vector<TensorSheet> tensors;

  /// segment: the graph's final Resize, as a tap for each column and each row of its result.
  std::vector<Tap> column_taps;
  std::vector<Tap> row_taps;
  /// segment: the tensor has one plane, of class numbers.
  bool holds_labels = false;
  /// segment: the graph ends in a Sigmoid, which the program leaves out. Comparing the resized
  /// values with the logit of `conf` gives the same pixels.
  bool holds_logits = false;
};

/// A flag for each instruction that `roots` need.
AMBLE_INTERNAL std::vector<bool> needed_by(std::span<const Instruction> code,
                                           std::span<const Value> roots);

AMBLE_INTERNAL std::string serialize(const RowProgram& program);

/// Reads a stored program and verifies it, so that running it cannot leave its buffers.
AMBLE_INTERNAL RowProgram deserialize(std::string_view bytes);

/// Throws unless every reference in the program is in range and its shape fits its task.
AMBLE_INTERNAL void verify(const RowProgram& program);

}  // namespace amble::host
