#include <gmock/gmock.h>

#include <cmath>

#include "amble/hybrid.h"
#include "amble/verify.h"
#include "base/element.h"
#include "base/files.h"
#include "compile/check/check_model.h"
#include "compile/check/loss.h"
#include "compile/compiler.h"
#include "compile/quantize/device_graph.h"
#include "graph/onnx_io.h"
#include "models.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Repair : public ::testing::Test {
 protected:
  void use(const std::string& text, int samples = 8) {
    graph = test::model_from(text);
    write_file(model, graph::serialize_graph(graph));
    options.calibration = test::random_samples(graph, samples);
  }

  void use_profile(const std::string& members) {
    options.target = scratch / "own.json";
    write_file(options.target, test::profile(members));
  }

  // The first output of the parts, on an input that calibration has not seen.
  Tensor output_of(const std::vector<compiler::Part>& chain) const {
    return test::run_parts(chain, test::random_samples(graph, 100).get(99).tensors)[0];
  }

  double compiled_error() {
    parts = compiler::compile_parts(model, options, false).parts;
    return test::relative_error(output_of({{.graph = graph}}), output_of(parts));
  }

  void expect_verifies() {
    compile(model, package, options);
    for (const Check& check : verify(package, model, options.calibration).checks) {
      EXPECT_TRUE(check.passed()) << check.step;
    }
  }

  test::ScratchDir scratch;
  test::Messages messages;
  std::filesystem::path model = scratch / "model.onnx";
  std::filesystem::path package = scratch / "model.amble";
  graph::Graph graph;
  CompileOptions options{.task = Task{}};
  std::vector<compiler::Part> parts;
};

TEST_F(Repair, WidensNarrowChannelsThatALaterLayerMagnifies) {
  for (const std::string block :
       {"v = Relu(a)", "s = Sigmoid(a) v = Mul(a, s)", "v = HardSwish(a)",
        "c = Conv(x, w) v = Add(a, c)",
        "p = GlobalAveragePool(a) e = Conv(p, faint) s = HardSigmoid(e) v = Mul(a, s)"}) {
    use(R"(g (float[1,2,8,8] x) => (float[] y) <float[2,2,1,1] w = {60,0,0,1}, float[2] b = {1,0.1},
        float[2,2,1,1] faint = {0.01,0,0,1}, float[4,1,1,1] u = {0.02,0.01,1,2}> {
      a = Conv(x, w, b) )" +
        block + " y = Conv<group=2>(v, u) }");
    EXPECT_LT(compiled_error(), 0.04) << block;
    expect_verifies();
  }
  EXPECT_THAT(messages.text(), HasSubstr("widened channels through SiLUs"));
  EXPECT_THAT(messages.text(), HasSubstr("more elementwise nodes on the device"));
}

TEST_F(Repair, LeavesAModelThatLosesLittleAsItIs) {
  use("g (float[1,4,8,8] x, float[4,4,1,1] w_a) => (float[] y) { y = Conv(x, w_a) }", 16);
  EXPECT_LT(compiled_error(), 0.02);
  EXPECT_THAT(messages.text(), HasSubstr("on 4 held-out samples"));
  EXPECT_THAT(messages.text(), Not(HasSubstr("to lower the loss")));
}

TEST_F(Repair, LeavesRoomOnCoarsePlanesForWhatTheSamplesDidNotShow) {
  const auto filled_with = [](double level) {
    std::vector<double> values(std::size_t{32} * 32, level);
    values[5] = 1;  // The input's own range is the same for every level.
    Tensor photo = make_tensor(ElementType::float32, {1, 1, 32, 32}, values);
    photo.name = "x";
    return photo;
  };
  use(R"(g (float[1,1,32,32] x) => (float[] y) <float[1,1,2,2] w = {0.5,0.5,0.5,0.5}> {
    y = Conv<strides=[16,16]>(x, w) })");
  options.calibration = {1, [&](int) { return Sample{.tensors = {filled_with(0.5)}}; }};
  parts = compiler::compile_parts(model, options, false).parts;
  ASSERT_TRUE(parts.front().on_device);
  EXPECT_NEAR(to_doubles(test::run_parts(parts, {filled_with(0.6)})[0]).back(), 1.2, 0.02);
}

