// The byte scans, and the inner loops of NMS and masks, against plain loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "kernels/detection.h"
#include "kernels/scan.h"
#include "support/instruction_sets.h"

namespace amble {
namespace {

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

TEST(Scan, FindsTheBytesThatHit) {
  test::for_each_instruction_set([] {
    std::mt19937 random(1);
    for (int count = 0; count < 40; ++count) {
      const std::vector<std::byte> bytes = random_bytes(random, 300);
      std::vector<ScanChunk> chunks(1 + count % 7);
      for (ScanChunk& chunk : chunks) {
        chunk.offset = static_cast<int>(random() % 69);
        for (auto& first : chunk.first) first = random();
        for (auto& length : chunk.count) length = random() % 40 == 0 ? random() : 0;
      }
      std::vector<std::int32_t> places;
      std::vector<std::pair<int, std::uint32_t>> expected;
      for (int i = 0; i < count; ++i) {
        places.push_back(static_cast<int>(random() % 201));
        std::uint32_t lanes = 0;
        for (const ScanChunk& chunk : chunks) {
          for (int lane = 0; lane < scan_width; ++lane) {
            const int code = std::to_integer<int>(bytes[places[i] + chunk.offset + lane]);
            if ((code - chunk.first[lane] + 256) % 256 < chunk.count[lane]) lanes |= 1u << lane;
          }
        }
        if (lanes != 0) expected.emplace_back(i, lanes);
      }
      std::vector<ScanHit> hits(count);
      ASSERT_EQ(scan_bytes(bytes.data(), places, chunks, hits.data()), expected.size());
      for (std::size_t i = 0; i < expected.size(); ++i)
        EXPECT_EQ(std::pair(hits[i].place, hits[i].lanes), expected[i]);
    }
  });
}

TEST(Scan, RanksTheCodesOfARow) {
  test::for_each_instruction_set([] {
    std::mt19937 random(2);
    for (int length = 1; length < 70; ++length) {
      const std::vector<std::byte> row = random_bytes(random, 25 + length);
      const std::vector<CodeRun> runs = {{25, length, 0}, {1, 19, length}};
      const std::uint8_t flip = length % 2 * 128;
      std::vector<std::int32_t> expected;
      int highest = 0;
      for (int column = 0; column < length + 19; ++column) {
        const int rank =
            std::to_integer<int>(row[column < length ? 25 + column : 1 + column - length]) ^ flip;
        highest = std::max(highest, rank);
        if (rank >= 200) expected.push_back(column);
      }
      EXPECT_EQ(highest_rank(row.data(), runs, flip), highest);
      std::vector<std::int32_t> columns(length + 19);
      columns.resize(columns_from_rank(row.data(), runs, flip, 200, columns));
      EXPECT_EQ(columns, expected);
    }
  });
}

TEST(Overlap, IsStrictAndWithinAGroup) {
  test::for_each_instruction_set([] {
    for (int lane = 0; lane < lane_group; ++lane) {
      std::vector<BoxBlock> blocks(2);
      blocks[1].x1[lane] = 4;
      blocks[1].y1[lane] = 2;
      blocks[1].group[lane] = 3;
      EXPECT_TRUE(overlaps_any(blocks, {0, 0, 2, 2}, 3, 0.49f));
      EXPECT_FALSE(overlaps_any(blocks, {0, 0, 2, 2}, 3, 0.5f));
      EXPECT_FALSE(overlaps_any(blocks, {0, 0, 2, 2}, 4, 0.1f));
      EXPECT_FALSE(overlaps_any(blocks, {5, 3, 9, 9}, 3, 0));
    }
  });
}

TEST(MaskKernels, WidenOrNarrowARow) {
  test::for_each_instruction_set([] {
    std::mt19937 random(4);
    for (const int quarters : {1, 3, 4, 9}) {
      std::vector<std::int32_t> firsts(3 * lane_group);
      std::vector<float> weights(firsts.size());
      for (int i = 0; i < std::ssize(firsts); ++i) {
        firsts[i] = i * quarters / 4;
        weights[i] = static_cast<float>(i * quarters % 4) / 4;
      }
      const std::vector<float> source = small_integers(random, firsts.back() + lane_group);
      std::vector<float> out(firsts.size());
      widen_row(source.data(), firsts, weights.data(), out.data());
      for (std::size_t i = 0; i < out.size(); ++i) {
        ASSERT_EQ(out[i],
                  source[firsts[i]] * (1 - weights[i]) + source[firsts[i] + 1] * weights[i]);
      }
    }
  });
}

TEST(MaskKernels, EqualPlainLoops) {
  test::for_each_instruction_set([] {
    std::mt19937 random(3);
    for (int size = 1; size < 40; ++size) {
      const std::vector<float> weights = small_integers(random, size);
      const std::vector<float> cells = small_integers(random, 3 * size * lane_group);
      std::vector<float> sums(3 * lane_group);
      combine_prototypes(cells.data(), 3, weights, sums.data());
      for (int i = 0; i < 3 * lane_group; ++i) {
        float sum = 0;
        for (int k = 0; k < size; ++k)
          sum += weights[k] * cells[(i / lane_group * size + k) * lane_group + i % lane_group];
        ASSERT_EQ(sums[i], sum);
      }
      const std::vector<float> lower = small_integers(random, size);
      std::vector<std::uint8_t> pixels(size);
      blend_signs(weights.data(), lower.data(), 0.25f, pixels);
      for (int i = 0; i < size; ++i) ASSERT_EQ(pixels[i], 3 * weights[i] + lower[i] > 0);
    }
  });
}

}  // namespace
}  // namespace amble
