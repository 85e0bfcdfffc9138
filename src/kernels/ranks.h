#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// Comparisons that stand in for those of scores: of a row's codes, and of a few sort keys.
namespace amble::kernels {

/// Consecutive codes of one row, which belong to consecutive columns.
struct CodeRun {
  std::int32_t offset = 0;
  std::int32_t length = 0;
  std::int32_t first_column = 0;
};

/// Where a row's codes lie. A byte's rank is byte ^ flip, so flip is 128 for signed codes.
struct RowCodes {
  std::span<const CodeRun> runs;
  std::uint8_t flip = 0;
};

struct BestCode {
  std::int32_t column = 0;
  std::uint8_t rank = 0;
};

/// For each row, its highest rank, and the first column whose rank is at least lowest_equal[that].
/// No entry of `lowest_equal` is above its index.
void best_codes(std::span<const std::byte* const> rows, RowCodes codes,
                const std::array<std::uint8_t, 256>& lowest_equal, BestCode* best);

inline constexpr int plane_window = 32;
inline constexpr std::size_t most_planes = 256;

struct BestInWindow {
  std::array<std::uint8_t, plane_window> ranks;
  std::array<std::uint8_t, plane_window> planes;  ///< The first that has the rank.
};

/// For codes that lie in planes, where neighbouring rows are neighbouring bytes. Finds the highest
/// rank at each of the plane_window bytes from `window` on, over the planes at `offsets` from it.
void best_in_planes(const std::byte* window, std::span<const std::int32_t> offsets,
                    std::uint8_t flip, BestInWindow& best);

/// Writes, in order, the columns whose rank is at least `lowest`, and returns their number.
/// `columns` has room for all.
std::size_t columns_from_rank(const std::byte* row, RowCodes codes, std::uint8_t lowest,
                              std::int32_t* columns);

inline constexpr int few_keys = 128;

/// Keys that sort by `major`, then by `minor`. No two are equal, and no major is the highest int.
struct FewKeys {
  std::array<std::int32_t, few_keys> major;
  std::array<std::int32_t, few_keys> minor;
};

/// Gives each of the first `count` keys its place in sorted order. It counts the keys that are
/// lower, which for so few is quicker than a sort with its mispredicted branches.
void sorted_places(const FewKeys& keys, int count, std::array<std::int32_t, few_keys>& places);

}  // namespace amble::kernels
