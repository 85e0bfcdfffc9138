#include <gtest/gtest.h>

#include "amble/model.h"
#include "base/files.h"
#include "devices/library.h"
#include "formats/amble/package_format.h"
#include "fuse/fuse.h"
#include "support/errors.h"
#include "support/paths.h"
#include "support/tile_detector.h"

// From docs/reference/running.md.
void count_objects(const std::string& package, const std::vector<amble::Image>& frames);

namespace amble {
namespace {

using plan::Plan;

using testing::ElementsAre;

class LoadModel : public testing::Test {
 protected:
  std::filesystem::path package(const Plan& plan = test::tile_detector()) {
    formats::write_package(plan, scratch / "tiles.amble");
    return scratch / "tiles.amble";
  }

  static void expect_green_corner(Model model) {
    const Results results = model.run(test::green_corner());
    EXPECT_THAT(results.boxes, ElementsAre(Box{32, 16, 48, 32}));
    EXPECT_THAT(results.classes, ElementsAre(1));
    EXPECT_THAT(results.scores, ElementsAre(testing::FloatNear(1, 1e-5f)));
  }

  test::ScratchDir scratch;
};

TEST_F(LoadModel, RunsOnTheEmulatorWithEitherEngine) {
  expect_green_corner(load_model(package(), nullptr, {}, {.engine = Engine::fused}));
  expect_green_corner(load_model(package(), nullptr, {}, {.engine = Engine::onnxruntime}));
}

TEST_F(LoadModel, RunsOnOpenVinosFloatBuffers) {
  if (devices::find_own_library("libamble_device_openvino.so").empty()) {
    GTEST_SKIP() << "needs the plug-in that `./dev openvino` builds";
  }
  expect_green_corner(
      load_model(package(), open_device("openvino:CPU,INFERENCE_PRECISION_HINT=f32")));
  EXPECT_ERROR(open_device("openvino:Abacus"), "openvino:CPU");
  EXPECT_ERROR(load_model(package(), open_device("openvino:CPU,SPEED=11")), "SPEED");
}

TEST_F(LoadModel, TheManualsExampleRuns) {
  testing::internal::CaptureStdout();
  count_objects(package(), {test::green_corner(), test::green_corner()});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "0: 1\n1: 1\n");
}

TEST_F(LoadModel, RunsAPlanWithNoDeviceStage) {
  Plan plan = test::tile_detector();
  plan.stages[0].kind = plan::StageKind::graph;
  plan.stages[0].format.clear();
  expect_green_corner(load_model(package(plan)));
}

TEST_F(LoadModel, TheHostOnlyFormNeedsARowProgram) {
  Plan plan = test::tile_detector();
  plan.row_program =
      fuse::stored_row_program(graph::parse_graph(plan.files["tail.onnx"], "tail"), *plan.task)
          .value();
  expect_green_corner(open_model(package(plan), open_device("emulator")));
  EXPECT_ERROR(open_model(package(), open_device("emulator")), "has no row program");
}

TEST(LoadBuild, AVendorsBuildNeedsItsDeviceOrARecording) {
  AMBLE_SKIP_WITHOUT_SHARED();
  const std::filesystem::path build = test::shared_dir() / "cases" / "yolov8n";
  EXPECT_ERROR(load_model(build), "replay:FILE");

  Decoder decoder = load_decoder(build);
  const std::string frames = read_file(build / "frames.bin");
  Model model = load_model(build, open_device("replay:" + (build / "frames.bin").string()));
  std::size_t found = 0;
  for (Bytes rest = std::as_bytes(std::span(frames)); !rest.empty();) {
    std::vector<Bytes> buffers;
    for (const std::int64_t size : decoder.buffer_sizes()) {
      buffers.push_back(rest.first(size));
      rest = rest.subspan(size);
    }
    Results expected;
    decoder.decode(buffers, expected, {.source = {48, 32}});
    EXPECT_TRUE(model.run(test::green_corner()) == expected);
    found += expected.boxes.size();
  }
  EXPECT_GT(found, 10);
}

}  // namespace
}  // namespace amble
