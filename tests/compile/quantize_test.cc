#include <gmock/gmock.h>

#include <cmath>

#include "amble/verify.h"
#include "base/element.h"
#include "base/files.h"
#include "base/strings.h"
#include "compile/compiler.h"
#include "compile/quantize/device_graph.h"
#include "compile/quantize/scales.h"
#include "formats/amble/package_format.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "graph/onnx_rules.h"
#include "graph/session.h"
#include "models.h"
#include "support/errors.h"
#include "support/paths.h"
#include "verify/compare_results.h"

namespace amble {
namespace {

using compiler::Compiled;
using graph::Graph;
using graph::Node;
using plan::Plan;
using verifier::Tally;

using test::model_from;
using test::relative_error;
using test::run_parts;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Compile : public ::testing::Test {
 protected:
  std::filesystem::path save(const Graph& graph, const std::string& name = "model.onnx") {
    write_file(scratch / name, graph::serialize_graph(graph));
    return scratch / name;
  }

  Compiled parts_of(const Graph& graph, const std::string& target = "generic", int samples = 8) {
    return compiler::compile_parts(
        save(graph), {.target = target, .calibration = test::random_samples(graph, samples)},
        false);
  }

  // The error of the first output on a calibration sample.
  static double error_of(const Graph& graph, const Compiled& compiled) {
    const std::vector<Tensor> inputs = test::random_samples(graph, 1).get(0).tensors;
    return relative_error(run_parts({{.graph = graph}}, inputs)[0],
                          run_parts(compiled.parts, inputs)[0]);
  }

  test::ScratchDir scratch;
  test::Messages messages;
};

const char* const layers = R"(
  g (float[1,8,12,10] x, float[8,8,3,3] w_a, float[8] w_scale, float[8] w_shift, float[8] w_mean,
     float[8,1,3,3] w_b, float[8,1,1] w_bias, float[16,4,2,2] w_up, float[6,4] w_c, float[6] w_d) => (float[] y)
  <float[8] variance = {1,2,3,4,1,2,3,4}> {
    a = Conv<pads=[1,1,1,1]>(x, w_a)
    normal = BatchNormalization(a, w_scale, w_shift, w_mean, variance)
    active = Relu(normal)
    b = Conv<group=8, pads=[1,1,1,1]>(active, w_b)
    biased = Add(b, w_bias)
    both = Concat<axis=1>(biased, active)
    up = ConvTranspose<strides=[2,2]>(both, w_up)
    pooled = GlobalMaxPool(up)
    flat = Flatten(pooled)
    y = Gemm<transB=1>(flat, w_c, w_d)
  })";

TEST_F(Compile, FoldsNormalizationAndBiasesExactly) {
  const Graph graph = model_from(layers);
  const compiler::SourceModel source = compiler::read_source(save(graph), {});
  EXPECT_EQ(source.graph.nodes.size(), graph.nodes.size() - 2);
  EXPECT_LT(error_of(graph, {.parts = {{.graph = source.graph}}}), 1e-5);
}

TEST_F(Compile, GivesEachLayerOneSpelling) {
  const std::string ramp = "s = Add(x, three) r = Clip(s, zero, six) ";
  const std::string centred = "m = ReduceMean(x, last) d = Sub(x, m) p = Pow(d, two) ";
  // From x to v, which a layer reads, and the operators that are left of that.
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"i = Identity(x) d, mask = Dropout(i) v = Sum(d, x)", "Add"},
      {"v = Div(x, six)", "Mul"},
      {ramp + "v = Div(r, six)", "HardSigmoid"},
      {ramp + "p = Mul(x, r) v = Div(p, six)", "HardSwish"},
      {ramp + "g = Div(r, six) v = Mul(g, x)", "HardSwish"},
      {ramp + "p = Mul(x, r) v = Div(p, three)", "Add Clip Mul Mul"},
      {"g = HardSigmoid<alpha=0.16666667>(x) v = Mul(x, g)", "HardSwish"},
      {"g = HardSigmoid(x) v = Mul(x, g)", "HardSigmoid Mul"},
      {"m = ReduceMean(x, plane) s = Shape(x) e = Expand(m, s) v = Mul(x, e)",
       "GlobalAveragePool Mul"},
      {"m = ReduceMean<keepdims=0>(x, plane) p = MatMul(m, w_d) q = Add(w_b, p) v = Unsqueeze(q, "
       "plane)",
       "GlobalAveragePool Flatten Gemm Unsqueeze"},
      {"m = GlobalMaxPool(x) s = Squeeze(m, plane) p = MatMul(s, w_d) v = Unsqueeze(p, plane)",
       "GlobalMaxPool Flatten Gemm Unsqueeze"},
      {centred + "q = ReduceMean(p, last) e = Add(q, two) r = Sqrt(e) v = Div(d, r)",
       "LayerNormalization"},
      {centred + "q = ReduceMean(p, last) e = Add(q, two) r = Sqrt(e) v = Div(x, r)",
       "ReduceMean Sub Pow ReduceMean Add Sqrt Div"},
      {"c = Conv(x, w_k, w_b) m = Mul(c, w_c) v = Add(m, w_c)", "Conv"},
      {"c = ConvTranspose(x, w_k) m = Mul(c, w_c) v = Add(m, w_c)", "ConvTranspose"},
      {R"(v = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, w_k))", "Conv"},
      {R"(v = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w_k))", "Conv"},
      {R"(v = AveragePool<auto_pad="SAME_UPPER", kernel_shape=[2,3]>(x))", "AveragePool"},
  };
  for (const auto& [body, expected] : spellings) {
    const Graph graph = model_from(R"(
      g (float[1,4,6,7] x, float[4,4,3,3] w_k, float[4,4] w_d, float[4] w_b, float[4,1,1] w_c, float[2,4,1,1] w_y) => (float[] y)
      <float zero = {0}, float two = {2}, float three = {3}, float six = {6}, int64[2] plane = {3,2}, int64[1] last = {-1}>
      {)" + body + " y = Conv(v, w_y) }");
    const Graph spelled = compiler::read_source(save(graph), {}).graph;
    graph::check_graph(spelled);
    std::vector<std::string> ops;
    for (const Node& node : spelled.nodes) {
      ops.push_back(node.op);
      EXPECT_FALSE(node.attributes.contains("auto_pad")) << body;
    }
    EXPECT_EQ(join(ops, " "), expected + " Conv") << body;
    EXPECT_LT(error_of(graph, {.parts = {{.graph = spelled}}}), 1e-5) << body;
  }
}

