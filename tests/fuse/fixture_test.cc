// A distribution head on a 96x64 input with one object in it, put through faults that users of
// other tools have met.
#include <gtest/gtest.h>

#include <algorithm>

#include "base/element.h"
#include "fuse/tails.h"
#include "host/decode/stored_decoder.h"
#include "support/errors.h"
#include "support/instruction_sets.h"

namespace amble::test {
namespace {

using ::testing::HasSubstr;

struct Fixture {
  DistributionHead head;
  int label = 7;
  int row = 3;
  int column = 9;
  std::vector<ElementType> types = std::vector(6, ElementType::int8);
  unsigned layout = 0;

  int lowest_code(std::size_t tensor) const {
    return static_cast<int>(code_range(types[tensor]).lowest);
  }

  std::vector<TensorSpec> tensors() const {
    std::vector<TensorSpec> specs = float_inputs(head.tail());
    for (std::size_t i = 0; i < specs.size(); ++i) {
      specs[i].type = types[i];
      specs[i].quantization = i % 2 == 0 ? Quantization{{0.25f}, {lowest_code(i) + 128}}
                                         : Quantization{{1 / 255.0f}, {lowest_code(i)}};
      specs[i] = in_device_layout(specs[i], layout);
    }
    return specs;
  }

  RawFrame frame(bool with_object = true) const {
    RawFrame result(tensors());
    for (std::size_t i = 0; i < 6; ++i) result.fill(i, lowest_code(i) + (i % 2 == 0 ? 128 : 0));
    const int width = head.size.width / 8;
    const auto at = [&](int channel) {
      return (channel * (head.size.height / 8) + row) * width + column;
    };
    if (with_object) result.set(1, at(label), lowest_code(1) + 230);
    for (int side = 0; side < 4; ++side) result.set(0, at(side * 16 + 2), lowest_code(0) + 255);
    return result;
  }

  Decoder decoder(std::vector<TensorSpec> specs, Engine engine = Engine::fused) const {
    return fuse::make_decoder(head.tail(), std::move(specs), head.task(), head.size, engine);
  }

  Reference answer(Box box = {60, 12, 92, 44}) const { return {{{{box}, 230 / 255.0, label}}}; }

