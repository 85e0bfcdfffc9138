#include "host/bound/scanner.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include <utility>
#include "host/bound/word_keys.h"

namespace amble::host {
namespace {

void mark(std::span<std::uint64_t> marks, std::uint32_t row) {
  marks[row / 64] |= std::uint64_t{1} << (row % 64);
}

}  // namespace

Scanner::Scanner(const BoundSegment& segment, int tensor, int pattern, std::vector<Probe> probes)
    : tensor_(tensor),
      words_(has_word_keys(segment.specs.at(tensor))),
      probes_(std::move(probes)),
      probe_ranges_(probes_.size()) {
  for (const std::int32_t address : segment.patterns[pattern]) {
    rows_.push_back({address, static_cast<std::int32_t>(rows_.size())});
  }
  std::ranges::stable_sort(rows_, {}, &Row::address);

  std::array<std::size_t, kernels::scan_width / 2 + 1> neighbours = {};
  for (std::size_t i = 1; i < rows_.size(); ++i) {
    const std::int32_t distance = rows_[i].address - rows_[i - 1].address;
    if (distance > 0 && distance < std::ssize(neighbours)) ++neighbours[distance];
  }
  const auto* commonest = std::ranges::max_element(neighbours);
  if (*commonest * 3 > rows_.size()) row_stride_ = static_cast<int>(commonest - neighbours.data());
  for (int lane = 0; lane < kernels::scan_width; ++lane) row_of_lane_[lane] = lane / row_stride_;

  // A processor reads ahead only while no cache line is skipped. Where the rows skip just a few,
  // as several anchors a pixel do, asking for those too halves the time.
  const std::int64_t span = rows_.back().address - rows_.front().address;
  const std::int64_t gaps = std::ssize(rows_) - 1;
  if (span > gaps * cache_line && span <= gaps * cache_line * 3 / 2) look_ahead_ += cache_line;

  plan_chunks();
  plan_places(segment.specs.at(tensor).layout.bytes);
}

void Scanner::plan_chunks() {
  for (const Probe& probe : probes_) {
    if (chunks_.empty() || probe.offset >= chunks_.back().offset + row_stride_) {
      chunks_.push_back({.offset = probe.offset});
    }
    probe_chunks_.push_back(static_cast<int>(chunks_.size() - 1));
  }
}

void Scanner::plan_places(std::int64_t buffer_bytes) {
  // If each row has one probed byte and rows lie far apart, the bytes are tested singly. Loading a
  // whole vector for each would often touch a second cache line for nothing.
  const bool one_byte_a_vector = probes_.size() == 1 && row_stride_ == kernels::scan_width;
  const std::int64_t last_place = buffer_bytes - chunks_.back().offset - kernels::scan_width;
  std::int32_t next = 0;
  while (!one_byte_a_vector && next < std::ssize(rows_) && rows_[next].address <= last_place) {
    const std::int32_t place = rows_[next].address;
    places_.push_back(place);
    first_rows_.push_back(next++);
    for (int lane = row_stride_; lane + row_stride_ <= kernels::scan_width; lane += row_stride_) {
      if (next == std::ssize(rows_) || rows_[next].address - place != lane) break;
      ++next;
    }
  }
  first_rows_.push_back(next);
  place_stride_ = kernels::even_stride(places_);
  hits_.resize(places_.size());
}

Scanner::Range Scanner::range_of(CodeSpan span) const {
  if (!words_) return {span.first, static_cast<std::uint32_t>(span.count)};
  const auto first = static_cast<std::uint32_t>(lowest_word(span.first));
  const auto end = static_cast<std::uint32_t>(lowest_word((span.first + span.count) % 256));
  return {first, end - first};
}

void Scanner::set_spans(std::span<const CodeSpan> spans) {
  const std::size_t size = words_ ? 4 : 1;
  for (std::size_t i = 0; i < probes_.size(); ++i) {
    const Range range = range_of(spans[probes_[i].span]);
    probe_ranges_[i] = range;
    kernels::ScanChunk& chunk = chunks_[probe_chunks_[i]];
    for (int lane = probes_[i].offset - chunk.offset; lane < kernels::scan_width;
         lane += row_stride_) {
      for (std::size_t byte = 0; byte < size; ++byte) {
        chunk.first[lane + byte] = range.first >> (8 * byte);
        chunk.count[lane + byte] = range.count >> (8 * byte);
      }
    }
  }
  kind_ = words_ ? kernels::ScanKind::words : kernels::quickest_kind(chunks_);
}

template <typename Code>
void Scanner::scan_singly(const std::byte* bytes, std::span<std::uint64_t> marks) const {
  const std::span<const Row> rows = std::span(rows_).subspan(first_rows_.back());
  for (std::size_t i = 0; i < probes_.size() && !rows.empty(); ++i) {
    const std::byte* codes = bytes + probes_[i].offset;
    const Range range = probe_ranges_[i];
#pragma GCC unroll 6
    for (const Row& row : rows) {
      __builtin_prefetch(codes + row.address + look_ahead_, 0, second_level);
      Code code;
      std::memcpy(&code, codes + row.address, sizeof code);
      if (static_cast<Code>(code - range.first) < range.count) [[unlikely]] {
        mark(marks, row.number);
      }
    }
  }
}

void Scanner::scan(std::span<const std::byte* const> tensors, std::span<std::uint64_t> marks) {
  const std::byte* bytes = tensors[tensor_];
  const std::size_t hit_count =
      kernels::scan_bytes(bytes, {places_, chunks_, place_stride_, kind_}, hits_.data());
  for (const kernels::ScanHit& hit : std::span(hits_).first(hit_count)) {
    std::uint32_t lanes = row_stride_ == kernels::scan_width ? 1 : hit.lanes;
    for (; lanes != 0; lanes &= lanes - 1) {
      const int row = first_rows_[hit.place] + row_of_lane_[std::countr_zero(lanes)];
      if (row < first_rows_[hit.place + 1]) mark(marks, rows_[row].number);
    }
  }
  if (words_) {
    scan_singly<std::uint32_t>(bytes, marks);
  } else {
    scan_singly<std::uint8_t>(bytes, marks);
  }
}

}  // namespace amble::host