const char* const unlike_outputs = R"(g (float[1,2,8,8] x) => (float[] y)
    <float[2,2,1,1] w = {200,100,1,-0.5}> { y = Conv(x, w) })";

TEST_F(Repair, GivesOutputChannelsOfUnlikeRangeTheirOwnScales) {
  use(unlike_outputs);
  compiled_error();
  const auto narrow = [](const Tensor& tensor) {
    const std::vector<double> values = to_doubles(tensor);
    return make_tensor(ElementType::float32, {64}, {values.begin() + 64, values.end()});
  };
  EXPECT_LT(test::relative_error(narrow(output_of({{.graph = graph}})), narrow(output_of(parts))),
            0.08);
  expect_verifies();
}

// Beside the offset that `spoiler` adds, 8 bits leave about one level for the signal, and no factor
// changes that. The last layer has nearly all of the multiply-adds.
const char* const buried_signal = R"(
  g (float[1,1,32,32] x, float[64,1,9,9] w_bulk) => (float[] y)
  <float[1,1,1,1] one = {1}, float[1] up = {200}, float[1] down = {-200}> {
    spoiler = Conv(x, one, up)
    signal = Conv(spoiler, one, down)
    y = Conv(signal, w_bulk)
  })";

TEST_F(Repair, LeavesACheapSensitiveLayerToTheHost) {
  use(buried_signal);
  EXPECT_LT(compiled_error(), 0.03);
  EXPECT_FALSE(parts.front().on_device);
  EXPECT_THAT(messages.text(), HasSubstr("left to the host Conv 'spoiler'"));
  expect_verifies();
}

TEST_F(Repair, CopesWithAClampOnTheHostRightAfterTheDevice) {
  use(R"(g (float[1,4,8,8] x, float[4,4,1,1] w_a) => (float[] y) {
    a = Conv(x, w_a) r = Relu(a) y = Neg(r) })");
  use_profile(R"("quantization": {"type": "int8"}, "operators": [{"ops": ["Conv"]}])");
  EXPECT_LT(compiled_error(), 0.03);
  expect_verifies();
}

TEST_F(Repair, PrefersSixteenBitsToTheHost) {
  for (const char* type : {"int16", "float16"}) {
    use(buried_signal);
    use_profile(text(R"("quantization": {{"type": "int8", "wide_type": "{}"}},
                        "operators": [{{"ops": ["Conv"]}}])",
                     type));
    EXPECT_LT(compiled_error(), 0.08) << type;
    ASSERT_TRUE(parts.front().on_device);
    compiler::require_supported(parts.front().graph, compiler::load_target(options.target));
    expect_verifies();
  }
  EXPECT_THAT(messages.text(), HasSubstr("gave 16-bit activations to Conv 'spoiler'"));
  EXPECT_THAT(messages.text(), Not(HasSubstr("left to the host")));
}

TEST_F(Repair, RefusesWhatItCannotRepairAndNamesTheLayer) {
  use(R"(g (float[1,1,32,32] x) => (float[] y)
      <float[1,1,1,2] pair = {0.5,0.5}, float[1] up = {200}, float[1] down = {-200}> {
    spoiler = Conv(x, pair, up) y = Conv(spoiler, pair, down) })");
  const char* const cause = "the most sensitive layers are Conv 'spoiler'";
  EXPECT_ERROR(compile(model, package, options), cause);
  EXPECT_FALSE(std::filesystem::exists(package));
  EXPECT_ERROR(HybridModel::partition(model, options), cause);
  options.tolerance = 1.5;
  EXPECT_ERROR(compile(model, package, options), "must be from 0 to 1");
  options.tolerance = 1;
  compile(model, package, options);
  EXPECT_FALSE(verify(package, model, options.calibration).checks.at(1).passed());
}

