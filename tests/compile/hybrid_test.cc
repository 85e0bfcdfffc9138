#include "amble/hybrid.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "graph/onnx_io.h"
#include "models.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using ::testing::ElementsAre;

OnnxModel quantizer() {
  return OnnxModel::parse(
      R"(g (float[N,2,3,3] x) => (int8[N,2,3,3] y) <float s = {0.5}, int8 z = {0}> {
    [quantize] y = QuantizeLinear(x, s, z) })");
}

DeviceModel convolution(const std::string& name) {
  return DeviceModel(
      OnnxModel::parse("g (int8[N,2,3,3] x) => (int32[N,1,3,3] y) <int8[1,2,1,1] w = {1,2}> { [" +
                       name + "] y = ConvInteger(x, w) }"));
}

OnnxModel host(const std::string& signature, const std::string& nodes) {
  return OnnxModel::parse("g (" + signature + ") => (float[] y) {" + nodes + "}");
}

HybridModel two_branches() {
  HybridModel model({quantizer(), convolution("left")});
  model.add(convolution("right"), {"quantize"});
  return model;
}

TEST(HybridModel, ConnectsToOpenOutputsOrNamedLayers) {
  HybridModel model = two_branches();
  EXPECT_THAT(model.input_shapes(), ElementsAre(Shape{2, 3, 3}));
  EXPECT_THAT(model.output_layers(), ElementsAre("left", "right"));
  EXPECT_EQ(model.get_layer("right"), (Layer{"right", "ConvInteger", true, {1, 3, 3}}));
  EXPECT_EQ(model.device_models().size(), 2u);
  model.set_output_order({"right", "left"});
  EXPECT_THAT(model.output_layers(), ElementsAre("right", "left"));
  model.add(host("int32[N,1,3,3] a, int32[N,1,3,3] b",
                 "[join] c = Concat<axis=2>(a, b) [cast] y = Cast<to=1>(c)"));
  EXPECT_THAT(model.output_shapes(), ElementsAre(Shape{1, 6, 3}));
  EXPECT_EQ(model.layers().size(), 5u);
}

TEST(HybridModel, StaysUnchangedWhenItRefuses) {
  HybridModel model = two_branches();
  const std::string fits = "int32[1,1,3,3] a";
  EXPECT_ERROR(model.add(host(fits, "y = Cast<to=1>(a)"), {"left"}), "has no name");
  EXPECT_ERROR(model.add(host(fits, "[left] y = Cast<to=1>(a)"), {"left"}), "two layers");
  EXPECT_ERROR(model.add(host(fits, "[n] b = Neg(a) [n] y = Cast<to=1>(b)"), {"left"}),
               "two layers");
  EXPECT_ERROR(model.add(host(fits, "[n] y = Cast<to=1>(a)")), "1 inputs, but 2 outputs");
  EXPECT_ERROR(model.add(host(fits, "[n] y = Cast<to=1>(a)"), {"lift"}),
               "use one of quantize, left, right");
  EXPECT_ERROR(model.add(host("int32[1,1,3,4] a", "[n] y = Cast<to=1>(a)"), {"left"}), "1x1x3x4");
  EXPECT_ERROR(model.add(convolution("n"), {"left"}), "is int8 1x2x3x3");
  EXPECT_ERROR(model.set_output_order({"left", "left"}), "exactly the layers");
  EXPECT_ERROR(model.get_layer("n"), "no layer 'n'");
  EXPECT_EQ(model.layers(), two_branches().layers());
  EXPECT_THAT(model.output_layers(), ElementsAre("left", "right"));
  EXPECT_ERROR(DeviceModel(host("float[1] a", "[n] y = Relu(a)")), "'a' is not quantized");
  EXPECT_ERROR(HybridModel().generate_inference_model(), "is empty");
}

TEST(HybridModel, OutputsKeepASymbolicBatchOnlyIfEverySubModelHasOne) {
  HybridModel model = two_branches();
  model.set_output_order({"right", "left"});
  ASSERT_EQ(model.outputs().size(), 2u);
  EXPECT_EQ(model.outputs()[1].type, ElementType::int32);
  EXPECT_EQ(model.outputs()[1].shape, (Shape{-1, 1, 3, 3}));
  model.add(host("int32[1,1,3,3] a", "[cast] y = Cast<to=1>(a)"), {"left"});
  EXPECT_EQ(model.outputs()[0].shape, (Shape{1, 1, 3, 3}));
}

