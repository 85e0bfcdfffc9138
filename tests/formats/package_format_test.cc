#include "formats/amble/package_format.h"

#include "amble/package.h"
#include "base/files.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using formats::FileSet;
using plan::Plan;
using plan::StageKind;

Plan small_plan() {
  const Shape shape = {1, 3, 2, 5};
  const TensorSpec codes{"codes",
                         ElementType::int8,
                         shape,
                         {{0.1f, 0.2f, 0.3f}, {-130, 0, 7}},
                         make_layout(ElementType::int8, shape, "nchwc", {.block = 2}),
                         "joined"};
  const TensorSpec values{"values", ElementType::float32, shape};
  return {.name = "small",
          .target = "generic",
          .tensors = {{"image", ElementType::uint8, shape},
                      codes,
                      values,
                      {.name = "y", .shape = {-1}}},
          .inputs = {"image"},
          .outputs = {"y"},
          .stages = {{"core", StageKind::device, {"image"}, {"codes"}, "c\u00f4re.bin", "x"},
                     {.name = "dequantize",
                      .kind = StageKind::transform,
                      .inputs = {"codes"},
                      .outputs = {"values"},
                      .copies = {{{0, codes}, {0, values}, shape}}},
                     {"tail", StageKind::graph, {"values"}, {"y"}, "tail.onnx"}},
          .files = {{"c\u00f4re.bin", "123456789"}, {"tail.onnx", std::string("a\0b", 3)}},
          .preprocessing = Preprocessing{.size = {5, 2}, .mean = {0.1f, 2, 3}, .channels = {{1}}},
          .task = Task{.kind = TaskKind::classify, .labels = {"a"}},
          .row_program = "rows",
          .gate_hints = {{"values", "codes"},
                         {"codes", "values", host::GateHint::Kind::sum, true, 3, 1, 0.01f, false}},
          .vendor = R"({"extra": [1.0]})",
          .reshapes = {{"values", {1, 30}}}};
}

bool same(const Plan& a, const Plan& b) {
  return formats::package_bytes(a) == formats::package_bytes(b);
}

Plan reread(const std::string& bytes) {
  return formats::read_package(FileSet::archive(bytes, "p.amble"));
}

TEST(Package, KeepsThePlan) {
  const Plan plan = small_plan();
  const test::ScratchDir folder;
  formats::write_package(plan, folder / "p.amble");
  const Plan read = formats::read_package(folder / "p.amble");
  EXPECT_EQ(read.tensors, plan.tensors);
  EXPECT_EQ(read.stages, plan.stages);
  EXPECT_EQ(read.files, plan.files);
  EXPECT_EQ(read.preprocessing, plan.preprocessing);
  EXPECT_EQ(read.vendor, plan.vendor);
  EXPECT_EQ(read.reshapes, plan.reshapes);
  EXPECT_EQ(read.task, plan.task);
  EXPECT_EQ(read.row_program, "rows");
  EXPECT_EQ(read.gate_hints, plan.gate_hints);
}

TEST(Package, KeepsAnEmptyPostambleApartFromNone) {
  Plan plan = small_plan();
  EXPECT_EQ(reread(formats::package_bytes(plan)).postamble, std::nullopt);
  plan.postamble = Postamble{};
  EXPECT_EQ(reread(formats::package_bytes(plan)).postamble, Postamble{});
}

TEST(Package, OpensUnpackedAndChecksEachFile) {
  const FileSet files = FileSet::archive(formats::package_bytes(small_plan()), "p.amble");
  const test::ScratchDir folder;
  for (const std::string& name : files.names()) write_file(folder / name, files.read(name));
  EXPECT_TRUE(same(formats::read_package(folder.path()), small_plan()));
  // The check value of CRC-32.
  json::Json manifest = files.read_json(formats::package_manifest);
  EXPECT_EQ(manifest["files"]["c\u00f4re.bin"]["crc32"].string(), "cbf43926");

  write_file(folder / "tail.onnx", "abc");
  EXPECT_ERROR(formats::read_package(folder.path()), "tail.onnx' does not match its checksum");
  manifest.set("version", 2);
  write_file(folder / formats::package_manifest, manifest.dump());
  EXPECT_ERROR(formats::read_package(folder.path()), "format version 2");
}

