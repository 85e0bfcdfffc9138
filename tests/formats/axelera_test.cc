#include "formats/axelera/manifest.h"

#include "amble/padding.h"
#include "base/files.h"
#include "base/layout.h"
#include "formats/model_files.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using json::Json;
using plan::Plan;

using testing::ElementsAre;

class Axelera : public testing::Test {
 protected:
  void set(std::string_view key, std::string_view value) {
    manifest_.set(key, Json::parse(value, key));
  }

  Plan read(const std::string& path = "") {
    write_file(folder_ / "manifest.json", manifest_.dump());
    return formats::read_plan(formats::find_model(folder_ / path));
  }

  test::ScratchDir folder_;
  Json manifest_ = Json::parse(R"({"input_shapes": [[1, 6, 16, 4]], "output_shapes": [[1, 2, 3, 8]],
      "quantize_params": [[0.5, -130]], "dequantize_params": [[0.25, 7]],
      "n_padded_ch_inputs": [[0, 0, 1, 1, 2, 9, 0, 1]],
      "n_padded_ch_outputs": [[0, 0, 0, 0, 0, 0, 1, 2]]})",
                               "m");
};

TEST_F(Axelera, ReadsVersion1WithoutOriginalShapesOrTypes) {
  const Plan plan = read();
  const TensorSpec& input = plan.tensor(plan.inputs.at(0));
  EXPECT_EQ(input.shape, (Shape{1, 3, 4, 5}));
  EXPECT_THAT(input.quantization.zero_points, ElementsAre(-130));
  EXPECT_EQ(buffer_size(input), 6 * 16 * 4);
  EXPECT_EQ(address_of(input.layout, {0, 2, 3, 4}), (4 * 16 + 6) * 4 + 2);
  const PaddedForm form = padded_form(input).value();
  EXPECT_EQ(form.shape, (Shape{1, 6, 16, 4}));
  EXPECT_EQ(form.unpadded_shape, (Shape{1, 4, 5, 3}));
  EXPECT_EQ(form.padding, (std::vector<Padding>{{0, 0}, {1, 1}, {2, 9}, {0, 1}}));
  EXPECT_THAT(form.axes, ElementsAre(0, 2, 3, 1));
  const TensorSpec& output = plan.tensor(plan.outputs.at(0));
  EXPECT_EQ(output.shape, (Shape{1, 5, 2, 3}));
  EXPECT_EQ(address_of(output.layout, {0, 4, 1, 2}), 5 * 8 + 5);
}

TEST_F(Axelera, ShortPaddingListsMeanTheSame) {
  set("n_padded_ch_inputs", "[[0, 0, 1, 2, 3, 4]]");
  const Plan plan = read();
  set("n_padded_ch_inputs", "[[1, 3, 2, 4]]");
  set("n_padded_ch_outputs", "[[0, 0, 1, 2]]");
  EXPECT_EQ(read().tensors, plan.tensors);
  set("n_padded_ch_outputs", "[null]");
  EXPECT_EQ(read().tensors[1].shape, (Shape{1, 8, 2, 3}));
}

TEST_F(Axelera, OutputsTakeTheirOriginalShapes) {
  set("output_shapes", "[[4, 1, 1, 8], [4, 2, 3, 8], [4, 2, 3, 8]]");
  set("n_padded_ch_outputs", "[[0, 3], [], []]");
  set("dequantize_params", "[[[1, 2, 3, 4, 5], 0], [1, 0], [1, 0]]");
  set("output_shapes_original", "[[1, 5], [4, 2, 3, 8], [1, 8, 6]]");
  const Plan plan = read();
  EXPECT_EQ(plan.tensors[1].shape, (Shape{4, 5}));
  EXPECT_EQ(plan.tensors[1].quantization.axis, 1);
  EXPECT_EQ(address_of(plan.tensors[1].layout, {3, 4}), 28);
  EXPECT_EQ(address_of(plan.tensors[2].layout, {0, 0, 0, 1}), 1);
  EXPECT_EQ(plan.reshapes.at(plan.outputs[2]), (Shape{4, 8, 6}));
}

TEST_F(Axelera, FindsGraphsBehindStalePaths) {
  write_file(folder_ / "post.onnx", "graph");
  for (const char* path : {"post.onnx", "old/post.onnx", "/old/post.onnx", "..\\old\\post.onnx"}) {
    manifest_.set("postprocess_graph", path);
    EXPECT_EQ(read().files.at(formats::postamble_file), "graph");
  }
  set("postamble_graph", R"("")");
  EXPECT_EQ(read().files.size(), 1);
  set("postamble_graph", R"("gone.onnx")");
  EXPECT_ERROR(read(), "names the graph 'gone.onnx', which is missing");
  set("postamble_graph", R"("post.pt2")");
  EXPECT_ERROR(read(), "PyTorch");
}

TEST_F(Axelera, AHiddenSecondInputGetsTheSameBytes) {
  set("quantize_params", "[[0.5, -130], [0.5, -130]]");
  EXPECT_THAT(read().stages[0].inputs, ElementsAre("input_0", "input_0"));
  write_file(folder_ / "model.json",
             R"({"inputs": [{"size": 384}, {"size": 384}], "outputs": [{"size": 48}]})");
  EXPECT_THAT(read("model.json").stages[0].inputs, ElementsAre("input_0", "input_0"));
  set("output_shapes", "[[1, 2, 3, 16]]");
  EXPECT_ERROR(read(), "outputs[0].size is 48, but the manifest's shape takes 96 bytes");
}

TEST_F(Axelera, RefusesWhatCannotBeRight) {
  set("output_shapes_original", "[[1, 6, 2, 3]]");
  EXPECT_ERROR(read(), "output_shapes_original[0] is [1, 6, 2, 3], but the buffer holds 1x2x3x5");
  set("dequantize_params", "[[0, 7]]");
  EXPECT_ERROR(read(), "manifest.json': tensor 'output_0' has scale 0");
  set("dequantize_params", "[]");
  EXPECT_ERROR(read(), "has no scale for tensor 0");
  set("n_padded_ch_outputs", "[[4, 4]]");
  EXPECT_ERROR(read(), "leaves nothing of axis 3");
  set("manifest_version", R"("2.0")");
  EXPECT_ERROR(read(), "manifest version 2.0");
}

TEST_F(Axelera, OpensTheCompiledFolderOfABuild) {
  write_file(folder_ / "quantized/manifest.json", "{}");
  write_file(folder_ / "1/manifest.json", manifest_.dump());
  EXPECT_EQ(formats::find_model(folder_.path()).manifest, "1/manifest.json");
  write_file(folder_ / "4/manifest.json", manifest_.dump());
  EXPECT_ERROR(formats::find_model(folder_.path()),
               "several models (1/manifest.json, 4/manifest.json)");
}

}  // namespace
}  // namespace amble
