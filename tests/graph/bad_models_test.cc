// Models that come from elsewhere. tests/cli/test_bad_onnx.py has those that text cannot express.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/element.h"
#include "base/error.h"
#include "base/files.h"
#include "graph/onnx_io.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using graph::Graph;

namespace fs = std::filesystem;
using ::testing::ElementsAre;

std::string repeated(const std::string& part, int count) {
  std::string whole;
  for (int i = 0; i < count; ++i) whole += part;
  return whole;
}

Graph parse_file_text(const std::string& source) {
  return graph::parse_graph(source, "a.onnx");
}

Graph with_nodes(const std::string& nodes, const std::string& constants = "int64[1] n = {5}") {
  return parse_file_text(
      text("g (float[1,1,4,4] x) => (float[] y) <{}> {{ {} }}", constants, nodes));
}

// `functions` are "NAME (a) => (b) { ... }", and the graph calls the first, which is F0.
Graph with_functions(const std::vector<std::string>& functions, const std::string& call = "") {
  std::string source = R"(<opset_import: ["": 18, "f": 1]> g (bool x) => (bool y) { y = f.F0)";
  source += call + "(x) }";
  for (const std::string& function : functions) {
    source += R"(<domain: "f", opset_import: ["": 18, "f": 1]> )" + function;
  }
  return parse_file_text(source);
}

// F0 calls F1 twice, and so on down to `last`.
std::vector<std::string> doubling(int levels, const std::string& last) {
  std::vector<std::string> functions;
  functions.reserve(levels + 1);
  for (int i = 0; i < levels; ++i) {
    functions.push_back(text("F{0} (a) => (b) {{ t = f.F{1}(a) b = f.F{1}(t) }}", i, i + 1));
  }
  functions.push_back(text("F{} (a) => (b) {{ {} }}", levels, last));
  return functions;
}

TEST(BadModel, IsNoModel) {
  EXPECT_ERROR(parse_file_text(""), "'a.onnx': it is not an ONNX model");
  EXPECT_ERROR(parse_file_text("hello"), "'a.onnx': it is not an ONNX model");
  const std::string whole = graph::serialize_graph(with_nodes("y = Neg(x)"));
  EXPECT_ERROR(parse_file_text(whole.substr(0, whole.size() / 2)), "cut short");
}

TEST(BadModel, HasAnUnknownVersion) {
  const std::string graph = "g (float[1] x) => (float[1] y) { y = Neg(x) }";
  EXPECT_ERROR(parse_file_text(R"(<opset_import: ["": 99]>)" + graph), "opset 99");
  EXPECT_ERROR(parse_file_text(R"(<opset_import: ["ai.onnx": 0]>)" + graph), "opset 0");
  EXPECT_ERROR(parse_file_text("<ir_version: 99>" + graph), "IR version 99");
}

