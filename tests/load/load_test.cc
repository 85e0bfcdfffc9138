#include "amble/load.h"

#include <cmath>

#include "amble/package.h"
#include "base/element.h"
#include "base/files.h"
#include "formats/amble/package_format.h"
#include "load/open_plan.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using Codes = std::vector<std::int8_t>;

class Loading : public testing::Test {
 protected:
  std::filesystem::path write_graph(const std::string& name, const std::string& body) const {
    write_file(folder_ / name, R"(<ir_version: 8, opset_import: ["" : 18]>)" + body);
    return folder_ / name;
  }

  // A classifier of three classes, padded to four, in a batch of two.
  std::filesystem::path write_classifier() const {
    write_graph("post.txt",
                "g (float[1,3,1,1] x) => (float[1,3] y) { f = Flatten(x) y = Softmax(f) }");
    write_file(folder_ / "task.json", R"({"task": "classify", "scores": "y[0, :]"})");
    write_file(folder_ / "manifest.json",
               R"({"input_shapes": [[2, 4, 6, 3]], "quantize_params": [[1, 0]],
        "output_shapes": [[2, 1, 1, 4]], "n_padded_ch_outputs": [[0, 1]],
        "dequantize_params": [[0.5, 2]], "postprocess_graph": "post.txt"})");
    return folder_.path();
  }

  static Results decode(Decoder decoder, const std::vector<Codes>& codes, int sample = 0) {
    std::vector<Bytes> buffers;
    buffers.reserve(codes.size());
    for (const Codes& buffer : codes) buffers.push_back(std::as_bytes(std::span(buffer)));
    Results results;
    decoder.decode(buffers, results, {.sample = sample});
    return results;
  }

  test::ScratchDir folder_;
  const Codes logits_ = {0, 0, 0, 127, 2, 6, 4, 127};  // The second sample is 0, 2 and 1.
};

TEST_F(Loading, EveryPostambleChoiceGivesTheGraphsResult) {
  const std::filesystem::path build = write_classifier();
  const Parameters three = {{"num_classes", 3.0}};
  const double sum = 1 + std::exp(1) + std::exp(2);
  for (const std::optional<Postamble>& choice :
       {std::optional<Postamble>{}, std::optional(Postamble{}),
        std::optional(Postamble{"ClassificationPostamble", "", three}),
        std::optional(Postamble{"", "ClassificationPostamble", three})}) {
    const Decoder decoder = load_decoder(build, {.postamble = choice});
    EXPECT_EQ(decoder.fused(), !choice);
    const Results results = decode(decoder, {logits_}, 1);
    EXPECT_THAT(results.classes, ElementsAre(1, 2, 0));
    EXPECT_NEAR(results.scores.at(0), std::exp(2) / sum, 1e-6);
  }
  EXPECT_ERROR(
      load_decoder(build,
                   {.postamble = Postamble{"ClassificationPostamble", "", {{"num_classes", 4.0}}}}),
      "needs one output of 4 classes");
}

TEST_F(Loading, UsersKernelsGetTheirSlotsDataAndAreStoredByName) {
  register_kernel("Scaled", [](const KernelSetup& setup) -> Kernel {
    EXPECT_EQ(setup.model_size, (Size{6, 4}));
    return [gain = std::get<double>(setup.parameters.at("gain"))](auto inputs, auto& outputs) {
      std::vector<double> values = to_doubles(inputs[0]);
      for (double& value : values) value *= gain;
      outputs = {make_tensor(ElementType::float32, {3}, values)};
    };
  });
  register_fused_kernel("Codes", [](const KernelSetup& setup) -> FusedKernel {
    EXPECT_EQ(buffer_size(setup.outputs.at(0)), 4);
    return [](auto inputs, auto& outputs) {
      const auto code = [&](int i) { return std::to_integer<int>(inputs[0][i]) * 1.0; };
      outputs = {make_tensor(ElementType::float32, {1, 3}, {code(1), code(2), code(3)})};
    };
  });
  const std::filesystem::path build = write_classifier();
  const Postamble scaled{.kernel = "Scaled", .parameters = {{"gain", 10.0}}};
  formats::write_package(load::open_plan(build, {.postamble = scaled}).plan, folder_ / "m.amble");
  EXPECT_THAT(decode(open_decoder(folder_ / "m.amble"), {logits_}, 1).scores,
              ElementsAre(20, 10, 0));
  const Decoder fused = load_decoder(build, {.postamble = Postamble{.fused_kernel = "Codes"}});
  EXPECT_THAT(decode(fused, {logits_}, 1).scores, ElementsAre(127, 6, 4));
  EXPECT_ERROR(load_decoder(build, {.postamble = Postamble{.kernel = "Codes"}}),
               "no kernel is registered as 'Codes'");
}