TEST_F(Compile, KeepsAnAttentionMaskInFloat) {
  const Graph graph = model_from(R"(
    g (float[1,4,64] x, float[64,64] w_a) => (float[] y) <float[4] mask = {0,0,0,-10000}> {
      q = MatMul(x, w_a)
      k = Transpose<perm=[0,2,1]>(x)
      logits = MatMul(q, k)
      masked = Add(logits, mask)
      weights = Softmax(masked)
      y = MatMul(weights, x)
    })");
  write_file(scratch / "own.json", test::profile(R"("call_cost": 0, "byte_cost": 0,
      "operators": [{"ops": ["MatMul", "Transpose", "Add", "Softmax"]}])"));
  const Compiled compiled = parts_of(graph, scratch / "own.json");
  EXPECT_TRUE(compiled.parts[0].on_device);
  EXPECT_LT(error_of(graph, compiled), 0.05);
}

TEST_F(Compile, NamesTheModelThatOnnxRuntimeCannotRun) {
  const Graph graph = model_from(R"(g (float[1,4] x) => (float[] y) <float far = {1000}> {
    scaled = Mul(x, far) places = Cast<to=7>(scaled) y = Gather<axis=1>(x, places) })");
  EXPECT_ERROR(parts_of(graph), "model.onnx': ONNX Runtime cannot run the graph");
}

TEST_F(Compile, QuantizesEveryLayerInTheTargetsStyle) {
  const Graph graph = model_from(layers);
  for (const char* target : {"generic", "versal", "hailo8"}) {
    const Compiled compiled = parts_of(graph, target);
    const compiler::Part& core = compiled.parts.at(0);
    ASSERT_TRUE(core.on_device);
    graph::check_graph(core.graph);
    compiler::require_supported(core.graph, compiler::load_target(target));
    EXPECT_GT(error_of(graph, compiled), 1e-4) << target;
    EXPECT_LT(error_of(graph, compiled), 0.04) << target;
    const compiler::Flow flow(core.graph);
    for (const Node& node : core.graph.nodes) {
      if (flow.multiply_adds(node) == 0) continue;
      EXPECT_EQ(core.graph.constant(flow.producer(node.inputs[1])->inputs[0])->type,
                ElementType::int8);
    }
  }
  const Graph core = parts_of(graph, "versal").parts[0].graph;
  for (const Node& node : core.nodes) {
    if (!graph::is_rounding(node)) continue;
    int exponent = 0;
    EXPECT_EQ(std::frexp(to_doubles(*core.constant(node.inputs[1])).at(0), &exponent), 0.5);
    const Tensor& zero = *core.constant(node.inputs[2]);
    EXPECT_THAT(to_doubles(zero), ElementsAre(zero.type == ElementType::uint8 ? 128 : 0));
  }
}

