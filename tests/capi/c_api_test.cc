#include <gmock/gmock.h>

#include <array>
#include <string>

#include "amble/amble.h"
#include "formats/amble/package_format.h"
#include "support/paths.h"

namespace amble {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(CApi, ReportsBadArgumentsAndMissingFiles) {
  amble_decoder* decoder = nullptr;
  EXPECT_EQ(amble_decoder_open("missing.amble", nullptr, 0, &decoder), AMBLE_IO_ERROR);
  EXPECT_THAT(amble_last_error(), HasSubstr("missing.amble"));
  EXPECT_EQ(decoder, nullptr);
  EXPECT_EQ(amble_decoder_open(nullptr, nullptr, 0, &decoder), AMBLE_INVALID_ARGUMENT);
  EXPECT_THAT(amble_last_error(), HasSubstr("`package` is null"));

  amble_tensor tensor = {.name = "head", .rank = 9};
  EXPECT_EQ(amble_decoder_open("missing.amble", &tensor, 1, &decoder), AMBLE_INVALID_ARGUMENT);
  EXPECT_THAT(amble_last_error(), HasSubstr("'head' has rank 9"));
  tensor = {.name = "head", .rank = 4, .shape = {1, 2, 3, 4}, .order = "nchwc"};
  EXPECT_EQ(amble_decoder_open("missing.amble", &tensor, 1, &decoder), AMBLE_INVALID_ARGUMENT);
  EXPECT_THAT(amble_last_error(), HasSubstr("block"));

  amble_results results = {.count = 1};
  EXPECT_EQ(amble_decode(nullptr, nullptr, 0, nullptr, &results), AMBLE_INVALID_ARGUMENT);
  EXPECT_EQ(results.count, 0);
}

TEST(CApi, PreprocessesIntoTheCallersLayout) {
  const test::ScratchDir folder;
  const std::string package = folder / "model.amble";
  plan::Plan plan = {.name = "model", .inputs = {"x"}, .outputs = {"y"}};
  plan.tensors = {{"x", ElementType::float32, {1, 3, 1, 2}}, {"y", ElementType::float32, {1, 2}}};
  plan.stages = {
      {.name = "core", .kind = plan::StageKind::device, .inputs = {"x"}, .outputs = {"y"}}};
  plan.preprocessing = {.size = {2, 1}, .fit = Fit::top_left};
  formats::write_package(plan, package);

  const amble_tensor input = {.type = AMBLE_INT8,
                              .rank = 4,
                              .shape = {1, 3, 1, 2},
                              .order = "nhwc",
                              .pad_after = {0, 1},
                              .scale = 1.0f / 255,
                              .zero_point = -128};
  amble_preprocessor* preprocessor = nullptr;
  ASSERT_EQ(amble_preprocessor_open(package.c_str(), &input, &preprocessor), AMBLE_OK)
      << amble_last_error();
  EXPECT_EQ(amble_preprocessor_fit(preprocessor), AMBLE_TOP_LEFT);
  const std::array<std::uint8_t, 3> pixel = {1, 2, 255};
  const amble_image image = {AMBLE_BGR, 1, 1, {pixel.data()}};
  std::array<std::int8_t, 8> buffer = {};
  EXPECT_EQ(amble_preprocess(preprocessor, &image, buffer.data(), 7, 0), AMBLE_INVALID_ARGUMENT);
  EXPECT_EQ(amble_preprocess(preprocessor, &image, buffer.data(), 8, 0), AMBLE_OK);
  EXPECT_THAT(buffer, ElementsAre(127, -126, -127, -128, -14, -14, -14, -128));
  amble_preprocessor_close(preprocessor);
}

}  // namespace
}  // namespace amble