TEST_F(Repair, HoldsAnotherCompilersModelToTheSameCheck) {
  use("g (float[1,4,8,8] x, float[4,4,1,1] w_a) => (float[] y) { y = Conv(x, w_a) }");
  compile(model, package, options);
  Model candidate = load_model(package);
  const auto check = [&] {
    compiler::check_model(compiler::read_source(model, options), candidate,
                          compiler::split_samples(options.calibration), {}, "their program");
  };
  check();
  EXPECT_THAT(messages.text(), HasSubstr("their program has a loss of 0.0"));
  use("g (float[1,4,8,8] x, float[4,4,1,1] w_a) => (float[] y) { n = Neg(x) y = Conv(n, w_a) }");
  EXPECT_ERROR(check(), "their program has a loss of 1.000");
}

TEST(SplitSamples, HoldsOutSomeOnlyWhereThereAreEnough) {
  for (const auto& [count, held] : {std::pair{15, 0}, {16, 4}, {19, 4}, {32, 8}, {1000, 16}}) {
    std::vector<int> fetches(count);
    const compiler::SampleSplit split = compiler::split_samples({count, [&](int index) {
                                                                   ++fetches.at(index);
                                                                   return Sample{};
                                                                 }});
    EXPECT_EQ(split.held_out ? split.check.count : 0, held);
    for (const Samples& part : {split.calibration, split.check}) {
      for (int index = 0; index < part.count; ++index) part.get(index);
    }
    EXPECT_THAT(fetches, ::testing::Each(held > 0 ? 1 : 2));
  }
}

double loss_between(const Results& exact, const Results& rounded, int times = 1) {
  compiler::LossMeter meter(false);
  for (int i = 0; i < times; ++i) meter.add({exact, exact}, {rounded, rounded});
  return meter.loss();
}

TEST(Loss, FollowsADetectorsScoresPlacesAndClasses) {
  const Results exact{
      .task = TaskKind::detect, .scores = {0.8f}, .classes = {1}, .boxes = {{0, 0, 100, 100}}};
  EXPECT_EQ(loss_between(exact, exact), 0);
  Results changed = exact;
  changed.scores = {0.72f};
  EXPECT_NEAR(loss_between(exact, changed, 100), 0.1, 0.002);
  changed.boxes[0].x1 = 80;
  EXPECT_NEAR(loss_between(exact, changed, 100), 0.3, 0.01);
  changed.classes = {2};
  EXPECT_NEAR(loss_between(exact, changed, 100), 1, 0.01);
  EXPECT_NEAR(loss_between(exact, {.task = TaskKind::detect}, 100), 1, 0.01);

  compiler::LostResults counts;
  counts.add(exact, changed);
  counts.add(exact, exact);
  EXPECT_EQ(counts.describe(TaskKind::detect), "1 of 2 sure detections is lost, and 1 is new");
}

TEST(Loss, WeighsASmallClassOfASegmenterLikeALargeOne) {
  Results exact{.task = TaskKind::segment, .size = {10, 10}};
  exact.class_map.resize(100);
  const Results without = exact;
  std::fill_n(exact.class_map.begin(), 5, 1);
  EXPECT_NEAR(loss_between(exact, without), 0.5, 0.03);
}

TEST(Loss, ReadsAClassifiersLogitsAsOdds) {
  const Results exact{.task = TaskKind::classify, .scores = {9, 2, 1}, .classes = {0, 1, 2}};
  EXPECT_LT(
      loss_between(exact, {.task = TaskKind::classify, .scores = {8, 2, 1}, .classes = {0, 3, 4}}),
      0.01);
  EXPECT_GT(
      loss_between(exact, {.task = TaskKind::classify, .scores = {9, 2, 1}, .classes = {1, 0, 2}}),
      0.9);
}

TEST(Loss, SeesOneFlattenedChannelOfARawOutput) {
  std::vector<double> values(16, 200);
  std::fill_n(values.begin(), 8, -1);
  const Results exact{.tensors = {make_tensor(ElementType::float32, {1, 2, 8}, values)}};
  std::fill_n(values.begin(), 8, 0);
  EXPECT_NEAR(
      loss_between(exact, {.tensors = {make_tensor(ElementType::float32, {1, 2, 8}, values)}}),
      std::sqrt(0.5), 1e-6);
}

}  // namespace
}  // namespace amble