TEST_F(Compile, CorrectsBiasesForTheRoundingOfWeights) {
  // Beside the weight 127, the 0.4s round to 0, which loses 0.4 of each of two inputs that are 1.
  const Graph graph = model_from(R"(g (float[1,4,2,2] x) => (float[] y)
      <float[2,4,1,1] w = {127,0.4,0.4,0, 127,0.4,0.4,0}> { y = Conv(x, w) })");
  std::vector<double> values(16, 1);
  std::fill_n(values.begin(), 4, 0);
  Tensor input = make_tensor(ElementType::float32, {1, 4, 2, 2}, values);
  input.name = "x";
  const Samples samples = {1, [&](int) { return Sample{.tensors = {input}}; }};
  const Compiled compiled = compiler::compile_parts(save(graph), {.calibration = samples}, false);
  ASSERT_TRUE(compiled.parts[0].on_device);
  EXPECT_NEAR(to_doubles(run_parts(compiled.parts, {input})[0])[0], 0.8, 0.01);
}

TEST_F(Compile, SpendsNoCodesOnLogitsThatASigmoidFlattens) {
  const Graph graph = model_from(R"(g (float[1,2,8,8] x) => (float[] y)
      <float[2,2,1,1] w = {32,0,0,32}, float[2] b = {-28,-28}> { logits = Conv(x, w, b) y = Sigmoid(logits) })");
  // The logits span -60 to 4, in steps of 0.25 under a plain range.
  EXPECT_NEAR(parts_of(graph).parts[0].outputs.at(0).quantization.scales[0], 13.0 / 255, 0.002);
}

TEST_F(Compile, TakesFloat16) {
  const Graph graph =
      model_from(R"(g (float16[1,2,2,2] x) => (float16[] y) <float[2,2,1,1] w = {1,2,3,4}> {
    half = Cast<to=10>(w)
    y = Conv(x, half)
  })");
  const Graph wide = model_from(
      "g (float[1,2,2,2] x) => (float[] y) <float[2,2,1,1] w = {1,2,3,4}> { y = Conv(x, w) }");
  const Compiled compiled = parts_of(graph);
  EXPECT_TRUE(compiled.parts[0].on_device);
  EXPECT_LT(error_of(wide, compiled), 0.02);
}

const char* const quantized = R"(g (float[1,2,4,4] x) => (float[] y)
    <float xs = {0.0123}, int8 xz = {5}, int8[2,2,1,1] w = {100,-50,3,90}, float[2] ws = {0.01,0.02},
     float cs = {0.007}, int8 low = {-128}, float far = {600}, float ps = {4.2}, float ss = {0.004}> {
  xq = QuantizeLinear(x, xs, xz)
  xd = DequantizeLinear(xq, xs, xz)
  wd = DequantizeLinear<axis=0>(w, ws)
  c = Conv(xd, wd)
  cq = QuantizeLinear(c, cs, low)
  cd = DequantizeLinear(cq, cs, low)
  p = Mul(cd, far)
  pq = QuantizeLinear(p, ps, low)
  pixels = DequantizeLinear(pq, ps, low)
  s = Sigmoid(cd)
  sq = QuantizeLinear(s, ss, low)
  scores = DequantizeLinear(sq, ss, low)
  both = Concat<axis=1>(pixels, scores)
  bq = QuantizeLinear(both, ps, low)
  y = DequantizeLinear(bq, ps, low)
})";

TEST_F(Compile, KeepsAModelsOwnScalesButNotARuinousOne) {
  const Graph graph = model_from(quantized);
  const Compiled compiled = parts_of(graph, "generic", 0);
  EXPECT_EQ(compiled.parts[0].inputs[0].quantization, (Quantization{{0.0123f}, {5}}));
  EXPECT_EQ(compiled.parts[0].outputs[0].quantization, (Quantization{{0.007f}, {-128}}));
  EXPECT_THAT(messages.text(), HasSubstr("a shared scale in the model has ruined its scores"));
  EXPECT_LT(error_of(graph::cut_graph(graph, {"x"}, {"both"}), compiled), 1e-7);
}

