// The byte scans, and the inner loops of NMS and masks, against plain loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "kernels/detection.h"
#include "kernels/fold.h"
#include "kernels/ranks.h"
#include "kernels/scan.h"
#include "support/instruction_sets.h"

namespace amble {
namespace {

using kernels::Scan;
using kernels::ScanHit;
using kernels::ScanKind;

std::vector<std::byte> random_bytes(std::mt19937& random, std::size_t size) {
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

std::vector<float> small_integers(std::mt19937& random, std::size_t size) {
  std::vector<float> numbers(size);
  for (float& number : numbers) number = static_cast<float>(random() % 17) - 8;
  return numbers;
}

using Hits = std::vector<std::pair<int, std::uint32_t>>;

Hits plain_scan(const std::vector<std::byte>& bytes, const Scan& scan) {
  Hits hits;
  for (int i = 0; i < std::ssize(scan.places); ++i) {
    std::uint32_t lanes = 0;
    for (const kernels::ScanChunk& chunk : scan.chunks) {
      for (int lane = 0; lane < kernels::scan_width; ++lane) {
        const int code = std::to_integer<int>(bytes.at(scan.places[i] + chunk.offset + lane));
        if ((code - chunk.first[lane] + 256) % 256 < chunk.count[lane]) lanes |= 1u << lane;
      }
    }
    if (lanes != 0) hits.emplace_back(i, lanes);
  }
  return hits;
}

Hits simd_scan(const std::vector<std::byte>& bytes, const Scan& scan) {
  std::vector<ScanHit> hits(scan.places.size());
  hits.resize(kernels::scan_bytes(bytes.data(), scan, hits.data()));
  Hits found;
  for (const ScanHit& hit : hits) found.emplace_back(hit.place, hit.lanes);
  return found;
}

// Few bytes hit, so that most groups of places have one hit or none.
std::vector<kernels::ScanChunk> random_chunks(std::mt19937& random, std::size_t count, ScanKind end,
                                              bool adjoining) {
  std::vector<kernels::ScanChunk> chunks(count);
  for (int i = 0; i < std::ssize(chunks); ++i) {
    kernels::ScanChunk& chunk = chunks[i];
    chunk.offset = adjoining ? 3 + i * kernels::scan_width : static_cast<int>(random() % 131);
    for (int lane = 0; lane < kernels::scan_width; ++lane) {
      chunk.count[lane] = lane == 0 || random() % 12 == 0 ? 1 + random() % 4 : 0;
      const int after_last = end == ScanKind::to_highest_signed ? 128 : 256;
      chunk.first[lane] = end == ScanKind::bytes ? 7 : after_last - chunk.count[lane];
    }
  }
  return chunks;
}

TEST(Scan, FindsTheBytesThatHit) {
  test::for_each_instruction_set([] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 240; ++trial) {
      const auto end = static_cast<ScanKind>(trial % 3);
      const bool even = trial % 4 != 0;
      const std::vector<kernels::ScanChunk> chunks =
          random_chunks(random, 1 + random() % 5, end, trial % 5 != 0);
      std::vector<std::int32_t> places(random() % 40);
      for (int i = 0; i < std::ssize(places); ++i) places[i] = 5 + i * 37 + (even ? 0 : i % 2);
      const std::vector<std::byte> bytes = random_bytes(random, 170 + places.size() * 37);
      const Scan scan = {places, chunks, kernels::even_stride(places),
                         kernels::quickest_kind(chunks)};
      EXPECT_EQ(scan.kind, end);
      EXPECT_TRUE(places.size() < 3 || scan.stride == (even ? 37 : 0));
      ASSERT_EQ(simd_scan(bytes, scan), plain_scan(bytes, scan)) << "trial " << trial;
    }
  });
}

// Rows and planes are each scanned in blocks of places, and planes a few at a time.
TEST(Scan, CoversLongRunsOfRowsAndOfPlanes) {
  test::for_each_instruction_set([] {
    std::mt19937 random(2);
    for (int trial = 0; trial < 12; ++trial) {
      const bool planes = trial >= 3;
      const std::size_t count = planes ? 6 + trial : 2;
      const auto chunks = random_chunks(random, count, static_cast<ScanKind>(trial % 3), !planes);
      std::vector<std::int32_t> places((planes ? 510 : 2100) + trial);
      for (int i = 0; i < std::ssize(places); ++i) {
        places[i] = 5 + i * (planes ? kernels::scan_width : 70);
      }
      const std::vector<std::byte> bytes = random_bytes(random, places.back() + 170);
      const Scan scan = {places, chunks, kernels::even_stride(places),
                         kernels::quickest_kind(chunks)};
      ASSERT_EQ(simd_scan(bytes, scan), plain_scan(bytes, scan)) << "trial " << trial;
    }
  });
}

TEST(Scan, CoversPlanesThatShareTheirRange) {
  test::for_each_instruction_set([] {
    std::mt19937 random(7);
    for (const int planes : {9, 16, 21}) {
      std::vector<kernels::ScanChunk> chunks(planes);
      for (int i = 0; i < planes; ++i) {
        chunks[i].first.fill(planes == 16 ? 0xff : 0x7f);
        chunks[i].count.fill(1);
        chunks[i].offset = 7 * i;
      }
      std::vector<std::int32_t> places(300);
      for (int i = 0; i < std::ssize(places); ++i) places[i] = 5 + i * kernels::scan_width;
      const std::vector<std::byte> bytes = random_bytes(random, places.back() + 180);
      const Scan scan = {places, chunks, kernels::scan_width, kernels::quickest_kind(chunks)};
      ASSERT_EQ(simd_scan(bytes, scan), plain_scan(bytes, scan)) << planes << " planes";
    }
  });
}

TEST(Scan, FindsTheWordsThatHit) {
  kernels::ScanChunk chunk = {.offset = 4};
  const std::array<std::int32_t, 8> first = {-300, -300, 70000};
  const std::array<std::int32_t, 8> count = {600, 0, 1};
  std::memcpy(chunk.first.data(), first.data(), kernels::scan_width);
  std::memcpy(chunk.count.data(), count.data(), kernels::scan_width);
  std::vector<std::int32_t> places(10);
  for (int i = 0; i < 10; ++i) places[i] = i * 12;
  std::vector<std::int32_t> words(36, -301);
  words[1 + 3 * 2] = 299;
  words[1 + 3 * 3] = 300;
  words[2 + 3 * 4] = -300;
  words[3 + 3 * 9] = 70000;
  test::for_each_instruction_set([&] {
    std::array<ScanHit, 10> hits;
    const Scan scan = {.places = places, .chunks = {&chunk, 1}, .kind = ScanKind::words};
    ASSERT_EQ(kernels::scan_bytes(std::as_bytes(std::span(words)).data(), scan, hits.data()), 2);
    EXPECT_EQ(std::pair(hits[0].place, hits[0].lanes), std::pair(2, 0xfu));
    EXPECT_EQ(std::pair(hits[1].place, hits[1].lanes), std::pair(9, 0xf00u));
  });
}

TEST(Ranks, OfTheCodesOfARow) {
  // Ranks that differ only in their two lowest bits have the same score.
  std::array<std::uint8_t, 256> lowest_equal = {};
  for (int rank = 0; rank < 256; ++rank) lowest_equal[rank] = rank & ~3;
  test::for_each_instruction_set([&] {
    std::mt19937 random(2);
    for (int length = 1; length < 70; ++length) {
      const std::vector<std::byte> row = random_bytes(random, 25 + length);
      const std::vector<kernels::CodeRun> runs = {{25, length, 0}, {1, 19, length}};
      const kernels::RowCodes codes = {runs, static_cast<std::uint8_t>(length % 2 * 128)};
      std::vector<int> ranks(length + 19);
      std::vector<std::int32_t> expected;
      for (int column = 0; column < length + 19; ++column) {
        const std::byte code = row[column < length ? 25 + column : 1 + column - length];
        ranks[column] = std::to_integer<int>(code) ^ codes.flip;
        if (ranks[column] >= 200) expected.push_back(column);
      }
      kernels::BestCode best;
      kernels::best_codes(std::array{row.data()}, codes, lowest_equal, &best);
      EXPECT_EQ(best.rank, std::ranges::max(ranks));
      const auto score = [](int rank) { return rank / 4; };
      EXPECT_EQ(best.column, std::ranges::max_element(ranks, {}, score) - ranks.begin());
      std::vector<std::int32_t> columns(length + 19);
      columns.resize(kernels::columns_from_rank(row.data(), codes, 200, columns.data()));
      EXPECT_EQ(columns, expected);
    }
  });
}

TEST(Ranks, OfAWindowOfPlanes) {
  test::for_each_instruction_set([] {
    std::mt19937 random(6);
    for (const int planes : {1, 3, 80, 256}) {
      std::vector<std::int32_t> offsets(planes);
      for (int i = 0; i < planes; ++i) offsets[i] = 37 * i;
      const std::vector<std::byte> bytes =
          random_bytes(random, offsets.back() + kernels::plane_window);
      const auto flip = static_cast<std::uint8_t>(planes % 2 * 128);
      kernels::BestInWindow best;
      kernels::best_in_planes(bytes.data(), offsets, flip, best);
      for (int lane = 0; lane < kernels::plane_window; ++lane) {
        const auto rank = [&](int offset) {
          return std::to_integer<int>(bytes[offset + lane]) ^ flip;
        };
        const auto first = std::ranges::max_element(offsets, {}, rank);
        ASSERT_EQ(best.planes[lane], first - offsets.begin());
        ASSERT_EQ(best.ranks[lane], rank(*first));
      }
    }
  });
}

TEST(Fold, SumsAndExtremesOfAnyLength) {
  test::for_each_instruction_set([] {
    std::mt19937 random(8);
    for (const int length : {1, 7, 8, 9, 63, 64, 65, 1000}) {
      std::vector<float> terms = small_integers(random, length);
      terms.back() = 99;
      EXPECT_EQ(kernels::fold(kernels::Op::add, terms), std::reduce(terms.begin(), terms.end()));
      EXPECT_EQ(kernels::fold(kernels::Op::max, terms), 99);
      EXPECT_EQ(kernels::fold(kernels::Op::min, terms), std::ranges::min(terms));
      terms[length / 2] = NAN;
      EXPECT_TRUE(std::isnan(kernels::fold(kernels::Op::max, terms)));
    }
  });
}

TEST(MaskKernels, PlaceTapsInsideTheRow) {
  test::for_each_instruction_set([] {
    std::vector<std::int32_t> firsts(7);
    std::vector<float> weights(7);
    kernels::place_taps(-0.5, 0.75, 4, firsts, weights.data());
    EXPECT_EQ(firsts, (std::vector{0, 0, 1, 1, 2, 2, 2}));
    EXPECT_EQ(weights, (std::vector<float>{0, 0.25f, 0, 0.75f, 0.5f, 1, 1}));
  });
}

TEST(Ranks, OfAFewKeys) {
  test::for_each_instruction_set([] {
    std::mt19937 random(5);
    for (const int count : {0, 1, 7, 8, 9, 37, kernels::few_keys}) {
      kernels::FewKeys keys = {};
      std::iota(keys.minor.begin(), keys.minor.end(), 0);
      std::ranges::shuffle(keys.minor, random);
      for (std::int32_t& major : keys.major) major = static_cast<int>(random() % 9) - 4;
      std::vector<int> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {}, [&](int i) { return std::pair(keys.major[i], keys.minor[i]); });
      std::array<std::int32_t, kernels::few_keys> places = {};
      kernels::sorted_places(keys, count, places);
      for (int place = 0; place < count; ++place) ASSERT_EQ(places[order[place]], place);
    }
  });
}

