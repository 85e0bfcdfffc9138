// Binding by a witness with amble::host alone, from C++ and from C.

#include "amble/witness.h"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "amble/amble.h"
#include "amble/device_plugin.h"
#include "formats/amble/package_format.h"
#include "plan/witness.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

// The parts of a detector that reads 24 x 16 pixels, divided by 255, in cells of 4 x 4. From a
// cell's mean colour it computes 'margins', (r + g, g + b), by which its box exceeds the cell, and
// the 'logits' of red and green. Both are 1x2x4x6. The file must never be made again.
std::filesystem::path cells_package() {
  return test::source_dir() / "tests/formats/data/version1_witness.amble";
}

// That network as a vendor might build it: it takes NHWC pixels in BGR and divides them itself. It
// gives the scores after their Sigmoid and then the margins, both NHWC.
void run_cells(const std::uint8_t* bgr, float divisor, float* scores, float* margins) {
  for (std::ptrdiff_t cell = 0; cell < 24; ++cell) {
    std::array<float, 3> mean = {};
    for (std::ptrdiff_t i = 0; i < 16; ++i) {
      const std::ptrdiff_t pixel = (cell / 6 * 4 + i / 4) * 24 + cell % 6 * 4 + i % 4;
      for (int c = 0; c < 3; ++c) mean[c] += bgr[3 * pixel + c] / divisor / 16;
    }
    const auto [b, g, r] = mean;
    scores[2 * cell] = 1 / (1 + std::exp(3 - 6 * r + 6 * b));
    scores[2 * cell + 1] = 1 / (1 + std::exp(3 - 5 * g + 6 * b));
    margins[2 * cell] = r + g;
    margins[2 * cell + 1] = g + b;
  }
}

std::shared_ptr<Device> cells_device(float divisor) {
  const auto run = [divisor](const Program&, auto in, auto out) {
    run_cells(reinterpret_cast<const std::uint8_t*>(in[0].data()), divisor,
              reinterpret_cast<float*>(out[0].data()), reinterpret_cast<float*>(out[1].data()));
  };
  return make_device("cells", run, {{"in", ElementType::uint8, {1, 16, 24, 3}}},
                     {{.name = "a", .shape = {1, 4, 6, 2}}, {.name = "b", .shape = {1, 4, 6, 2}}});
}

// Black, but for the cell in row 1 and column 4, which is red.
std::vector<std::uint8_t> one_red_cell() {
  std::vector<std::uint8_t> rgb(std::size_t{24} * 16 * 3);
  for (std::size_t i = 0; i < 16; ++i) rgb[3 * ((4 + i / 4) * 24 + 16 + i % 4)] = 255;
  return rgb;
}

TEST(Witness, BindsAFunction) {
  Model model = open_model(cells_package(), cells_device(255));
  const Results results = model.run({PixelFormat::rgb, {24, 16}, {one_red_cell().data()}});
  EXPECT_THAT(results.boxes, testing::ElementsAre(Box{15, 4, 21, 8}));
  EXPECT_THAT(results.classes, testing::ElementsAre(0));
  EXPECT_NEAR(results.scores.at(0), 0.952574, 1e-5);
}

TEST(Witness, ReportsWhatItFound) {
  const WitnessReport report = check_device(cells_package(), cells_device(255));
  EXPECT_TRUE(report.passed());
  EXPECT_EQ(report.calls, 1);
  EXPECT_EQ(report.color, ColorOrder::bgr);
  EXPECT_THAT(report.std, testing::Each(1));
  std::vector<std::string> found;
  for (const WitnessedTensor& tensor : report.tensors) {
    EXPECT_GT(tensor.correlation, 0.999);
    found.push_back(tensor.name + ": " + tensor.buffer + ", " + tensor.axes + ", " +
                    tensor.activation);
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre("margins: b, channels last, ",
                                                   "logits: a, channels last, sigmoid"));
}

TEST(Witness, RefusesADeviceThatNormalisesTwice) {
  EXPECT_ERROR(open_model(cells_package(), cells_device(255 * 255)), "fails the witness");
  EXPECT_FALSE(check_device(cells_package(), cells_device(255 * 255)).passed());
}

TEST(Witness, WithoutItEqualShapesAreATie) {
  EXPECT_ERROR(open_model(cells_package(), cells_device(255), {.witness = false}), "ambiguous");
}

TEST(Witness, ADamagedOneIsAnError) {
  const auto error_after = [](const char* file, const auto& damage) {
    plan::Plan plan = formats::read_package(cells_package());
    damage(plan.files.at(file));
    return test::error_of([&] { plan::read_witness(plan); });
  };
  const auto shorten = [](std::string& bytes) { bytes.pop_back(); };
  using testing::HasSubstr;
  EXPECT_THAT(error_after("witness_photo.rgb", shorten), HasSubstr("does not fit the photo"));
  EXPECT_THAT(error_after("witness_samples.bin", shorten), HasSubstr("more samples than"));
  EXPECT_THAT(error_after("witness_samples.bin", [](std::string& bytes) { bytes[3] = 1; }),
              HasSubstr("outside its shape"));
}

int describe_cells(amble_plugin_instance* /*instance*/, amble_plugin_description* description,
                   amble_plugin_error* /*error*/) {
  static constexpr amble_tensor input = {.type = AMBLE_UINT8, .rank = 4, .shape = {1, 16, 24, 3}};
  static constexpr amble_tensor output = {.type = AMBLE_FLOAT32, .rank = 4, .shape = {1, 4, 6, 2}};
  static constexpr std::array both = {output, output};
  *description = {&input, 1, both.data(), both.size()};
  return 0;
}

TEST(Witness, BindsAPlugInFromC) {
  static char handle = 0;  // The plug-in has no state, and Amble never looks behind its pointers.
  const amble_plugin plugin = {
      .version = AMBLE_PLUGIN_VERSION,
      .open = [](const char*, const amble_plugin_option*, size_t,
                 amble_plugin_error*) { return reinterpret_cast<amble_plugin_device*>(&handle); },
      .close = [](amble_plugin_device*) {},
      .load = [](amble_plugin_device*, amble_plugin_program*,
                 amble_plugin_error*) { return reinterpret_cast<amble_plugin_instance*>(&handle); },
      .unload = [](amble_plugin_instance*) {},
      .run =
          [](amble_plugin_instance*, const void* const* in, void* const* out, amble_plugin_error*) {
            run_cells(static_cast<const std::uint8_t*>(in[0]), 255, static_cast<float*>(out[0]),
                      static_cast<float*>(out[1]));
            return 0;
          },
      .describe = describe_cells};
  ASSERT_EQ(amble_register_device("cells", &plugin), AMBLE_OK);
  amble_model* model = nullptr;
  const amble_run_options without = {.no_witness = true};
  EXPECT_NE(amble_model_open(cells_package().c_str(), "cells", &without, &model), AMBLE_OK);
  ASSERT_EQ(amble_model_open(cells_package().c_str(), "cells", nullptr, &model), AMBLE_OK)
      << amble_last_error();
  const std::vector<std::uint8_t> rgb = one_red_cell();
  const amble_image image = {AMBLE_RGB, 24, 16, {rgb.data()}};
  amble_results results;
  EXPECT_EQ(amble_model_run(model, &image, nullptr, &results), AMBLE_OK);
  ASSERT_EQ(results.count, 1);
  EXPECT_FLOAT_EQ(results.boxes[0].x0, 15);
  EXPECT_NEAR(results.scores[0], 0.952574, 1e-5);
  amble_model_close(model);
}

}  // namespace
}  // namespace amble