TEST(BadModel, HasBadNames) {
  EXPECT_ERROR(with_nodes("y = Neg(z) z = Neg(y)"), "topologically sorted");
  EXPECT_ERROR(with_nodes("y = Neg(nothing)"), "'nothing'");
  EXPECT_ERROR(with_nodes("y = Neg(x) y = Neg(x)"), "'y'");
  EXPECT_ERROR(with_nodes(std::string(20'000, 'n') + " = Neg(x)"), "limit of 16384 bytes");
  const std::string message =
      test::error_of([] { with_nodes("y = Neg(" + std::string(100'000, 'n') + ")"); });
  EXPECT_THAT(message, ::testing::EndsWith("export it again"));
  EXPECT_LT(message.size(), 1000u);
}

TEST(BadModel, HasNodesThatDoNotFitTheirInputs) {
  EXPECT_ERROR(with_nodes("y = Conv(x)"), "input size 1");
  EXPECT_ERROR(with_nodes("y, z = Neg(x)"), "output size 2");
  EXPECT_ERROR(with_nodes("y = Gemm(x, x)"), "Gemm 'y' cannot take");
  EXPECT_ERROR(with_nodes("y = Reshape(x, n)"), "does not fill 5");
  EXPECT_ERROR(with_nodes("y = Concat<axis=7>(x, x)"), "Concat 'y' cannot take");
  EXPECT_ERROR(with_nodes("y = Conv(x, w)", "float[1,2,1,1] w = {1,1}"), "do not fit");
  EXPECT_ERROR(with_nodes("y = GatherElements(x, n)"), "wrong rank");
  EXPECT_ERROR(with_nodes("y = ScatterND(x, i, x)", "int64 i = {0}"), "wrong rank");
  EXPECT_ERROR(with_nodes("y = Trilu(x, k)", "int64 k = {-9223372036854775807}"), "diagonal");
  EXPECT_ERROR(with_nodes(R"(y = Einsum<equation="ijkl,ijkl">(x, ""))"), "no name");
  EXPECT_ERROR(with_nodes("y = MaxPool<kernel_shape=[9,9]>(x)"), "would be negative");
}

TEST(BadModel, HasSizesThatInferenceWouldTrust) {
  const std::string pool = "MaxPool<kernel_shape=[2,2], strides=[0,0]>(x)";
  EXPECT_ERROR(with_nodes("y = " + pool), "MaxPool 'y' has 0 in 'strides'");
  EXPECT_ERROR(with_nodes(text("y = Loop(n, \"\") <body = b (int64 i, bool c) => (bool c, float[] "
                               "r) {{ r = {} }}>",
                               pool)),
               "MaxPool 'r' has 0 in 'strides'");
  EXPECT_ERROR(with_nodes("y = Conv<group=0>(x, x)"), "0 in 'group'");
  EXPECT_ERROR(with_nodes("y = DepthToSpace<blocksize=4294967296>(x)"), "'blocksize'");
  EXPECT_ERROR(with_nodes("y = Split<num_outputs=2000000000>(x)"), "'num_outputs'");
}

TEST(BadModel, HasAFusedOperatorWithBadAttributes) {
  EXPECT_ERROR(parse_file_text(R"(<opset_import: ["": 18, "com.microsoft": 1]>
      g (float[1,1,2,2] x) => (float[] y) { y = com.microsoft.FusedConv<strides=[0,0]>(x, x) })"),
               "has 0 in 'strides'");
}

TEST(BadModel, TrainsInsideASubgraph) {
  EXPECT_ERROR(with_nodes(R"(y = Loop(n, "") <body = b (int64 i, bool c) => (bool c, float[] r) {
                 r, m, v = BatchNormalization<training_mode=1>(x, x, x, x, x) }>)"),
               "evaluation mode");
}

TEST(BadModel, HasShapesPastTheLimits) {
  const auto with_input = [](const std::string& shape) {
    return parse_file_text(text("g (float[{}] x) => (float[] y) {{ y = Neg(x) }}", shape));
  };
  EXPECT_ERROR(with_input("4294967296,4294967296"), "limit of 536870912 elements");
  EXPECT_ERROR(with_input("0,4294967296,4294967296"), "limit of 536870912 elements");
  EXPECT_ERROR(with_input(repeated("1,", 32) + "1"), "33 axes");
  EXPECT_ERROR(parse_file_text("g (int64[500000000] s) => (float[] y) { y = ConstantOfShape(s) }"),
               "limit of 32 axes");
}

TEST(BadModel, HasConstantsOfAnotherSize) {
  EXPECT_ERROR(with_nodes("y = Add(x, w)", "float[4] w = {1}"), "'w' holds 4 bytes");
  EXPECT_ERROR(with_nodes("y = Add(x, w)", "float[-1] w = {1}"), "'w' has a negative size");
  EXPECT_ERROR(with_nodes("y = Constant<value = float[4] {1}>()"), "float32 4 takes 16");
}

TEST(BadModel, DividesByZero) {
  EXPECT_ERROR(with_nodes("y = QuantizeLinear(x, s)", "float s = {0}"), "has the scale 0");
  EXPECT_ERROR(with_nodes("nan = Div(s, s) y = QuantizeLinear(x, nan)", "float s = {0}"), "nan;");
  EXPECT_ERROR(with_nodes("zero = Sub(n, n) y = Mod(n, zero)"), "Mod 'y' divides integers by 0");
}

TEST(BadModel, FoldsIntoTooMuch) {
  const std::string constants =
      "int64[2] big = {20000,20000}, float[1,1] one = {1}, int64 a = {1}, int64 b = {400000000}";
  for (const char* node :
       {"ConstantOfShape(big)", "Tile(one, big)", "Expand(one, big)", "Range(a, b, a)"}) {
    EXPECT_ERROR(with_nodes(text("y = {}", node), constants), "limit of 268435456 bytes");
  }
  EXPECT_ERROR(with_nodes("y, s = amble.Grid<strides=[1], size=30000>()"), "4194304 cells");
}

TEST(BadModel, IsReadWithoutFoldingWhatWouldTakeHours) {
  const Graph graph =
      with_nodes("image = ConstantOfShape(large) y = MaxPool<kernel_shape=[500,500]>(image)",
                 "int64[4] large = {1,1,1000,1000}");
  ASSERT_EQ(graph.nodes.size(), 1u);
  EXPECT_EQ(graph.nodes[0].op, "MaxPool");
}

TEST(BadModel, CallsItself) {
  EXPECT_ERROR(with_functions({"F0 (a) => (b) { b = f.F0(a) }"}), "calls itself");
  EXPECT_ERROR(with_functions({R"(F0 (a) => (b) {
    b = If(a) <then_branch = t () => (bool r) { r = f.F0(a) }, else_branch = e () => (bool a) {}>
  })"}),
               "calls itself");
  const std::string harmless = "F0 (a) => (b) { b = Not(a) }";
  EXPECT_ERROR(with_functions({harmless, harmless}), "'F0' twice");
}

TEST(BadModel, InlinesIntoTooMuch) {
  EXPECT_EQ(with_functions(doubling(3, "b = Not(a)")).nodes.size(), 8u);
  EXPECT_ERROR(with_functions(doubling(40, "b = Not(a)")), "limit of 200000 nodes");
  const std::string weights = repeated("1,", 9999) + "1";
  EXPECT_ERROR(with_functions(doubling(14, "b = Constant<value_floats=[" + weights + "]>()")),
               "limit of 268435456 bytes");
  // Each function hands on a subgraph that holds the one that it was given twice.
  const std::string twice = "If(a) <then_branch: graph = @body, else_branch: graph = @body>";
  std::vector<std::string> functions;
  functions.reserve(20);
  for (int i = 0; i < 20; ++i) {
    const std::string call = text("f.F{}(a) <body = t () => (bool r) {{ r = {} }}>", i + 1, twice);
    functions.push_back(text("F{} <body> (a) => (b) {{ b = {} }}", i, i < 19 ? call : twice));
  }
  EXPECT_ERROR(with_functions(functions, "<body = t () => (bool r) { r = Not(x) }>"), "limit of");
}

TEST(BadModel, NestsTooDeeply) {
  EXPECT_ERROR(parse_file_text(std::string(100'000, '{')), "limit of 64");
  EXPECT_ERROR(parse_file_text("g (" + repeated("seq( # )\n", 100'000)), "limit of 64");
  EXPECT_ERROR(
      parse_file_text("g () => () {" + repeated(R"(y = F<s = "}>}>", a = g () => () {)", 1000)),
      "limit of 64");
}

TEST(BadModel, HasTooManyParts) {
  EXPECT_ERROR(with_nodes(repeated("y=A()", 200'001)), "limit of 200000 nodes");
  EXPECT_ERROR(parse_file_text(std::string((1 << 24) + 1, ' ')), "bytes for ONNX text");
  // IR version 8, then graphs that protobuf would merge, each with one empty node.
  const std::string graph("\x3A\x02\x0A\x00", 4);
  EXPECT_ERROR(parse_file_text("\x08\x08" + repeated(graph, 200'001)), "limit of 200000 nodes");
}

class ExternalData : public ::testing::Test {
 protected:
  ExternalData() {
    for (const char* file : {"model/w.bin", "model/deep/w.bin", "model2/w.bin", "blobs/w"}) {
      write_file(scratch / file, {reinterpret_cast<const char*>(weights.data()), 12});
    }
  }

  static std::string model(const std::string& location, const std::string& keys) {
    return text(R"(g (float[2] x) => (float[2] y) <float[2] w = ["location": "{}", {}]>
                   {{ y = Mul(x, w) }})",
                location, keys);
  }

  std::vector<double> read(const std::string& location,
                           const std::string& keys = R"("offset": "4")") const {
    write_file(scratch / "model/m.txt", model(location, keys));
    return to_doubles(*graph::read_graph(scratch / "model/m.txt").constant("w"));
  }

  const test::ScratchDir scratch;
  const std::vector<float> weights = {0, 3, 4};
};

TEST_F(ExternalData, IsReadFromTheModelsFolder) {
  fs::create_symlink("deep/w.bin", scratch / "model/link.bin");
  for (const char* location : {"w.bin", "./deep/w.bin", "link.bin"}) {
    EXPECT_THAT(read(location), ElementsAre(3, 4));
  }
  write_file(scratch / "model/odd.bin", "!" + read_file(scratch / "model/w.bin"));
  EXPECT_THAT(read("odd.bin", R"("offset": "5")"), ElementsAre(3, 4));
  EXPECT_THAT(read("w.bin", R"("length": "8", "checksum": "0")"), ElementsAre(0, 3));
}

TEST_F(ExternalData, IsReadThroughTheLinksOfADownloadCache) {
  write_file(scratch / "blobs/m", model("cached.bin", R"("offset": "4")"));
  fs::create_symlink("../blobs/m", scratch / "model/cached.txt");
  fs::create_symlink("../blobs/w", scratch / "model/cached.bin");
  EXPECT_THAT(to_doubles(*graph::read_graph(scratch / "model/cached.txt").constant("w")),
              ElementsAre(3, 4));
}

TEST_F(ExternalData, IsNeverReadFromElsewhere) {
  fs::create_symlink("../model2/w.bin", scratch / "model/link.bin");
  fs::create_directory_symlink("../model2", scratch / "model/folder");
  for (const char* location :
       {"../model2/w.bin", "deep/../../model2/w.bin", "link.bin", "folder/w.bin"}) {
    EXPECT_ERROR(read(location), "outside its own folder");
  }
  EXPECT_ERROR(read((scratch / "model/w.bin").string()), "outside its own folder");
  fs::create_hard_link(scratch / "model2/w.bin", scratch / "model/hard.bin");
  EXPECT_ERROR(read("hard.bin"), "hard link");
  EXPECT_ERROR(parse_file_text(model("w.bin", R"("offset": "4")")), "another file");
}

TEST_F(ExternalData, MustBeARegularFile) {
  ASSERT_EQ(mkfifo((scratch / "model/pipe").c_str(), 0600), 0);
  EXPECT_ERROR(read("pipe"), "not a regular file");
  EXPECT_ERROR(read("deep"), "not a regular file");
  EXPECT_ERROR(read("none.bin"), "copy that file beside the model");
  EXPECT_ERROR(read(""), "no file name");
}

TEST_F(ExternalData, MustFitItsFileAndItsShape) {
  EXPECT_ERROR(read("w.bin", R"("offset": "40")"), "past the end");
  EXPECT_ERROR(read("w.bin", R"("offset": "8", "length": "18446744073709551612")"), "past the end");
  EXPECT_ERROR(read("w.bin", R"("offset": "-4")"), "offset or length");
  EXPECT_ERROR(read("w.bin", R"("length": "8 bytes")"), "offset or length");
  EXPECT_ERROR(read("w.bin", R"("length": "12")"), "'w' holds 12 bytes");
  EXPECT_ERROR(read("w.bin", R"("__class__": "x")"), "unknown key '__class__'");
  write_file(scratch / "model/m.txt",
             R"(g () => (double[] w) <double[300000000] w = ["location": "w.bin"]> {})");
  EXPECT_ERROR(graph::read_graph(scratch / "model/m.txt"), "limit of 2147483647 bytes");
}

}  // namespace
}  // namespace amble