TEST(Overlap, IsStrictAndWithinAGroup) {
  test::for_each_instruction_set([] {
    for (int lane = 0; lane < kernels::lane_group; ++lane) {
      std::vector<kernels::BoxBlock> blocks(2);
      blocks[1].x1[lane] = 4;
      blocks[1].y1[lane] = 2;
      blocks[1].group[lane] = 3;
      EXPECT_TRUE(kernels::overlaps_any(blocks, {0, 0, 2, 2}, 3, 0.49f));
      EXPECT_FALSE(kernels::overlaps_any(blocks, {0, 0, 2, 2}, 3, 0.5f));
      EXPECT_FALSE(kernels::overlaps_any(blocks, {0, 0, 2, 2}, 4, 0.1f));
      EXPECT_FALSE(kernels::overlaps_any(blocks, {5, 3, 9, 9}, 3, 0));
    }
  });
}

TEST(MaskKernels, WidenOrNarrowARow) {
  test::for_each_instruction_set([] {
    std::mt19937 random(4);
    for (const int quarters : {1, 3, 4, 9}) {
      std::vector<std::int32_t> firsts(3 * kernels::lane_group);
      std::vector<float> weights(firsts.size());
      for (int i = 0; i < std::ssize(firsts); ++i) {
        firsts[i] = i * quarters / 4;
        weights[i] = static_cast<float>(i * quarters % 4) / 4;
      }
      const std::vector<float> source = small_integers(random, firsts.back() + kernels::lane_group);
      std::vector<float> out(firsts.size());
      kernels::widen_row(source.data(), firsts, weights.data(), out.data());
      for (std::size_t i = 0; i < out.size(); ++i) {
        ASSERT_EQ(out[i],
                  source[firsts[i]] * (1 - weights[i]) + source[firsts[i] + 1] * weights[i]);
      }
    }
  });
}