TEST(HybridModel, SavesTheModelWithItsPrograms) {
  const test::ScratchDir scratch;
  two_branches().save(scratch / "m.onnx");
  const graph::Node last = graph::read_graph(scratch / "m.onnx").nodes.back();
  EXPECT_EQ(last.attribute<std::string>("program_path", ""), scratch / "m_program_2.bin");
  EXPECT_TRUE(std::filesystem::exists(scratch / "m_program_2.bin"));
}

TEST(HybridModel, MapNamesTheModelThatFails) {
  HybridModel model = two_branches();
  EXPECT_EQ(model.device_models()[0].mode(), std::nullopt);
  model.map("akida", MapMode::minimal);
  EXPECT_EQ(model.device_models()[1].mode(), MapMode::minimal);
  const DeviceModel sine(
      OnnxModel::parse(R"(g (int8[1,2,3,3] x) => (int8[1,2,3,3] y) <float s = {0.3}, int8 z = {0}> {
    a = DequantizeLinear(x, s, z) [wave] b = Sin(a) y = QuantizeLinear(b, s, z) })"));
  model.add(sine, {"quantize"});
  EXPECT_ERROR(model.generate_inference_model(), "map them to one target");
  EXPECT_ERROR(model.map("metis"), "device model 2 of 'HybridModel': Sin 'wave' cannot run");
  EXPECT_ERROR(model.map("versal"), "powers of two");
  EXPECT_EQ(model.device_models()[0].target(), "akida");
}

TEST(HybridModel, CountsTheBytesThatMove) {
  EXPECT_THAT(HybridModel({quantizer(), convolution("conv")}).compute_data_movement(),
              ElementsAre(DataMovement{"conv", true, 18}, DataMovement{"conv", false, 36}));
}

TEST(HybridModel, WritesOneModelWithItsProgramsBesideIt) {
  const test::ScratchDir scratch;
  HybridModel model = two_branches();
  model.set_output_order({"right", "left"});
  const graph::Graph graph =
      graph::parse_graph(model.generate_inference_model(scratch.path()), "generated");
  ASSERT_EQ(graph.nodes.size(), 3u);
  EXPECT_EQ(graph.nodes[2].op, "DeviceInt32");
  EXPECT_EQ(graph.outputs[0], graph.nodes[2].outputs[0]);
  const std::string path = graph.nodes[2].attribute<std::string>("program_path", "");
  EXPECT_EQ(path, scratch / "program_2.bin");
  EXPECT_EQ(graph::read_graph(path).nodes.at(0).name, "right");

  EXPECT_ERROR(convolution("c").generate_inference_model(scratch / "alone.txt"),
               "must end in .bin");
  EXPECT_EQ(
      graph::parse_graph(convolution("c").generate_inference_model(scratch / "alone.bin"), "alone")
          .nodes.size(),
      1u);
  EXPECT_TRUE(std::filesystem::exists(scratch / "alone.bin"));
}

TEST(HybridModel, IsWhatThePartitionerGives) {
  const test::ScratchDir scratch;
  const graph::Graph graph = test::model_from(test::small_detector);
  write_file(scratch / "model.onnx", graph::serialize_graph(graph));
  HybridModel model = HybridModel::partition(scratch / "model.onnx",
                                             {.calibration = test::random_samples(graph, 2)});
  ASSERT_EQ(model.device_models().size(), 1u);
  EXPECT_EQ(model.compute_data_movement().at(2).bytes, 20 * 8 * 16);
  model.map("metis");
  model.add(host("float[1,24,128] a", "[best] y = ReduceMax(a)"));
  EXPECT_THAT(model.output_shapes(), ElementsAre(Shape{1, 1}));
  EXPECT_EQ(graph::parse_graph(model.generate_inference_model(scratch.path()), "generated").inputs,
            graph.inputs);
}

}  // namespace
}  // namespace amble
