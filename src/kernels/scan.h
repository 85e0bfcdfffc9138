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

/// Applies every chunk at bytes + place + chunk.offset, for each place. Writes an entry to `hits`
/// for each place where a byte hit, in order, and returns their number.
std::size_t scan_bytes(const std::byte* bytes, std::span<const std::int32_t> places,
                       std::span<const ScanChunk> chunks, ScanHit* hits);

/// Consecutive codes of one row, which belong to consecutive columns.
struct CodeRun {
  std::int32_t offset = 0;
  std::int32_t length = 0;
  std::int32_t first_column = 0;
};

/// The highest rank in the runs. A byte's rank is byte ^ flip, so flip is 128 for signed codes.
std::uint8_t highest_rank(const std::byte* row, std::span<const CodeRun> runs, std::uint8_t flip);

/// Writes, in order, the columns whose rank is at least `lowest`, until `columns` is full.
/// Returns their number.
std::size_t columns_from_rank(const std::byte* row, std::span<const CodeRun> runs,
                              std::uint8_t flip, std::uint8_t lowest,
                              std::span<std::int32_t> columns);

}  // namespace amble
