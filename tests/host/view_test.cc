// Results of a View, against those of a frame that holds just what the view shows.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "host/decode/dense_tail.h"
#include "support/errors.h"
#include "support/raw_frame.h"
#include "support/shown_pixels.h"

namespace amble {
namespace {

constexpr Size stored = {131, 90};

struct Scene {
  explicit Scene(const Task& task)
      : frame({{"box", ElementType::uint8, {1, 4, 8, 12}, {{0.3f}}},
               {"cls", ElementType::uint8, {1, 20, 8, 12}, {{1 / 255.0f}}},
               {"protos", ElementType::int8, {1, 3, 16, 24}, {{0.1f}}}}),
        decoder(host::dense_decoder(nullptr, frame.tensors(), task, {96, 64})) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (int i = 0; i < 4 * 96; ++i) frame.set(0, i, 20 + random() % 150);
    for (int i = 0; i < 20 * 96; ++i) frame.set(1, i, random() % 256);
    for (int i = 0; i < 3 * 384; ++i) frame.set(2, i, static_cast<int>(random() % 256) - 128);
  }

  test::RawFrame frame;
  Decoder decoder;
};

// Calls `check` with the results of each view, the results of what it shows as a frame of its own,
// and the place in the stored frame of each pixel that it shows.
template <typename Check>
void for_each_view(const Task& task, const Check& check) {
  Scene scene(task);
  for (const Rect area : {Rect{}, Rect{7, 12, 101, 53}}) {
    for (const int turn : {0, 90, 180, 270, -90}) {
      SCOPED_TRACE(testing::Message() << "turn " << turn << ", width " << area.width);
      const test::ShownPixels shown(stored, {area, turn});
      const Results plain = scene.frame.decoded_by(scene.decoder, {.source = shown.size});
      const Results viewed =
          scene.frame.decoded_by(scene.decoder, {.source = stored, .view = {area, turn}});
      EXPECT_EQ(viewed.size, stored);
      check(viewed, plain, shown);
    }
  }
}

// Extends the map of pixel centres to any point.
std::array<float, 2> stored_point(const test::ShownPixels& shown, float x, float y) {
  const auto [x0, y0] = shown.at(0, 0);
  const auto [x1, y1] = shown.at(1, 0);
  const auto [x2, y2] = shown.at(0, 1);
  return {x0 + 0.5f + (x - 0.5f) * (x1 - x0) + (y - 0.5f) * (x2 - x0),
          y0 + 0.5f + (x - 0.5f) * (y1 - y0) + (y - 0.5f) * (y2 - y0)};
}

std::vector<int> whole_mask(const Results& results, std::size_t index) {
  std::vector<int> pixels(static_cast<std::size_t>(results.size.width) * results.size.height);
  const Mask& mask = results.masks[index];
  for (int i = 0; i < mask.width * mask.height; ++i) {
    pixels.at((mask.y + i / mask.width) * results.size.width + mask.x + i % mask.width) =
        results.mask_pixels.at(mask.offset + i);
  }
  return pixels;
}

template <typename T>
std::vector<T> put_back(const std::vector<T>& pixels, const test::ShownPixels& shown, T outside) {
  std::vector<T> whole(std::size_t{stored.width} * stored.height, outside);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    whole[shown.places[i].second * stored.width + shown.places[i].first] = pixels[i];
  }
  return whole;
}

void expect_masks(const Results& viewed, const Results& plain, const test::ShownPixels& shown) {
  ASSERT_EQ(viewed.masks.size(), plain.masks.size());
  for (std::size_t i = 0; i < std::min<std::size_t>(plain.masks.size(), 3); ++i) {
    EXPECT_TRUE(whole_mask(viewed, i) == put_back(whole_mask(plain, i), shown, 0));
  }
}

const Task with_masks = {.kind = TaskKind::detect,
                         .boxes = "box[0, :, *, *]",
                         .scores = "cls[0, :, *, *]",
                         .keypoints = "cls[0, :6, *, *]",
                         .mask_coefficients = "cls[0, :3, *, *]",
                         .mask_prototypes = "protos"};