TEST_F(Compile, KeepsAClampThatAForeignScaleImplied) {
  const Graph graph = graph::cut_graph(model_from(quantized), {"x"}, {"cd"});
  EXPECT_LT(error_of(graph, parts_of(graph, "versal", 0)), 0.03);
  EXPECT_THAT(messages.text(), HasSubstr("cannot use 2 of the model's own scales"));
}

TEST_F(Compile, GivesAFloatCoreTheActivationsThatItsScalesImplied) {
  // With the zero point 0, the codes span 0 to 5.1 or 0 to 6.
  for (const auto& [step, highest] : {std::pair{0.02, 8.0}, {6.0 / 255, 6.0}}) {
    const Graph graph = model_from(text(R"(g (float[1,2,1,2] x) => (float[] y)
        <float[2,2,1,1] w = {{1,0,0,1}}, float s = {{{}}}, uint8 z = {{0}}> {{
      c = Conv(x, w) q = QuantizeLinear(c, s, z) d = DequantizeLinear(q, s, z) y = Conv(d, w) }})",
                                        step));
    write_parts(save(graph), scratch / "parts", {.task = Task{}});
    Tensor input = make_tensor(ElementType::float32, {1, 2, 1, 2}, {-3, 0, 2, 8});
    input.name = "x";
    const Graph core = graph::read_graph(scratch / "parts" / "core.onnx");
    EXPECT_THAT(to_doubles(run_parts({{.graph = core}}, {input})[0]),
                ElementsAre(0, 0, 2, highest));
  }
}

TEST(Session, KeepsFloatWeightsBetweenRoundedValues) {
  // In 8 bits, the weight 0.25 would be 0 beside the 100.
  const Graph graph = model_from(R"(g (uint8[1,2,1,1] x) => (uint8[1,1,1,1] y)
      <float[1,2,1,1] w = {100,0.25}, float s = {1}, uint8 z = {0}>
      { d = DequantizeLinear(x, s, z) c = Conv(d, w) y = QuantizeLinear(c, s, z) })");
  std::vector<Tensor> outputs;
  graph::Session(graph).run(std::array{make_tensor(ElementType::uint8, {1, 2, 1, 1}, {1, 200})},
                            outputs);
  EXPECT_THAT(to_doubles(outputs.at(0)), ElementsAre(150));
}

TEST_F(Compile, RunsRoundedLayersOfAnyWidthAsTheirGraphsSay) {
  for (const int width : {17, 24, 31, 51}) {
    const Graph graph = model_from(text(
        "g (float[1,3,8,8] x, float[{},3,1,1] w_a) => (float[] y) {{ y = Conv(x, w_a) }}", width));
    const Graph core = parts_of(graph).parts.at(0).graph;
    const std::vector<Tensor> inputs = test::random_samples(graph, 1).get(0).tensors;
    std::vector<Tensor> outputs;
    graph::Session(core).run(inputs, outputs);
    EXPECT_LT(relative_error(run_parts({{.graph = core}}, inputs)[0], outputs[0]), 2e-3) << width;
  }
}

