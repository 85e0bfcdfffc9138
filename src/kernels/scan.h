#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// Searches of raw bytes, with no conversion.
namespace amble {

inline constexpr int scan_width = 32;

/// A test of scan_width bytes: byte i hits if (byte - first[i]) mod 256 < count[i].
struct alignas(scan_width) ScanChunk {
  std::array<std::uint8_t, scan_width> first = {};
  std::array<std::uint8_t, scan_width> count = {};
  std::int32_t offset = 0;
};

struct ScanHit {
  std::int32_t place = 0;   ///< An index into the places that were scanned.
  std::uint32_t lanes = 0;  ///< Bit i is set if byte i of any chunk hit.
};

/// The byte at which the range of every lane ends, as it does for a score that rises with its code.
enum class RangeEnd { anywhere, highest_signed, highest_unsigned };
RangeEnd range_end(std::span<const ScanChunk> chunks);

/// The distance from each place to the next, or 0 if it is not always the same.
std::int32_t even_stride(std::span<const std::int32_t> places);

struct Scan {
  std::span<const std::int32_t> places;
  std::span<const ScanChunk> chunks;
  /// Where these are given they must be true, and then the same hits are found sooner.
  std::int32_t stride = 0;
  RangeEnd end = RangeEnd::anywhere;
};

/// Applies every chunk at bytes + place + chunk.offset, for each place. Writes an entry to `hits`
/// for each place where a byte hit, in order, and returns their number.
std::size_t scan_bytes(const std::byte* bytes, const Scan& scan, ScanHit* hits);

}  // namespace amble
