// The resampling and colour kernels, against scalar twins.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "kernels/colors.h"
#include "support/instruction_sets.h"

namespace amble::kernels {
namespace {

using Levels = std::vector<std::uint8_t>;
using FineSamples = std::vector<std::int16_t>;

// Around each width of a vector.
constexpr std::array run_lengths = {1, 15, 16, 17, 32, 47, 63, 64, 65, 128, 150};

template <typename T>
std::vector<T> random_run(std::mt19937& random, int count) {
  std::vector<T> run(count);
  for (T& each : run) each = static_cast<T>(random());
  return run;
}

int in_groups(int count) {
  return (count + sample_group - 1) / sample_group * sample_group;
}

int times_fraction(int value, int fraction) {
  return (value * fraction + (1 << 14)) >> 15;
}

int scalar_fine(const SampleTap& tap, const RowPair& rows) {
  const auto across = [&](const std::uint8_t* row) {
    return row[tap.first] * (256 - tap.weight) + row[tap.second] * tap.weight - 128 * 256;
  };
  if (rows.lower_weight == 0) return across(rows.upper);
  const int sum = times_fraction(across(rows.upper), 32768 - rows.lower_weight) +
                  times_fraction(across(rows.lower), rows.lower_weight);
  return std::max(sum, -32768);
}

// The rows and the levels are allocations of their exact size, so a sanitizer sees any overrun.
void check_resampling(std::mt19937& random, int count, int spacing, bool weighs, bool blends) {
  const int row_bytes = count * spacing / 2 + 2;
  const Levels upper = random_run<std::uint8_t>(random, row_bytes);
  const Levels lower = random_run<std::uint8_t>(random, row_bytes);
  const RowPair rows = {upper.data(), lower.data(),
                        blends ? static_cast<int>(random() % 32768) : 0};
  const ByteMask mask = {{255, 255, 15, 0}, {0, 128, 7, 200}};
  std::vector<SampleTap> taps;
  for (int i = 1; i <= count; ++i) {
    const int first = i * spacing / 2;
    taps.push_back({first, first + 1, weighs ? static_cast<int>(random() % 256) : 0});
  }
  if (random() % 2 == 0) std::ranges::reverse(taps);

  FineSamples expected_fine(count);
  Levels expected_levels(count);
  for (int i = 0; i < count; ++i) {
    expected_fine[i] = static_cast<std::int16_t>(scalar_fine(taps[i], rows));
    const int level = ((expected_fine[i] + 128) >> 8) + 128;
    expected_levels[i] = (level & mask.keep[i % 4]) ^ mask.flip[i % 4];
  }
  test::for_each_instruction_set([&] {
    ResamplePlan plan;
    plan_resampling(taps, row_bytes, plan);
    FineSamples fine(in_groups(count));
    Levels levels(count);
    resample_fine(plan, rows, rows, fine.data());
    resample_levels(plan, rows, rows, mask, levels.data());
    fine.resize(count);
    EXPECT_EQ(fine, expected_fine) << "spacing " << spacing;
    EXPECT_EQ(levels, expected_levels) << "spacing " << spacing;
  });
}

TEST(Resample, AgreesWithItsScalarTwinForAnyNumberOfWindows) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const int count : run_lengths) {
    for (const int spacing : {1, 2, 4, 6, 8, 11, 16, 140}) {
      for (int kind = 0; kind < 4; ++kind) {
        check_resampling(random, count, spacing, kind % 2 == 0, kind / 2 == 0);
      }
    }
  }
}

std::array<std::uint8_t, 3> scalar_rgb(int y, int u, int v, const YuvFactors& factors) {
  const int grey = times_fraction(y, factors.y) + factors.grey;
  const auto level = [&](int chroma) {
    return static_cast<std::uint8_t>(std::clamp(((grey + chroma + 32) >> 6) + 128, 0, 255));
  };
  return {level(times_fraction(v, factors.red_v)),
          level(times_fraction(u, factors.green_u) + times_fraction(v, factors.green_v)),
          level(times_fraction(u, factors.blue_u))};
}

void check_colors(std::mt19937& random, int pixels, bool woven, int lanes) {
  const int room = in_groups(pixels);
  const FineSamples y = random_run<std::int16_t>(random, room);
  const FineSamples chroma = random_run<std::int16_t>(random, 2 * room);
  const FineYuv yuv = {y.data(), chroma.data(), woven ? nullptr : &chroma[room]};
  const YuvFactors factors = yuv_factors(0.2126, 0.0722, /*full_range=*/false);
  const ByteMask mask = {{255, 255, 255, 0}, {128, 128, 128, 9}};
  std::array<Levels, 3> expected_planes;
  Levels expected_pixels;
  for (int x = 0; x < pixels; ++x) {
    const auto rgb =
        scalar_rgb(y[x], chroma[woven ? 2 * x : x], chroma[woven ? 2 * x + 1 : room + x], factors);
    for (int i = 0; i < 3; ++i) expected_planes[i].push_back(rgb[i]);
    for (int i = 0; i < lanes; ++i) expected_pixels.push_back(i < 3 ? rgb[i] ^ 128 : 9);
  }
  test::for_each_instruction_set([&] {
    std::array planes = {Levels(room), Levels(room), Levels(room)};
    yuv_to_planes(yuv, factors, pixels, {planes[0].data(), planes[1].data(), planes[2].data()});
    for (Levels& plane : planes) plane.resize(pixels);
    EXPECT_EQ(planes, expected_planes);
    Levels row(expected_pixels.size());
    yuv_to_pixels(yuv, factors, pixels, lanes, mask, row.data());
    EXPECT_EQ(row, expected_pixels);
    std::ranges::fill(row, 0);
    weave_planes({planes[0].data(), planes[1].data(), planes[2].data()}, pixels, lanes, mask,
                 row.data());
    EXPECT_EQ(row, expected_pixels);
  });
}

TEST(Colors, YuvAgreesWithItsScalarTwinEvenFarOutsideTheGamut) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (const int pixels : run_lengths) {
    for (int kind = 0; kind < 4; ++kind) check_colors(random, pixels, kind % 2 == 0, 3 + kind / 2);
  }
}

TEST(Colors, PixelsSplitIntoPlanesAndTurnGrey) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  for (const int pixels : run_lengths) {
    const int room = in_groups(pixels);
    const Levels row = random_run<std::uint8_t>(random, 3 * room);
    test::for_each_instruction_set([&] {
      std::array planes = {Levels(room), Levels(room), Levels(room)};
      Levels grey(room);
      split_pixels(row.data(), pixels, {planes[0].data(), planes[1].data(), planes[2].data()});
      rgb_to_grey({planes[0].data(), planes[1].data(), planes[2].data()}, pixels, grey.data());
      for (int i = 0; i < 3 * pixels; ++i) ASSERT_EQ(planes[i % 3][i / 3], row[i]);
      for (int x = 0; x < pixels; ++x) {
        ASSERT_NEAR(grey[x], 0.299 * planes[0][x] + 0.587 * planes[1][x] + 0.114 * planes[2][x],
                    0.52);
      }
    });
  }
}

}  // namespace
}  // namespace amble::kernels