  void expect_answer(Engine engine = Engine::fused) const {
    Decoder own = decoder(tensors(), engine);
    expect_detections(frame().decoded_by(own), answer());
  }
};

TEST(Fixture, OneDetectionOnEveryEngineAndInstructionSet) {
  const Fixture fixture;
  fixture.expect_answer(Engine::onnxruntime);
  for_each_instruction_set([&] { fixture.expect_answer(); });
}

TEST(Fixture, OnlyThePassingRowSurvivesInEveryLayout) {
  for (unsigned layout = 0; layout < device_layout_count; ++layout) {
    SCOPED_TRACE(layout);
    const Fixture fixture{.layout = layout};
    Decoder decoder = fixture.decoder(fixture.tensors());
    expect_detections(fixture.frame().decoded_by(decoder), fixture.answer());
    EXPECT_EQ(work_of(decoder).survivors, 1);
    EXPECT_TRUE(fixture.frame(false).decoded_by(decoder).boxes.empty());
    EXPECT_EQ(work_of(decoder).survivors, 0);
  }
}

TEST(Fixture, StoredProgramNeedsNoGraph) {
  const Fixture fixture{.layout = 2};
  const std::string program =
      fuse::stored_row_program(fixture.head.tail(), fixture.head.task()).value();
  Decoder decoder =
      host::stored_decoder(program, fixture.tensors(), fixture.head.task(), fixture_size);
  expect_detections(fixture.frame().decoded_by(decoder), fixture.answer());
}

TEST(Fixture, ADamagedProgramIsRefusedOrStaysInItsBuffers) {
  const Fixture fixture{.head = {.classes = 2}, .label = 1};
  const Task task = fixture.head.task();
  const std::string program = fuse::stored_row_program(fixture.head.tail(), task).value();
  const RawFrame frame = fixture.frame();
  int refused = 0;
  for (std::size_t place = 0; place < program.size(); place += 41) {
    EXPECT_ERROR(host::deserialize(program.substr(0, place)), "ends early");
    std::string damaged = program;
    damaged[place] ^= 0x55;
    const std::string error = error_of([&] {
      Decoder decoder = host::stored_decoder(damaged, frame.tensors(), task, fixture_size);
      frame.decoded_by(decoder, {.conf = 0});
    });
    EXPECT_THAT(error, ::testing::Not(HasSubstr("internal")));
    refused += error != "no error" ? 1 : 0;
  }
  EXPECT_GT(refused, 100);
}

TEST(Fixture, ElementTypesMayDifferByOutput) {
  using enum ElementType;
  Fixture{.types = std::vector(6, uint8)}.expect_answer();
  Fixture{.types = std::vector(6, uint16), .layout = 6}.expect_answer();
  Fixture{.types = {int16, uint8, int8, uint16, uint8, int16}, .layout = 8}.expect_answer();
}

TEST(Fixture, BuffersMayComeInAnyOrder) {
  const Fixture fixture{.head = {.classes = 8}};
  const RawFrame frame = fixture.frame();
  const std::string program =
      fuse::stored_row_program(fixture.head.tail(), fixture.head.task()).value();
  std::vector<int> order = {0, 1, 2, 3, 4, 5};
  do {
    std::vector<TensorSpec> tensors;
    std::vector<Bytes> buffers;
    for (const int i : order) {
      tensors.push_back(frame.tensors()[i]);
      buffers.push_back(frame.buffers()[i]);
    }
    Results results;
    host::stored_decoder(program, tensors, fixture.head.task(), fixture_size)
        .decode(buffers, results);
    expect_detections(results, fixture.answer());
  } while (std::ranges::next_permutation(order).found);
}

TEST(Fixture, AMissingTensorIsAnError) {
  const Fixture fixture;
  std::vector<TensorSpec> tensors = fixture.tensors();
  tensors.pop_back();
  EXPECT_ERROR(fixture.decoder(tensors), "input 'cls32'");
}

TEST(Fixture, EqualShapesNeedNames) {
  for (const int classes : {1, 4, 28, 32, 51, 64}) {
    const Fixture fixture{.head = {.classes = classes}, .label = classes - 1};
    fixture.expect_answer();
    std::vector<TensorSpec> nameless = fixture.tensors();
    for (TensorSpec& tensor : nameless) tensor.name.clear();
    if (classes == 64) {
      EXPECT_ERROR(fixture.decoder(nameless), "ambiguous");
      continue;
    }
    Decoder decoder = fixture.decoder(nameless);
    expect_detections(fixture.frame().decoded_by(decoder), fixture.answer());
  }
}

TEST(Fixture, PortraitTwin) {
  const Fixture fixture{.head = {.size = {64, 96}}, .row = 9, .column = 3};
  Decoder decoder = fixture.decoder(fixture.tensors());
  expect_detections(fixture.frame().decoded_by(decoder), fixture.answer({12, 60, 44, 92}));
}

TEST(Fixture, ResultsComeInTheSourcesPixels) {
  const Fixture fixture;
  Decoder decoder = fixture.decoder(fixture.tensors());
  const auto expect_box = [&](Size source, Fit fit, Box box) {
    expect_detections(fixture.frame().decoded_by(decoder, {.source = source, .fit = fit}),
                      fixture.answer(box));
  };
  expect_box({192, 70}, Fit::letterbox, {120, 0, 184, 60});  // 14 rows above and 15 below.
  expect_box({192, 70}, Fit::top_left, {120, 24, 184, 70});
  expect_box({48, 128}, Fit::stretch, {30, 24, 46, 88});
  expect_box({400, 128}, Fit::crop, {224, 24, 288, 88});
}

TEST(Fixture, DeviceMaximaReplaceTheScan) {
  const Fixture fixture;
  const graph::Graph tail = fixture.head.tail();
  EXPECT_THAT(fuse::gateable_inputs(tail, fixture.head.task()),
              ::testing::ElementsAre("cls8", "cls16", "cls32"));
  std::vector<TensorSpec> tensors = fixture.tensors();
  tensors.push_back({"best8", ElementType::int8, {1, 1, 8, 12}, tensors[1].quantization});
  Decoder decoder = fuse::make_decoder(tail, tensors, fixture.head.task(), fixture_size,
                                       Engine::fused, {{"best8", "cls8"}});
  EXPECT_THAT(decoder.explain(),
              HasSubstr("96 rows: scans 1 byte a row of 'best8' from code -64 up"));
  RawFrame maxima({tensors.back()});
  maxima.fill(0, -128);
  maxima.set(0, 3 * 12 + 9, 102);
  const RawFrame frame = fixture.frame();
  std::vector<Bytes> buffers = frame.buffers();
  buffers.push_back(maxima.buffers()[0]);
  Results results;
  decoder.decode(buffers, results);
  expect_detections(results, fixture.answer());
}

TEST(Fixture, ExplainsItsScan) {
  const Fixture fixture;
  EXPECT_THAT(fixture.decoder(fixture.tensors()).explain({.conf = 0.5f}),
              HasSubstr("24 rows: scans 80 bytes a row of 'cls16' from code 0 up"));
}

}  // namespace
}  // namespace amble::test