TEST_F(Compile, SaysThatIntegerOperatorsStayOnTheHost) {
  compiler::read_source(save(model_from(R"(g (uint8[1,2] x) => (uint8[1,1] y)
      <uint8[2,1] w = {1,2}, float s = {0.5}, uint8 z = {0}>
      { y = QLinearMatMul(x, s, z, w, s, z, s, z) })")),
                        {});
  EXPECT_THAT(messages.text(), HasSubstr("such as QLinearMatMul, which stay on the host"));
}

TEST_F(Compile, RefusesWhatItCannotQuantize) {
  EXPECT_ERROR(parts_of(model_from(layers), "generic", 0), "give --calibrate");
  EXPECT_ERROR(
      parts_of(model_from("g (float[4] x) => (uint8[4] y) { y, s, z = DynamicQuantizeLinear(x) }")),
      "a new scale for every frame");
  const std::filesystem::path model = save(model_from(layers));
  EXPECT_ERROR(compile(model, model), "is also an input");
  const Samples wrong =
      test::random_samples(model_from("g (float[1,5] x) => (float[] y) { y = Neg(x) }"), 1);
  EXPECT_ERROR(compiler::compile_parts(model, {.calibration = wrong}, false),
               "is 1x5, but must be 1x8x12x10");
}

TEST_F(Compile, StopsWhenCancelledAndWritesNothing) {
  const Graph graph = model_from(layers);
  Samples samples = test::random_samples(graph, 9);
  std::vector<int> steps;
  samples.progress = [&](int done) { return steps.emplace_back(done) < 2; };
  EXPECT_ERROR(compile(save(graph), scratch / "out", {.task = Task{}, .calibration = samples}),
               "cancelled");
  EXPECT_THAT(steps, ElementsAre(1, 2));
  EXPECT_FALSE(std::filesystem::exists(scratch / "out"));
}

TEST_F(Compile, AddsAGateOnlyWhereTheTargetCanAndItPays) {
  const Graph graph = model_from(test::small_detector);
  CompileOptions options{.task = test::small_detector_task,
                         .calibration = test::random_samples(graph, 2),
                         .trial = false};
  const auto plan_for = [&](const char* target) {
    options.target = target;
    return compiler::make_plan(compiler::compile_parts(save(graph), options, true));
  };
  const Plan plan = plan_for("hailo8");
  ASSERT_EQ(plan.gate_hints.size(), 1u);
  EXPECT_EQ(plan.gate_hints[0].tensor, "class");
  EXPECT_EQ(plan.tensor(plan.gate_hints[0].maxima).quantization, plan.tensor("class").quantization);
  EXPECT_EQ(buffer_size(plan.tensor(plan.gate_hints[0].maxima)), 128);
  EXPECT_THAT(plan_for("metis").gate_hints, IsEmpty());
  EXPECT_THAT(plan_for("mla").gate_hints, IsEmpty());
}

TEST_F(Compile, VerifyBlamesTheStepThatIsWrong) {
  const Graph graph = model_from(test::small_detector);
  std::vector<std::uint8_t> pixels(50 * 40 * 3);
  std::ranges::generate(pixels, std::mt19937(2));
  const Samples photos = {
      1, [&](int) { return Sample{{PixelFormat::bgr, {50, 40}, {pixels.data()}}}; }};
  const std::filesystem::path package = scratch / "model.amble";
  compile(save(graph), package,
          {.task = test::small_detector_task, .calibration = photos, .trial = false});
  const Plan plan = formats::read_package(package);
  const auto failures = [&](const Plan& changed) {
    formats::write_package(changed, package);
    std::vector<std::string> steps;
    for (const Check& check : verify(package, scratch / "model.onnx", photos).checks) {
      if (!check.passed()) steps.push_back(check.step);
    }
    return steps;
  };
  const auto with_constant = [&](const std::string& file, const std::string& name, double value) {
    Graph part = graph::parse_graph(plan.files.at(file), file);
    part.set_constant(name, make_tensor(ElementType::float32, {}, {value}));
    Plan changed = plan;
    changed.files[file] = graph::serialize_graph(part);
    return changed;
  };
  EXPECT_THAT(failures(plan), IsEmpty());
  Plan swapped = plan;
  swapped.preprocessing->color = ColorOrder::bgr;
  EXPECT_THAT(failures(swapped), ElementsAre("preprocessing"));
  EXPECT_THAT(failures(with_constant("tail.onnx", "stride", 41)), ::testing::Contains("split"));
  EXPECT_THAT(failures(with_constant("core.onnx", "features_scale", 50)),
              ElementsAre("quantization"));
  EXPECT_ERROR(verify(package, save(model_from(layers), "other.onnx"), photos), "compiled from");
}

TEST(CompareResults, ExcusesOnlyTiesAndSlack) {
  const Results first{.task = TaskKind::segment, .size = {3, 1}, .class_map = {0, 0, 0}};
  const Results second{.task = TaskKind::segment, .size = {3, 1}, .class_map = {0, 1, 1}};
  const Tensor scores = make_tensor(ElementType::float32, {1, 2, 1, 3}, {1, 0.5, 1, 0, 0.5, 0});
  Tally pixels;
  verifier::count_changed_pixels(first, second, &scores, 1e-5f, pixels);
  EXPECT_EQ(pixels.differing, 1);

  const Results box{
      .task = TaskKind::detect, .scores = {0.9f}, .classes = {1}, .boxes = {{0, 0, 9, 9}}};
  Results moved = box;
  moved.boxes[0].y1 += 0.1f;
  Tally strict;
  Tally loose;
  verifier::count_differences(box, moved, 0.25f, {}, strict);
  verifier::count_differences(box, moved, 0.25f, {.pixel = 0.2f}, loose);
  EXPECT_EQ(strict.share(), 1);
  EXPECT_EQ(loose.share(), 0);
}

}  // namespace
}  // namespace amble