TEST(View, BoxesKeypointsAndMasksComeBackInTheStoredFrame) {
  using testing::FloatNear;
  for_each_view(with_masks, [](const Results& viewed, const Results& plain, const auto& shown) {
    ASSERT_GT(std::ranges::count(plain.mask_pixels, 1), 100);
    ASSERT_EQ(viewed.scores, plain.scores);
    for (std::size_t i = 0; i < plain.boxes.size(); ++i) {
      const auto [ax, ay] = stored_point(shown, plain.boxes[i].x0, plain.boxes[i].y0);
      const auto [bx, by] = stored_point(shown, plain.boxes[i].x1, plain.boxes[i].y1);
      EXPECT_THAT(
          viewed.boxes[i],
          testing::FieldsAre(FloatNear(std::min(ax, bx), 1e-3), FloatNear(std::min(ay, by), 1e-3),
                             FloatNear(std::max(ax, bx), 1e-3), FloatNear(std::max(ay, by), 1e-3)));
    }
    for (std::size_t i = 0; i < plain.keypoints.size(); i += plain.keypoint_size) {
      const auto [x, y] = stored_point(shown, plain.keypoints[i], plain.keypoints[i + 1]);
      EXPECT_NEAR(viewed.keypoints[i], x, 1e-3);
      EXPECT_NEAR(viewed.keypoints[i + 1], y, 1e-3);
    }
    expect_masks(viewed, plain, shown);
  });
}

TEST(View, AnOrientedBoxKeepsItsCorners) {
  const Task task = {.kind = TaskKind::detect,
                     .boxes = "box[0, :, *, *]",
                     .scores = "cls[0, :2, *, *]",
                     .angle = "cls[0, 3, *, *]"};
  const auto corner = [](const Results& results) {
    const Box& box = results.boxes.at(0);
    const float across = (box.x1 - box.x0) / 2;
    const float down = (box.y1 - box.y0) / 2;
    const float cosine = std::cos(results.angles[0]);
    const float sine = std::sin(results.angles[0]);
    return std::array{box.x0 + across + across * cosine - down * sine,
                      box.y0 + down + across * sine + down * cosine};
  };
  for_each_view(task, [&](const Results& viewed, const Results& plain, const auto& shown) {
    EXPECT_THAT(corner(viewed),
                testing::Pointwise(testing::FloatNear(1e-3),
                                   stored_point(shown, corner(plain)[0], corner(plain)[1])));
  });
}

TEST(View, AClassMapHasNoClassOutsideTheArea) {
  for (const bool planes : {false, true}) {
    for_each_view(
        {.kind = TaskKind::segment, .scores = "protos", .independent_planes = planes},
        [](const Results& viewed, const Results& plain, const auto& shown) {
          EXPECT_TRUE(viewed.class_map == put_back(plain.class_map, shown, Results::no_class));
          expect_masks(viewed, plain, shown);
        });
  }
}

TEST(View, AMaskMadeLaterIsTheSame) {
  Scene scene(with_masks);
  DecodeOptions options = {.source = stored, .view = {{7, 12, 101, 53}, 90}};
  const Results at_once = scene.frame.decoded_by(scene.decoder, options);
  options.masks = false;
  Results later = scene.frame.decoded_by(scene.decoder, options);
  for (std::size_t i = 0; i < later.masks.size(); ++i) scene.decoder.make_mask(i, later);
  EXPECT_TRUE(later == at_once);
}

TEST(View, IsRefusedIfItDoesNotSuitTheFrame) {
  Scene scene(with_masks);
  const auto decode = [&](Size source, View view) {
    scene.frame.decoded_by(scene.decoder, {.source = source, .view = view});
  };
  EXPECT_ERROR(decode({}, {.turn = 90}), "give the frame's size");
  EXPECT_ERROR(decode(stored, {.turn = 1}), "give 0, 90, 180 or 270");
  EXPECT_ERROR(decode(stored, {{100, 0, 32, 5}}), "outside the frame of 131x90");
  EXPECT_ERROR(decode(stored, {{4, 4, 0, 0}}), "is empty");
}

}  // namespace
}  // namespace amble
