#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <numbers>

#include "host/decode/dense_tail.h"
#include "host/decode/executor.h"
#include "host/decode/stored_decoder.h"
#include "host/program/builder.h"
#include "host/program/direct_program.h"
#include "host/program/selector.h"
#include "support/errors.h"
#include "support/raw_frame.h"

namespace {

std::atomic<std::size_t> allocations;

}  // namespace

// Counts every allocation of this test program.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(size);
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}

[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept {
  std::free(memory);
}

namespace amble {
namespace {

using host::Role;

using ::testing::ElementsAre;

// Rows of cx, cy, w, h, angle and two scores.
Results decode_rows(const std::vector<std::array<double, 7>>& rows, bool oriented,
                    const DecodeOptions& options) {
  test::RawFrame frame(
      {{.name = "t", .shape = {std::ssize(rows), 7}}, {.name = "unused", .shape = {1}}});
  for (std::int64_t i = 0; i < std::ssize(rows) * 7; ++i) frame.set(0, i, rows[i / 7][i % 7]);
  const Task task = {.kind = TaskKind::detect,
                     .boxes = "t[*, :4]",
                     .scores = "t[*, 5:]",
                     .angle = oriented ? "t[*, 4]" : ""};
  Decoder decoder = host::dense_decoder(nullptr, frame.tensors(), task, {100, 50});
  return frame.decoded_by(decoder, options);
}

TEST(Decoder, RotatedNmsUsesThePolygons) {
  constexpr double turn = std::numbers::pi / 4;
  // A square and the same square turned by 45 degrees share an octagon: the IoU is 1 / sqrt(2).
  const std::vector<std::array<double, 7>> squares = {{20, 20, 10, 10, 0.3, 0.9, 0},
                                                      {20, 20, 10, 10, 0.3 + turn, 0.8, 0}};
  EXPECT_EQ(decode_rows(squares, true, {.iou = 0.706f}).boxes.size(), 1);
  EXPECT_EQ(decode_rows(squares, true, {.iou = 0.708f}).boxes.size(), 2);
  // Two bars along one diagonal overlap. Along the other diagonal they lie side by side.
  for (const double angle : {turn, -turn}) {
    const Results bars =
        decode_rows({{20, 20, 30, 2, angle, 0.9, 0}, {23, 23, 30, 2, angle, 0.8, 0}}, true, {});
    EXPECT_EQ(bars.boxes.size(), angle > 0 ? 1 : 2);
    EXPECT_FLOAT_EQ(bars.angles[0], angle);
  }
}

TEST(Decoder, OrientedBoxesKeepTheirShapeInTheSource) {
  const Results results = decode_rows({{2, 20, 10, 4, 1, 0.9, 0}}, true, {.source = {200, 100}});
  EXPECT_EQ(results.boxes.at(0), (Box{-6, 36, 14, 44}));
  EXPECT_FLOAT_EQ(results.angles[0], 1);
}

TEST(Decoder, OptionsChangeFromCallToCall) {
  const std::vector<std::array<double, 7>> rows = {{20, 20, 10, 10, 0, 0.9, 0.6},
                                                   {21, 20, 10, 10, 0, 0.1, 0.5}};
  EXPECT_THAT(decode_rows(rows, false, {}).classes, ElementsAre(0, 1));
  EXPECT_THAT(decode_rows(rows, false, {.conf = 0.5f}).classes, ElementsAre(0));
  EXPECT_THAT(decode_rows(rows, false, {.class_conf = {0.95f}}).scores, ElementsAre(0.5f));
  EXPECT_THAT(decode_rows(rows, false, {.classes = {1}}).scores, ElementsAre(0.5f));
  EXPECT_THAT(decode_rows(rows, false, {.multi_label = true}).scores, ElementsAre(0.9f, 0.6f));
  EXPECT_THAT(decode_rows(rows, false, {.class_agnostic = true}).scores, ElementsAre(0.9f));
  EXPECT_THAT(decode_rows(rows, false, {.max_detections = 1}).scores, ElementsAre(0.9f));
  EXPECT_ERROR(decode_rows(rows, false, {.conf = NAN}), "from 0 to 1");
}

TEST(Decoder, TheBestClassIsChosenByScoreAndNotByCode) {
  host::Builder builder;
  host::ByRole<std::vector<host::Value>> columns;
  for (int c = 0; c < 20; ++c) {
    columns[Role::scores].push_back(builder.apply(kernels::Op::sigmoid, builder.load(0, {0, c})));
  }
  columns[Role::boxes].assign(4, builder.constant(1));
  const host::RowProgram program = {.task = TaskKind::detect,
                                    .inputs = {{"t", {1, 20}}},
                                    .detections = {1, {builder.finish({0}, columns)}}};
  test::RawFrame frame({{"t", ElementType::int8, {1, 20}}});
  frame.fill(0, -5);
  frame.set(0, 2, 18);  // Both sigmoids are 1.0f.
  frame.set(0, 17, 20);
  Decoder decoder = host::stored_decoder(host::serialize(program), frame.tensors(),
                                         {.kind = TaskKind::detect}, {});
  EXPECT_THAT(frame.decoded_by(decoder).classes, ElementsAre(2));
}

TEST(Decoder, AllocatesNothingAfterWarmUp) {
  const Quantization unit = {{1 / 255.0f}};
  const std::vector<TensorSpec> tensors = {
      test::in_device_layout({"box", ElementType::uint8, {1, 4, 8, 12}, {{0.3f}}}, 2),
      test::in_device_layout({"cls", ElementType::uint8, {1, 20, 8, 12}, unit}, 2),
      test::in_device_layout({"protos", ElementType::int8, {1, 3, 16, 24}, unit}, 0)};
  const Task detect = {.kind = TaskKind::detect,
                       .boxes = "box[0, :, *, *]",
                       .scores = "cls[0, :, *, *]",
                       .keypoints = "cls[0, :6, *, *]",
                       .mask_coefficients = "cls[0, :3, *, *]",
                       .mask_prototypes = "protos"};
  for (const Task& task :
       {detect, Task{.kind = TaskKind::segment, .scores = "cls"},
        Task{.kind = TaskKind::segment, .scores = "cls", .independent_planes = true},
        Task{.kind = TaskKind::classify, .scores = "cls[0, *, 0, 0]"}, Task{}}) {
    const std::size_t at_start = allocations;
    Decoder decoder = host::dense_decoder(nullptr, tensors, task, {96, 64});
    const std::array frames = {test::RawFrame(tensors, 1), test::RawFrame(tensors, 2)};
    const std::array buffers = {frames[0].buffers(), frames[1].buffers()};
    Results results;
    const auto decode_frames = [&](int count) {
      for (int i = 0; i < count; ++i) {
        decoder.decode(buffers[i % 2], results,
                       {.conf = i % 3 == 0 ? 0.5f : 0.98f, .source = {192, 100}});
      }
    };
    decode_frames(12);
    const std::size_t warm = allocations;
    decode_frames(120);
    EXPECT_GT(warm, at_start);
    EXPECT_EQ(allocations, warm);
    EXPECT_NE(results, (Results{.task = task.kind, .size = results.size}));
  }
}

TEST(Decoder, CopiesAreIndependent) {
  const test::RawFrame frame({{"t", ElementType::uint8, {1, 9, 30}, {{0.01f}}}});
  const Task task = {.kind = TaskKind::detect, .boxes = "t[0, :4, *]", .scores = "t[0, 4:, *]"};
  auto original =
      std::make_unique<Decoder>(host::dense_decoder(nullptr, frame.tensors(), task, {}));
  const Results expected = frame.decoded_by(*original);
  Decoder copy = *original;
  original.reset();
  EXPECT_FALSE(expected.boxes.empty());
  EXPECT_EQ(frame.decoded_by(copy), expected);
  Results results;
  EXPECT_ERROR(copy.decode({}, results), "given 0 buffers");
  const std::array short_buffer = {frame.buffers()[0].first(100)};
  EXPECT_ERROR(copy.decode(short_buffer, results), "'t' (uint8 1x9x30) has 100 bytes");
}

TEST(Selector, FollowsNumPy) {
  const auto scores = [](const std::string& selector) {
    const Task task = {.kind = TaskKind::detect, .boxes = "a:[0][0, 0:4, *]", .scores = selector};
    return host::detection_cells(task, {{"a:[0]", {1, 6, 2}}})[Role::scores].columns;
  };
  EXPECT_THAT(scores(" a:[0] [ 0, -1, * ]"), ElementsAre(10));
  EXPECT_THAT(scores("a:[0][:, 4:99, *]"), ElementsAre(8, 10));
  EXPECT_THAT(scores("a:[0][0, ::-2, *]"), ElementsAre(10, 6, 2));
  EXPECT_ERROR(scores("b[0, 1, *]"), "names no output; choose from 'a:[0]' (1x6x2)");
  EXPECT_ERROR(scores("a:[0][0, *]"), "has 2 axes");
  EXPECT_ERROR(scores("a:[0][0, 6, *]"), "index '6' on an axis of 6");
  EXPECT_ERROR(scores("a:[0][0, x, *]"), "entry 'x'");
  EXPECT_ERROR(scores("a:[0][0, 3:3, *]"), "selects nothing");
  EXPECT_ERROR(scores("a:[0][0, *, 1]"), "has 6 rows, but the boxes have 2");
  EXPECT_ERROR(scores("a:[0][0, 1, 1]"), "no row axis");
}

}  // namespace
}  // namespace amble