TEST_F(Loading, APreambleFoldsIntoThePreprocessor) {
  write_file(folder_ / "manifest.json",
             R"({"input_shapes": [[1, 1, 2, 16]], "quantize_params": [[1, -130]],
      "input_shapes_original": [[1, 3, 2, 4]], "n_padded_ch_inputs": [[0, 0, 0, 0, 0, 0, 0, 4]],
      "output_shapes": [[1, 1, 1, 4]], "dequantize_params": [[1, 0]], "preprocess_graph": "pre.txt"})");
  write_graph("pre.txt",
              "g (float[1,3,2,4] x) => (float[1,12,1,2] y) { y = SpaceToDepth<blocksize = 2>(x) }");
  Preprocessor preprocessor =
      load_preprocessor(folder_.path(), {.preprocessing = Preprocessing{.std = {1, 1, 1}}});
  std::vector<std::uint8_t> pixels(24);
  for (int i = 0; i < 24; ++i) pixels[i] = 130 + i;
  Codes codes(32);
  preprocessor.run({PixelFormat::rgb, {4, 2}, {pixels.data()}},
                   std::as_writable_bytes(std::span(codes)));
  EXPECT_EQ(Codes(codes.begin() + 16, codes.end()),
            (Codes{6, 7, 8, 9, 10, 11, 18, 19, 20, 21, 22, 23, -128, -128, -128, -128}));

  write_graph("pre.txt",
              "g (float[1,3,2,4] x) => (float[1,12,1,2] y) { e = Exp(x) y = SpaceToDepth<blocksize "
              "= 2>(e) }");
  const plan::Plan plan = load::open_stages(folder_.path()).plan;
  plan::check_plan(plan, "p");
  EXPECT_EQ(plan.stages.at(0).kind, plan::StageKind::graph);
  EXPECT_ERROR(load_preprocessor(folder_.path()), "does more than move and scale pixels");
}

TEST_F(Loading, TheCallersTensorsBindByNameOrShapeButNeverByGuess) {
  const auto tail =
      write_graph("t.txt", "g (float[1,2] a, float[1,2] b) => (float[1,2] y) { y = Sub(a, b) }");
  LoadOptions options{
      .task = Task{},
      .tensors = {{"b", ElementType::int8, {1, 2}}, {"", ElementType::int8, {1, 2}}}};
  EXPECT_THAT(to_doubles(decode(load_decoder(tail, options), {{1, 2}, {10, 20}}).tensors.at(0)),
              ElementsAre(9, 18));
  options.tensors[0].name = "c";
  EXPECT_ERROR(load_decoder(tail, options), "which of 'c' (int8 1x2), 'output_1'");
  EXPECT_ERROR(load_decoder(tail), "run 'amble compile'");
}

// Three heads of one shape. Two are joined and split again before one of them meets its Sigmoid.
class Source : public Loading {
 protected:
  static TensorSpec head(std::string name, Shape shape, bool probabilities) {
    return {std::move(name),
            ElementType::int8,
            std::move(shape),
            {{probabilities ? 1 / 256.0f : 0.25f}, {probabilities ? -128 : 0}}};
  }

  std::vector<double> outputs(const std::vector<Codes>& codes) {
    std::vector<double> values;
    for (const Tensor& tensor : decode(load_decoder(model_, options_), codes).tensors) {
      for (const double value : to_doubles(tensor)) values.push_back(value);
    }
    return values;
  }

