#pragma once

#include <map>
#include <optional>
#include <vector>

#include "host/program/row_program.h"

namespace amble::host {

/// Writes the instructions of one segment. Equal instructions are shared, and whatever depends
/// only on constants and tables is computed on the spot.
class AMBLE_INTERNAL Builder {
 public:
  Value constant(float number);

  /// A number for each row of a domain; see IndexSpace.
  Value table(std::vector<float> numbers, int domain = 0);
  Value table(Index index);

  Value load(int input, Index element);
  Value reduced(int reduction);

  /// Throws an `unsupported` Error if the operands belong to different domains.
  Value apply(kernels::Op op, Value a, Value b = 0, Value c = 0);

  std::optional<float> as_constant(Value value) const;

  /// The numbers of a constant or table with their fractions dropped, for use as element indices.
  /// Nothing for a value that depends on the data.
  std::optional<Index> as_index(Value value);

  /// Makes a segment of the given rows, with only those instructions that `columns` need.
  Segment finish(std::vector<std::int32_t> rows, ByRole<std::vector<Value>> columns) const;

  const std::vector<Instruction>& code() const { return code_; }
  IndexSpace& indices() { return indices_; }

 private:
  struct Table {
    int domain = 0;
    std::vector<float> numbers;
  };

  Value add(const Instruction& instruction);
  std::optional<Value> simplified(kernels::Op op, Value a, Value b, Value c);
  Value folded(const Instruction& instruction);

  IndexSpace indices_;
  std::vector<Instruction> code_;
  std::map<Instruction, Value> known_;
  std::vector<Table> tables_;
  std::multimap<std::size_t, Value> tables_by_hash_;
  std::map<Value, Index> table_indices_;
};

}  // namespace amble::host
