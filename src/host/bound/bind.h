#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/program/row_program.h"

namespace amble {

/// One sample of a tensor that a program reads.
struct Source {
  TensorSpec spec;  ///< Checked. Its layout ends where the last sample's bytes may end.
  int tensor = 0;   ///< Its place in Frame::tensors.
  /// Where the device has put each pixel's highest code, if it has.
  std::shared_ptr<const Source> maxima;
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

/// An element of a buffer, or any function of one 8-bit element.
struct BoundLoad {
  ElementType type = ElementType::int8;
  std::vector<ByteAddress> bytes;  ///< From the least significant.
  float zero_point = 0;
  float scale = 1;
  int values = -1;                     ///< For 8-bit types: the byte table of its results.
  bool plain = true;                   ///< The result is (code - zero_point) * scale.
  std::optional<ByteAddress> maximum;  ///< A byte that is never below this one.
};

/// A segment on real layouts and scales. Here a load's argument is an index into `loads`, and
/// the patterns count bytes.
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
    return code[value].op == Op::load ? &loads[code[value].arguments[0]] : nullptr;
  }
};

/// XOR with this turns the code of an 8-bit type into its rank among the 256.
inline std::uint8_t rank_flip(ElementType type) {
  return type == ElementType::int8 ? 0x80 : 0;
}

/// `sources` has an entry for each input of the program, with as many elements.
AMBLE_INTERNAL std::shared_ptr<const BoundSegment> bind_segment(const Segment& segment,
                                                                std::span<const Source> sources);

}  // namespace amble
