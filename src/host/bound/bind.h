#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/program/row_program.h"

namespace amble::host {

/// Where one input of a program lies, for one sample of a batch.
struct BoundInput {
  TensorSpec spec;  ///< Checked. Its layout ends where the last sample's bytes may end.
  int tensor = 0;   ///< Its place in Frame::tensors.
  /// The device's output that holds each pixel's highest code, if it has one; see GateHint.
  std::shared_ptr<const BoundInput> maxima;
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
  int values = -1;                     ///< For 8-bit types: the byte table of its results.
  bool plain = true;                   ///< The result is (code - zero_point) * scale.
  std::optional<ByteAddress> maximum;  ///< Where a GateHint says the highest code of its pixel is.
};

/// A segment that has been fitted to the layouts and scales of a device's buffers. Unlike in a
/// plain Segment, a load's argument is an index into `loads`, and the patterns count bytes, not
/// elements.
struct BoundSegment : Segment {
  std::vector<BoundLoad> loads;
  std::vector<ByteTable> byte_tables;
  std::vector<std::int32_t> highest;  ///< The highest entry of each pattern.
  std::map<int, TensorSpec> specs;    ///< By tensor.

  /// How many bytes may be read from the address on, whatever the row.
  std::int64_t room(ByteAddress address) const {
    return specs.at(address.tensor).layout.bytes - highest[address.pattern] - address.offset;
  }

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
