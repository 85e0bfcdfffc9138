#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "host/bound/gate_hint.h"
#include "host/program/bounds.h"
#include "host/program/row_program.h"

namespace amble::host {

inline constexpr int cache_line = 64;
/// For __builtin_prefetch. A core can wait for more lines on their way to this cache than to the
/// first.
inline constexpr int second_level = 2;
/// How far ahead a scan that reads single bytes asks for them.
inline constexpr int prefetch_distance = 32 * cache_line;

struct BoundHint;

/// Where one input of a program lies, for one sample of a batch.
struct BoundInput {
  TensorSpec spec;  ///< Checked. Its layout ends where the last sample's bytes may end.
  int tensor = 0;   ///< Its place in Frame::tensors.
  std::shared_ptr<const BoundHint> hint;  ///< Null unless another output bounds this one.
};

struct BoundHint {
  GateHint hint;
  BoundInput output;  ///< Where its `maxima` lie.
};

/// One byte of every row: it lies patterns[pattern][row] + offset bytes into a tensor.
struct ByteAddress {
  int tensor = 0;
  int pattern = 0;
  std::int32_t offset = 0;

  auto operator<=>(const ByteAddress&) const = default;
};

/// A number for each value of a byte.
using ByteTable = std::array<float, 256>;

/// How to read one element of every row. An 8-bit element has only 256 values, so whatever is
/// computed from it alone is folded into the load as a table: sigmoid((code - 3) * 0.1) is one
/// look-up.
struct BoundLoad {
  ElementType type = ElementType::int8;
  std::vector<ByteAddress> bytes;  ///< From the least significant.
  float zero_point = 0;
  float scale = 1;
  int values = -1;    ///< For 8-bit types: the byte table of its results.
  bool plain = true;  ///< The result is (code - zero_point) * scale.
  int bound = -1;     ///< The load of what a GateHint gives for its pixel, if there is one.

  /// The real values of the elements whose most significant byte is `top`, before any table.
  Bounds values_with_top_byte(int top) const;
};

/// A value that is the mean of a distribution, as a side of a box often is. Each bin's share is one
/// byte, through a table.
struct TableMean {
  ByteAddress first;
  int table = 0;                      ///< An index into the byte tables.
  std::vector<std::int32_t> offsets;  ///< Of each bin's byte from the first.
  std::vector<float> positions;
};

/// A segment that has been fitted to the layouts and scales of a device's buffers. Unlike in a
/// plain Segment, a load's argument is an index into `loads`, and the patterns count bytes, not
/// elements.
struct BoundSegment : Segment {
  std::vector<BoundLoad> loads;
  std::vector<ByteTable> byte_tables;
  std::vector<std::int32_t> highest;  ///< The highest entry of each pattern.
  std::map<int, TensorSpec> specs;    ///< By tensor.
  std::map<int, GateHint> hints;      ///< By the tensor that they bound.
  std::map<Value, TableMean> means;   ///< The values that one step can compute from their bytes.

  /// How many bytes may be read from the address on, whatever the row.
  std::int64_t room(ByteAddress address) const {
    return specs.at(address.tensor).layout.bytes - highest[address.pattern] - address.offset;
  }

  /// The columns of these roles, one role after another.
  std::vector<Value> columns_of(std::initializer_list<Role> roles) const;

  /// The load that computes `value`, or null if it is another kind of instruction.
  const BoundLoad* load_at(Value value) const {
    return code[value].op == kernels::Op::load ? &loads[code[value].arguments[0]] : nullptr;
  }
};

/// XOR with this turns the byte of an 8-bit code into its rank: 0 for the lowest code, and 255 for
/// the highest. For int8, the byte 0x80 is -128 and so has rank 0.
inline std::uint8_t rank_flip(ElementType type) {
  return type == ElementType::int8 ? 0x80 : 0;
}

/// `inputs` has an entry for each input of the program, with as many elements.
AMBLE_INTERNAL std::shared_ptr<const BoundSegment> bind_segment(const Segment& segment,
                                                                std::span<const BoundInput> inputs);

}  // namespace amble::host
