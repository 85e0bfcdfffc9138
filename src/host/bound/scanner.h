#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/bound/bind.h"
#include "kernels/scan.h"

namespace amble::host {

/// The values of a byte that pass: `count` of them from `first` on, wrapping round at 256. The int8
/// codes from -10 up are {246, 138}.
struct CodeSpan {
  std::uint8_t first = 0;
  int count = 0;
};

/// Tests some bytes of every row of a segment, in the order in which they lie in memory.
///
/// Where rows lie close together, as in planes or blocks of channels, one SIMD vector tests several
/// rows. Where they lie apart, as with channels last, each row takes one vector or more. No read
/// passes the end of the buffer.
class Scanner {
 public:
  struct Probe {
    std::int32_t offset = 0;
    int span = 0;  ///< An index into the list given to set_spans.
  };

  /// A probe's byte lies at patterns[pattern][row] + offset in `tensor`. The offsets must rise.
  Scanner(const BoundSegment& segment, int tensor, int pattern, std::vector<Probe> probes);

  /// Each span must have fewer than 256 codes.
  void set_spans(std::span<const CodeSpan> spans);

  /// Sets the bit in `marks` of each row in which a probed byte passes.
  void scan(std::span<const std::byte* const> tensors, std::span<std::uint64_t> marks);

 private:
  struct Row {
    std::int32_t address = 0;
    std::int32_t number = 0;
  };

  // The codes that pass, as bytes or as words.
  struct Range {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  Range range_of(CodeSpan span) const;
  template <typename Code>
  void scan_singly(const std::byte* bytes, std::span<std::uint64_t> marks) const;
  void plan_chunks();
  void plan_places(std::int64_t buffer_bytes);

  int tensor_;
  bool words_;
  std::vector<Probe> probes_;
  std::vector<Range> probe_ranges_;
  std::vector<Row> rows_;  // By address. Those from first_rows_.back() on are tested singly.
  int row_stride_ = kernels::scan_width;  // The distance between rows that share a vector.
  std::array<std::uint8_t, kernels::scan_width> row_of_lane_ = {};
  int look_ahead_ =
      prefetch_distance;  // How far past a singly tested byte the cache is asked to read.
  std::vector<kernels::ScanChunk> chunks_;
  kernels::ScanKind kind_ = kernels::ScanKind::bytes;
  std::vector<int> probe_chunks_;
  std::vector<std::int32_t> places_;
  std::int32_t place_stride_ = 0;
  std::vector<std::int32_t> first_rows_;  // For each place, and one past the last.
  std::vector<kernels::ScanHit> hits_;
};

}  // namespace amble::host