  LoadOptions options_{.task = Task{}};
  const std::filesystem::path model_ = write_graph("model.txt", R"(
      g (float[1,1,2,4] photo) => (float[1,2] boxes, float[1,3] scores, float[1,1,2,1] mask) {
        box = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(photo)
        near = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(photo)
        far = GlobalMaxPool(photo)
        joined = Concat<axis = 3>(box, near, far)
        flat = Flatten(joined)
        sizes = Constant<value_ints = [2, 3]>()
        raw, logits = Split<axis = 1>(flat, sizes)
        boxes = Neg(raw)
        scores = Sigmoid(logits)
        column = AveragePool<kernel_shape = [1, 4]>(photo)
        mask = Sigmoid(column)
      })");
};

TEST_F(Source, RangesTellHeadsApartAndNoSigmoidRunsTwice) {
  options_.tensors = {head("p", {1, 1, 1, 2}, true), head("q", {1, 1, 1, 2}, false),
                      head("r", {1, 1, 1, 1}, false), head("s", {1, 1, 2, 1}, false),
                      head("spare", {1, 7}, true)};
  const test::Messages messages;
  const double one = 1 / (1 + std::exp(-1));
  EXPECT_THAT(outputs({{-64, 64}, {4, 8}, {4}, {0, 4}, Codes(7)}),
              Pointwise(DoubleNear(1e-6), {-1.0, -2.0, 0.25, 0.75, one, 0.5, one}));
  EXPECT_THAT(messages.text(), HasSubstr("'p' is 'near' of the source, as probabilities"));
  EXPECT_THAT(messages.text(), HasSubstr("'s' is 'column'"));
  EXPECT_THAT(messages.text(), HasSubstr("'spare' is not needed"));
}

TEST_F(Loading, TheRangeOrASampleTellsWhetherTheDeviceRanASilu) {
  const auto model = write_graph("m.txt", R"(g (float[1,1,2,4] photo) => (float[1,1,1,2] y) {
      x = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(photo) s = Sigmoid(x) y = Mul(x, s) })");
  const auto first_value = [&](std::int32_t zero_point, const Codes& codes, bool with_sample) {
    write_file(folder_ / "sample", std::string(codes.begin(), codes.end()));
    const LoadOptions options{
        .task = Task{},
        .tensors = {{"out", ElementType::int8, {1, 1, 1, 2}, {{0.125f}, {zero_point}}}},
        .sample = with_sample ? folder_ / "sample" : ""};
    return to_doubles(decode(load_decoder(model, options), {codes}).tensors.at(0))[0];
  };
  const double silu_of_one = 1 / (1 + std::exp(-1));
  EXPECT_EQ(first_value(-126, {-118, 0}, false), 1);
  EXPECT_NEAR(first_value(-50, {-42, 0}, false), silu_of_one, 1e-6);
  EXPECT_EQ(first_value(0, {8, -2}, true), 1);
  EXPECT_NEAR(first_value(0, {8, -20}, true), silu_of_one, 1e-6);
  EXPECT_ERROR(first_value(0, {8, 0}, false), "--bind out=x or --bind out=y");
}

TEST_F(Source, ADoubtAsksForABinding) {
  options_.tensors = {head("p", {1, 1, 1, 2}, false), head("q", {1, 1, 1, 2}, false),
                      head("r", {1, 1, 1, 1}, true), head("s", {1, 1, 2, 1}, true)};
  EXPECT_ERROR(load_decoder(model_, options_), "holds which of 'box', 'near'");
  options_.bind = {{"p", "near"}};
  EXPECT_THAT(outputs({{0, 0}, {4, 8}, {64}, {-64, 0}}),
              Pointwise(DoubleNear(1e-6), {-1.0, -2.0, 0.5, 0.5, 0.75, 0.25, 0.5}));
  options_.bind = {{"p", "far"}};
  EXPECT_ERROR(load_decoder(model_, options_), "no tensor of that name with the size");
}

}  // namespace
}  // namespace amble
