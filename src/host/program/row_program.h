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
#include "host/label_map.h"
#include "host/program/index_space.h"
#include "kernels/instruction_set.h"

// A tail, compiled for a task. It is in logical coordinates: it knows no layout and no scale.
namespace amble {

/// The place of an instruction in its list.
using Value = std::int32_t;

/// The arguments of an operation are earlier Values. Those of a leaf are:
///   constant: the float's bits
///   table:    an index into the tables
///   load:     the input, a pattern, an offset; the element is pattern[row] + offset, row-major
///   reduced:  an index into the reductions
struct Instruction {
  Op op = Op::constant;
  std::array<std::int32_t, 3> arguments = {};

  std::span<const Value> operands() const { return std::span(arguments).first(operand_count(op)); }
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

/// Rows that share their instructions. Patterns and tables have an entry for each of them.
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

/// One number for the frame: the only column of `terms`, folded over the rows.
struct Reduction {
  Op op = Op::add;
  Sheet terms;
};

/// A whole tensor. The columns run along `column_axis`, and the rows over the other axes.
struct TensorSheet {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;
  std::int32_t column_axis = -1;  ///< -1 for a single column.
  Sheet values;
};

/// What the TopK nodes of a graph keep, best score first. 0 stands for no limit.
struct Selection {
  std::int32_t rows = 0;
  std::int32_t pairs = 0;  ///< If set, each (row, score column) is a result of its own.
};

struct Port {
  std::string name;
  Shape shape;
  /// An input of an integer type takes a device's codes of that type as they are, to dequantize
  /// them itself.
  ElementType type = ElementType::float32;
};

struct RowProgram {
  TaskKind task = TaskKind::raw;
  std::vector<Port> inputs;
  std::vector<Reduction> reductions;  ///< Each reads only the ones before it.

  /// detect: a row for each anchor. Empty for the other tasks.
  Sheet detections;
  Selection selection;

  /// detect: the mask prototypes, if any, as one segment. classify: the scores. segment: the
  /// scores or labels before they are resized. raw: every output.
  std::vector<TensorSheet> tensors;

  /// segment: the graph's final Resize, and whether the one column already holds labels.
  std::vector<Tap> column_taps;
  std::vector<Tap> row_taps;
  bool holds_labels = false;
};

/// A flag for each instruction that `roots` need.
AMBLE_INTERNAL std::vector<bool> needed_by(std::span<const Instruction> code,
                                           std::span<const Value> roots);

AMBLE_INTERNAL std::string serialize(const RowProgram& program);

/// Reads a stored program and verifies it, so that running it cannot leave its buffers.
AMBLE_INTERNAL RowProgram deserialize(std::string_view bytes);

/// Throws unless every reference in the program is in range and its shape fits its task.
AMBLE_INTERNAL void verify(const RowProgram& program);

}  // namespace amble
