#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <vector>

#include "host/decode/candidate_finder.h"
#include "host/decode/decoder_impl.h"
#include "host/program/direct_program.h"
#include "support/errors.h"
#include "support/raw_frame.h"

namespace amble {
namespace {

using host::Candidate;

constexpr int crowd_rows = 3600;
constexpr int crowd_classes = 300;
constexpr float crowd_conf = 0.8f;

const Task crowd_task = {.kind = TaskKind::detect, .boxes = "t[*, :4]", .scores = "t[*, 4:]"};

// Random bytes, so about 200,000 of the million pairs pass, and thousands share each score.
test::RawFrame crowded_frame() {
  return test::RawFrame(
      {checked({"t", ElementType::uint8, {crowd_rows, 4 + crowd_classes}, {{1 / 256.0f}}})});
}

using Pair = std::tuple<float, int, int>;  // Minus the score, the row and the class.

std::vector<Pair> all_pairs(const test::RawFrame& frame, float conf) {
  const std::span<const std::byte> bytes = frame.buffers()[0];
  std::vector<Pair> pairs;
  for (int row = 0; row < crowd_rows; ++row) {
    for (int label = 0; label < crowd_classes; ++label) {
      const float score =
          std::to_integer<int>(bytes[row * (4 + crowd_classes) + 4 + label]) / 256.0f;
      if (score > conf) pairs.emplace_back(-score, row, label);
    }
  }
  std::ranges::sort(pairs);
  return pairs;
}

std::vector<std::vector<Pair>> batches_of(const test::RawFrame& frame,
                                          const host::CandidateFinder::Query& query,
                                          host::Selection selection = {}) {
  const TensorSpec& spec = frame.tensors()[0];
  const host::RowProgram program = host::direct_program(crowd_task, {{spec.name, spec.shape}});
  const std::vector<host::BoundInput> inputs = {{spec}};
  const std::vector segments = {host::bind_segment(program.detections.segments[0], inputs)};
  host::CandidateFinder finder(segments, selection);
  const std::vector<const std::byte*> tensors = {frame.buffers()[0].data()};
  finder.start({tensors}, query);
  std::vector<std::vector<Pair>> batches;
  for (auto batch = finder.next_batch({tensors}); !batch.empty();
       batch = finder.next_batch({tensors})) {
    batches.emplace_back();
    for (const Candidate& one : batch) {
      batches.back().emplace_back(-one.score, one.place, one.label);
    }
  }
  return batches;
}

std::vector<Pair> joined(const std::vector<std::vector<Pair>>& batches) {
  std::vector<Pair> all;
  for (const auto& batch : batches) all.insert(all.end(), batch.begin(), batch.end());
  return all;
}

TEST(CandidateFinder, BoundedBatchesHoldEveryCandidateInOrder) {
  const test::RawFrame frame = crowded_frame();
  const auto batches = batches_of(frame, {crowd_conf, true, 300});
  ASSERT_GT(batches.size(), 2);
  EXPECT_LT(batches[0].size(), 20'000);
  EXPECT_TRUE(joined(batches) == all_pairs(frame, crowd_conf));
}

TEST(CandidateFinder, AFilterEmptiesNoBatchEarly) {
  const test::RawFrame frame = crowded_frame();
  const DecodeOptions options = {.conf = crowd_conf, .classes = {7}};
  std::vector<Pair> expected = all_pairs(frame, options.conf);
  std::erase_if(expected, [](const Pair& pair) { return std::get<2>(pair) != 7; });
  EXPECT_TRUE(joined(batches_of(frame, {options.conf, true, 300, &options})) == expected);
}

TEST(CandidateFinder, ATopKChoosesAmongAllCandidates) {
  const test::RawFrame frame = crowded_frame();
  std::vector<Pair> expected = all_pairs(frame, crowd_conf);
  EXPECT_TRUE(joined(batches_of(frame, {crowd_conf}, {.pairs = 100})) ==
              std::vector(expected.begin(), expected.begin() + 100));

  std::set<int> best_rows;
  for (std::size_t i = 0; best_rows.size() < 20; ++i) best_rows.insert(std::get<1>(expected[i]));
  std::erase_if(expected, [&](const Pair& pair) { return !best_rows.contains(std::get<1>(pair)); });
  std::vector<Pair> found = joined(batches_of(frame, {crowd_conf, true}, {.rows = 20}));
  std::ranges::sort(found);
  EXPECT_TRUE(found == expected);
}

TEST(DecodeOptions, SlipsAreRefusedWithTheRemedy) {
  const test::RawFrame frame = crowded_frame();
  Decoder decoder = host::dense_decoder(nullptr, frame.tensors(), crowd_task, {});
  EXPECT_ERROR(frame.decoded_by(decoder, {.conf = 25}), "for 25%, give 0.25");
  EXPECT_ERROR(frame.decoded_by(decoder, {.conf = -0.1f}), "from 0 to 1");
  EXPECT_ERROR(frame.decoded_by(decoder, {.iou = 45}), "iou is 45");
  EXPECT_ERROR(frame.decoded_by(decoder, {.class_conf = {0.5f, 2}}), "class_conf is 2");
  EXPECT_ERROR(frame.decoded_by(decoder, {.classes = {300}}), "choose from 0 to 299");
  EXPECT_ERROR(decoder.check({.classes = {-1}}), "class -1");
  EXPECT_ERROR(decoder.check({.class_conf = std::vector(301, 0.5f)}), "class 300");
  EXPECT_TRUE(frame.decoded_by(decoder, {.class_conf = {NAN}}) == frame.decoded_by(decoder));
}

TEST(DecodeOptions, TheFitIsTheDecodersUnlessGiven) {
  test::RawFrame frame({{.name = "t", .shape = {1, 5}}});
  frame.fill(0, 10);
  Decoder decoder = host::dense_decoder(nullptr, frame.tensors(), crowd_task, {20, 20});
  const Box letterboxed = {10, 0, 30, 20};
  EXPECT_EQ(frame.decoded_by(decoder, {.source = {40, 20}}).boxes.at(0), letterboxed);
  decoder.impl().set_fit(Fit::stretch);
  EXPECT_EQ(frame.decoded_by(decoder, {.source = {40, 20}}).boxes.at(0), (Box{10, 5, 30, 15}));
  EXPECT_EQ(frame.decoded_by(decoder, {.source = {40, 20}, .fit = Fit::letterbox}).boxes.at(0),
            letterboxed);
}

}  // namespace
}  // namespace amble