TEST(Package, EveryTruncationAndByteFlipIsAnErrorOrHarmless) {
  const std::string bytes = formats::package_bytes(small_plan());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string flipped = bytes;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << (i % 8)));
    for (const std::string& damaged : {bytes.substr(0, i), flipped}) {
      test::error_of(
          [&] { EXPECT_EQ(formats::package_bytes(reread(damaged)), bytes) << "byte " << i; });
    }
  }
}

TEST(Package, RefusesMembersThatEscapeOrRepeat) {
  for (const char* name : {"../x", "a/../../x", "/x", "..\\x"}) {
    EXPECT_ERROR(reread(formats::make_zip({{name, "1"}})), "escapes its folder");
  }
  EXPECT_ERROR(reread(formats::make_zip({{"x", "1"}, {"./x", "2"}})), "occurs twice");
}

TEST(Package, MembersMayHaveWindowsSeparators) {
  EXPECT_EQ(
      FileSet::archive(formats::make_zip({{"caf\u00e9\\x", "1"}}), "a.zip").read("caf\u00e9/x"),
      "1");
}

// The file is tiny_build, converted by the first release. It must never be made again.
TEST(Package, Version1KeepsItsResults) {
  const std::filesystem::path path = test::source_dir() / "tests/formats/data/version1.amble";
  std::vector<std::int8_t> codes(2 * 3 * 8, -128);
  std::ranges::copy(std::vector<std::int8_t>{2, 1, 16, 24, -8, 4, 127, 127}, codes.begin() + 5 * 8);
  Decoder decoder = open_decoder(path);
  Results results;
  decoder.decode(std::array{std::as_bytes(std::span(codes))}, results);
  // Cell (2, 1) at stride 8, shifted by (0.5, 0.25), with the size 4 x 6 and the logit 1.
  EXPECT_THAT(results.boxes, testing::ElementsAre(Box{18, 7, 22, 13}));
  EXPECT_NEAR(results.scores.at(0), 0.7310586, 1e-6);
  EXPECT_EQ(decoder.task().labels.at(results.classes.at(0)), "dog");

  const std::array<std::uint8_t, 3> pixel = {255, 0, 51};
  std::vector<std::int8_t> input(18 * 32 * 4);
  open_preprocessor(path).run({PixelFormat::rgb, {1, 1}, {pixel.data()}},
                              std::as_writable_bytes(std::span(input)));
  EXPECT_THAT(std::span(input).subspan((8 * 32 + 12) * 4, 4),
              testing::ElementsAre(127, -128, -77, -128));
}

TEST(Plan, ChecksNameTheFault) {
  const auto error_after = [](void (*change)(Plan&)) {
    Plan plan = small_plan();
    change(plan);
    return test::error_of([&] { plan::check_plan(plan, "p"); });
  };
  using testing::HasSubstr;
  EXPECT_THAT(error_after([](Plan& p) { std::swap(p.stages[0], p.stages[1]); }),
              HasSubstr("stage 'dequantize' reads tensor 'codes', which nothing before it writes"));
  EXPECT_THAT(error_after([](Plan& p) { p.files.erase("tail.onnx"); }), HasSubstr("is missing"));
  EXPECT_THAT(error_after([](Plan& p) { p.stages[2].outputs = {"codes"}; }), HasSubstr("second"));
  EXPECT_THAT(error_after([](Plan& p) { p.stages[1].copies[0].to.corner = {0, 1, 0, 0}; }),
              HasSubstr("reaches outside"));
  EXPECT_THAT(error_after([](Plan& p) { p.tensors[1].quantization.scales[1] = 0; }),
              HasSubstr("has scale 0"));
  EXPECT_THAT(error_after([](Plan& p) { p.reshapes["values"] = {1, 31}; }), HasSubstr("to 1x31"));
}

}  // namespace
}  // namespace amble
