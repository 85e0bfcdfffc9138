#include "host/decode/label_map.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/random_layouts.h"
#include "host/taps.h"
#include "support/instruction_sets.h"

namespace amble {
namespace {

using host::LabelResizer;
using host::Tap;

using test::draw;
using test::linear_taps;
using testing::ElementsAre;

std::vector<std::uint16_t> labels_of(const std::vector<float>& scores, Size source,
                                     const std::vector<Tap>& columns,
                                     const std::vector<Tap>& rows) {
  const std::ptrdiff_t pixels = std::ptrdiff_t{source.width} * source.height;
  const int classes = static_cast<int>(std::ssize(scores) / pixels);
  const auto read = [&](int begin, int end, std::ptrdiff_t class_stride, float* out) {
    for (int c = 0; c < classes; ++c) {
      std::copy_n(&scores.at(c * pixels + begin), end - begin, out + c * class_stride);
    }
  };
  std::vector<std::uint16_t> labels(columns.size() * rows.size(), 999);
  LabelResizer(classes, source, columns, rows).run(read, labels);
  return labels;
}

std::vector<std::uint16_t> labels_of(const std::vector<float>& scores, Size source, Size size) {
  return labels_of(scores, source, linear_taps(source.width, size.width),
                   linear_taps(source.height, size.height));
}

double resized(const float* plane, int width, Tap x, Tap y) {
  const auto across = [&](int row) {
    return plane[row * width + x.first] * (1.0 - x.weight) +
           plane[row * width + x.second] * double{x.weight};
  };
  return across(y.first) * (1.0 - y.weight) + across(y.second) * y.weight;
}

TEST(LabelResizer, PicksTheBestOfTheResizedScores) {
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 80; ++trial) {
    const Size source = {draw(random, 1, 24), draw(random, 1, trial % 3 == 0 ? 50 : 5)};
    const Size size = trial % 8 == 0 ? source : Size{draw(random, 1, 90), draw(random, 1, 24)};
    const int classes = draw(random, 1, 7);
    const int pixels = source.width * source.height;
    std::vector<float> scores(static_cast<std::size_t>(classes) * pixels);
    for (int i = 0; i < std::ssize(scores); ++i) {
      const int label = i / pixels;
      const double wave = 40 * std::sin(0.2 * (i % source.width) + label);
      scores[i] = static_cast<float>(draw(random, -4, 4) + (trial % 2 ? wave : 0));
    }
    const std::vector<Tap> columns = linear_taps(source.width, size.width);
    std::vector<Tap> rows = linear_taps(source.height, size.height);
    if (trial % 9 == 0) std::ranges::reverse(rows);
    test::for_each_instruction_set([&] {
      const std::vector<std::uint16_t> labels = labels_of(scores, source, columns, rows);
      for (int i = 0; i < std::ssize(labels); ++i) {
        const auto score = [&](int label) {
          return resized(&scores.at(static_cast<std::size_t>(label) * pixels), source.width,
                         columns[i % size.width], rows[i / size.width]);
        };
        for (int other = 0; other < classes; ++other) {
          ASSERT_GE(score(labels[i]), score(other) - 1e-4) << "trial " << trial << " at " << i;
        }
      }
    });
  }
}

TEST(LabelResizer, InterpolatesBeforeItChooses) {
  EXPECT_THAT(labels_of({10, 0, 0, 1}, {2, 1}, {8, 1}), ElementsAre(0, 0, 0, 0, 0, 0, 1, 1));
  EXPECT_THAT(labels_of({10, 0, 0, 1}, {1, 2}, {1, 8}), ElementsAre(0, 0, 0, 0, 0, 0, 1, 1));
  // A class that wins at no source pixel can win between them.
  EXPECT_THAT(labels_of({10, 0, 6, 6, 0, 10}, {2, 1}, {3, 1}), ElementsAre(0, 1, 2));
}

TEST(LabelResizer, NeverBlendsLabels) {
  EXPECT_THAT(labels_of({1, 0, 0, 0, 0, 1}, {2, 1}, {6, 1}), ElementsAre(0, 0, 0, 2, 2, 2));
}

TEST(LabelResizer, TiesGoToTheFirstClassAndNanNeverWins) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const float lowest = -std::numeric_limits<float>::infinity();
  test::for_each_instruction_set([&] {
    for (const Size source : {Size{2, 1}, Size{1, 2}}) {
      const Size size = {source.width * source.width, source.height * source.height};
      EXPECT_THAT(labels_of({nan, 9, lowest, lowest, 1, 2, 1, 2}, source, size),
                  ElementsAre(2, 2, 2, 0));
    }
  });
}

}  // namespace
}  // namespace amble