TEST(MaskKernels, CombinePrototypesWhereverTheyLie) {
  test::for_each_instruction_set([] {
    std::mt19937 random(3);
    const std::vector<float> values = small_integers(random, 200 + kernels::lane_group);
    for (int size = 1; size < 20; ++size) {
      const std::vector<float> weights = small_integers(random, size);
      std::vector<std::int32_t> places(size);
      for (std::int32_t& place : places) place = static_cast<int>(random() % 101);
      std::vector<std::size_t> cells(20 - size);
      for (std::size_t& cell : cells) cell = random() % 101;
      std::vector<float> sums(cells.size() * kernels::lane_group);
      kernels::combine_prototypes({values.data(), places}, cells, weights.data(), sums.data());
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const float* pixel = &values[cells[i / kernels::lane_group] + i % kernels::lane_group];
        float sum = 0;
        for (int k = 0; k < size; ++k) sum += weights[k] * pixel[places[k]];
        ASSERT_EQ(sums[i], sum);
      }
    }
  });
}

TEST(MaskKernels, BlendSigns) {
  test::for_each_instruction_set([] {
    std::mt19937 random(3);
    for (int width = 1; width < 70; ++width) {
      const std::vector<float> upper = small_integers(random, width);
      const std::vector<float> lower = small_integers(random, width);
      std::vector<std::uint8_t> pixels(2 * width);
      kernels::blend_signs(upper.data(), lower.data(), std::array{0.25f, 0.5f}, width,
                           pixels.data());
      for (int i = 0; i < width; ++i) {
        ASSERT_EQ(pixels[i], 3 * upper[i] + lower[i] > 0);
        ASSERT_EQ(pixels[width + i], upper[i] + lower[i] > 0);
      }
    }
  });
}

}  // namespace
}  // namespace amble
