#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// Searches of raw bytes, with no conversion.
namespace amble::kernels {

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

enum class ScanKind {
  bytes,
  /// The same hits are found sooner where the range of every lane ends at the highest code, as it
  /// does for a score that rises with its code.
  to_highest_signed,
  to_highest_unsigned,
  /// A chunk and its bytes are read as 32-bit words, and tested mod 2^32. Each is four lanes.
  words,
};

/// The quickest kind that tests these chunks as bytes.
ScanKind quickest_kind(std::span<const ScanChunk> chunks);

/// The distance from each place to the next, or 0 if it is not always the same.
std::int32_t even_stride(std::span<const std::int32_t> places);

struct Scan {
  std::span<const std::int32_t> places;
  std::span<const ScanChunk> chunks;
  std::int32_t stride = 0;  ///< 0, or the even_stride of the places.
  ScanKind kind = ScanKind::bytes;
};

/// Applies every chunk at bytes + place + chunk.offset, for each place. Writes an entry to `hits`
/// for each place where a byte hit, in order, and returns their number.
std::size_t scan_bytes(const std::byte* bytes, const Scan& scan, ScanHit* hits);

}  // namespace amble::kernels
