// A whole model from C, on a plug-in whose runtime describes its own tensors and owns its memory.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "amble/amble.h"
#include "amble/device.h"
#include "amble/device_plugin.h"
#include "formats/amble/package_format.h"
#include "formats/model_files.h"
#include "support/mock_device.h"
#include "support/paths.h"

struct amble_plugin_device {
  std::string fault;
};

struct amble_plugin_instance {
  std::string fault;
  // By the host's pointer, the bytes as the device sees them.
  std::map<const void*, std::vector<std::int8_t>> memory;
};

namespace amble {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::atomic<int> open_instances = 0;
test::Gate slow_device;

// The package's input is 1x3x16x24. Its output is 1x6x2x3: for each cell of 8 x 8 pixels, the box's
// shift and size, and the logits of "cat" and "dog".
const std::string package = test::source_dir() / "tests/formats/data/version1.amble";

constexpr std::array<float, 8> scales = {0.5f, 0.25f, 1, 2, 1, 0.1f, 1, 1};
constexpr amble_tensor pixels = {
    .name = "in", .type = AMBLE_UINT8, .rank = 4, .shape = {1, 16, 24, 3}};
constexpr amble_tensor head = {.name = "out",
                               .rank = 4,
                               .shape = {1, 2, 3, 8},
                               .channel_scales = scales.data(),
                               .bytes = 48,
                               .channel_axis = 3};
constexpr std::array outputs = {
    amble_tensor{.name = "status", .type = AMBLE_INT32, .rank = 1, .shape = {1}}, head};

int refuse(amble_plugin_error* error, const char* cause) {
  std::snprintf(error->message, sizeof(error->message), "%s", cause);
  return 1;
}

int describe(amble_plugin_instance* instance, amble_plugin_description* description,
             amble_plugin_error* error) {
  if (instance->fault == "describe") return refuse(error, "the query failed");
  const std::size_t output_count = instance->fault == "no-head" ? 1 : outputs.size();
  *description = {&pixels, 1, outputs.data(), output_count};
  return 0;
}

void* allocate(amble_plugin_instance* instance, size_t size, amble_plugin_direction /*direction*/,
               amble_plugin_error* /*error*/) {
  void* memory = std::aligned_alloc(64, (size / 64 + 1) * 64);
  instance->memory[memory].resize(size);
  return memory;
}

int sync_memory(amble_plugin_instance* instance, const void* memory, size_t size,
                amble_plugin_direction direction, amble_plugin_error* error) {
  const auto found = instance->memory.find(memory);
  if (found == instance->memory.end()) return refuse(error, "not this instance's memory");
  if (direction == AMBLE_TO_DEVICE) std::memcpy(found->second.data(), memory, size);
  if (direction == AMBLE_TO_HOST) {
    std::memcpy(const_cast<void*>(memory), found->second.data(), size);
  }
  return 0;
}

// Finds a dog in the last cell. Its logit is a tenth of the red of the input's first pixel.
int run(amble_plugin_instance* instance, const void* const* in, void* const* out,
        amble_plugin_error* error) {
  if (instance->fault == "run") return refuse(error, "the board overheated");
  if (instance->fault == "slow") slow_device.pass();
  const std::int8_t red = instance->memory.at(in[0])[0];
  std::vector<std::int8_t>& codes = instance->memory.at(out[1]);
  std::ranges::fill(codes, -128);
  std::ranges::copy(std::array<std::int8_t, 6>{1, 1, 4, 3, -9, red}, codes.begin() + 5 * 8);
  return 0;
}

constexpr amble_plugin table = {
    .version = AMBLE_PLUGIN_VERSION,
    .open = [](const char* argument, const amble_plugin_option*, size_t,
               amble_plugin_error*) { return new amble_plugin_device{argument}; },
    .close = [](amble_plugin_device* device) { delete device; },
    .load =
        [](amble_plugin_device* device, amble_plugin_program*, amble_plugin_error*) {
          ++open_instances;
          return new amble_plugin_instance{device->fault};
        },
    .unload =
        [](amble_plugin_instance* instance) {
          EXPECT_TRUE(instance->memory.empty());
          --open_instances;
          delete instance;
        },
    .run = run,
    .describe = describe,
    .allocate_for_instance = allocate,
    .release_for_instance =
        [](amble_plugin_instance* instance, void* memory) {
          instance->memory.erase(memory);
          std::free(memory);
        },
    .sync = sync_memory};

// A frame twice the size of the network's input, whose red is `level`.
struct Frame {
  explicit Frame(std::uint8_t level) : rgb(48 * 32 * 3, level) {}
  amble_image image() const { return {AMBLE_RGB, 48, 32, {rgb.data()}}; }

  std::vector<std::uint8_t> rgb;
};

class CModel : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(amble_register_device("board", &table), AMBLE_OK); }

  void TearDown() override {
    amble_model_close(model);
    EXPECT_EQ(open_instances, 0);
  }

  amble_model* model = nullptr;
  amble_results results = {};
};

TEST_F(CModel, BindsTheDevicesOwnTensorsAndMemory) {
  const amble_run_options options = {.instances = 2};
  ASSERT_EQ(amble_model_open(package.c_str(), "board", &options, &model), AMBLE_OK)
      << amble_last_error();
  EXPECT_EQ(amble_model_batch(model), 1);
  std::array<std::int64_t, 12> jobs = {};
  for (int i = 0; i < 12; ++i) {
    const Frame frame(i);
    const amble_image image = frame.image();
    ASSERT_EQ(amble_model_submit(model, &image, 1, nullptr, &jobs[i]), AMBLE_OK);
  }
  for (int i = 0; i < 12; ++i) {
    ASSERT_EQ(amble_model_wait(model, jobs[i], -1, &results, 1), AMBLE_OK) << amble_last_error();
    ASSERT_EQ(results.count, 1);
    EXPECT_NEAR(results.scores[0], 1 / (1 + std::exp(-0.1 * i)), 1e-6);
    const amble_box box = results.boxes[0];
    EXPECT_THAT((std::array{box.x0, box.y0, box.x1, box.y1}), ElementsAre(36, 14, 44, 26));
    EXPECT_STREQ(amble_model_label(model, results.classes[0]), "dog");
  }
  EXPECT_EQ(amble_model_wait(model, jobs[0], -1, &results, 1), AMBLE_INVALID_ARGUMENT);
}

TEST_F(CModel, TakesALentYuvFrameWithAView) {
  ASSERT_EQ(amble_model_open(package.c_str(), "board", nullptr, &model), AMBLE_OK);
  // Y is 20 and V is 178, so red is 20 + 1.5748 * 50 in BT.709's full range.
  std::vector<std::uint8_t> nv21(64 * 64 * 3 / 2, 20);
  for (std::size_t i = 64 * 64; i < nv21.size(); ++i) nv21[i] = i % 2 == 0 ? 178 : 128;
  const amble_image image = {.format = AMBLE_NV21,
                             .width = 64,
                             .height = 64,
                             .planes = {nv21.data()},
                             .matrix = AMBLE_BT709,
                             .full_range = true,
                             .view = {10, 5, 32, 48, 90}};
  std::int64_t job = 0;
  ASSERT_EQ(amble_model_submit_lent(model, &image, 1, nullptr, &job), AMBLE_OK);
  ASSERT_EQ(amble_model_wait(model, job, -1, &results, 1), AMBLE_OK) << amble_last_error();
  ASSERT_EQ(results.count, 1);
  EXPECT_NEAR(std::log(results.scores[0] / (1.0 - results.scores[0])), 9.9, 0.01);
  const amble_box box = results.boxes[0];
  EXPECT_THAT((std::array{box.x0, box.y0, box.x1, box.y1}), ElementsAre(24, 9, 36, 17));
}

TEST_F(CModel, ReportsEachKindOfFailure) {
  const char* path = package.c_str();
  EXPECT_EQ(amble_model_open(path, nullptr, nullptr, &model), AMBLE_INVALID_ARGUMENT);
  EXPECT_EQ(amble_model_open(path, "emulator", nullptr, &model), AMBLE_INVALID_ARGUMENT);
  EXPECT_THAT(amble_last_error(), HasSubstr("use one of board"));
  EXPECT_EQ(amble_model_open(path, "board:describe", nullptr, &model), AMBLE_DEVICE_ERROR);
  EXPECT_THAT(amble_last_error(), HasSubstr("the query failed"));
  EXPECT_NE(amble_model_open(path, "board:no-head", nullptr, &model), AMBLE_OK);
  EXPECT_THAT(amble_last_error(), HasSubstr("does not fit stage 'AIPU'"));

  ASSERT_EQ(amble_model_open(path, "board:run", nullptr, &model), AMBLE_OK);
  const Frame frame(0);
  const amble_image image = frame.image();
  EXPECT_EQ(amble_model_run(model, &image, nullptr, &results), AMBLE_DEVICE_ERROR);
  EXPECT_THAT(amble_last_error(), HasSubstr("the board overheated"));
  EXPECT_EQ(amble_model_run(model, nullptr, nullptr, &results), AMBLE_INVALID_ARGUMENT);

  amble_plugin incomplete = table;
  incomplete.release_for_instance = nullptr;
  EXPECT_EQ(amble_register_device("incomplete", &incomplete), AMBLE_UNSUPPORTED);
}

TEST_F(CModel, CanBePolledAndRefusesWhenFull) {
  const amble_run_options options = {.queue_depth = 1, .when_full = AMBLE_REFUSE};
  ASSERT_EQ(amble_model_open(package.c_str(), "board:slow", &options, &model), AMBLE_OK);
  const Frame frame(0);
  const amble_image image = frame.image();
  std::int64_t job = 0;
  EXPECT_EQ(amble_model_submit(model, &image, 1, nullptr, &job), AMBLE_OK);
  EXPECT_EQ(amble_model_wait(model, job, 0, &results, 1), AMBLE_NOT_READY);
  EXPECT_EQ(amble_model_run(model, &image, nullptr, &results), AMBLE_QUEUE_FULL);
  slow_device.open();
  EXPECT_EQ(amble_model_wait(model, job, -1, &results, 1), AMBLE_OK);
  EXPECT_EQ(results.count, 1);
}

TEST(CPlugin, StorageHasEveryFieldOfATensor) {
  amble_plugin storing = table;
  storing.describe = nullptr;
  storing.load = [](amble_plugin_device* device, amble_plugin_program* program,
                    amble_plugin_error* error) {
    program->inputs[0].storage = {.type = "uint8", .strides = {64, 16, 4, 1}};
    program->outputs[0].storage = {.type = "int8",
                                   .order = "nchwc",
                                   .block = 4,
                                   .plane_alignment = 4,
                                   .channel_scales = scales.data()};
    return table.load(device, program, error);
  };
  ASSERT_EQ(amble_register_device("storing", &storing), AMBLE_OK);
  const auto loaded =
      open_device("storing")->load({.inputs = {{.name = "x", .shape = {1, 3, 2, 3}}},
                                    .outputs = {{.name = "y", .shape = {1, 6, 2, 3}}}});
  EXPECT_EQ(buffer_size(loaded->inputs()[0]), 64);
  EXPECT_EQ(buffer_size(loaded->outputs()[0]), 2 * 8 * 4);
  EXPECT_THAT(loaded->outputs()[0].quantization.scales, ElementsAre(0.5f, 0.25f, 1, 2, 1, 0.1f));
}

TEST(CDecoder, UsesItsPackagesFitByDefault) {
  const test::ScratchDir folder;
  plan::Plan plan = formats::read_plan(formats::find_model(package));
  plan.preprocessing->fit = Fit::stretch;
  formats::write_package(plan, folder / "stretch.amble");
  amble_decoder* decoder = nullptr;
  ASSERT_EQ(amble_decoder_open((folder / "stretch.amble").c_str(), &head, 1, &decoder), AMBLE_OK)
      << amble_last_error();
  std::vector<std::int8_t> codes(48, -128);
  std::ranges::copy(std::array<std::int8_t, 6>{1, 1, 4, 3, -9, 10}, codes.begin() + 5 * 8);
  const amble_buffer buffer = {codes.data(), codes.size()};
  amble_options options = amble_default_options();
  options.source_width = 96;
  options.source_height = 32;
  amble_results results = {};
  EXPECT_EQ(amble_decode(decoder, &buffer, 1, &options, &results), AMBLE_OK);
  EXPECT_FLOAT_EQ(results.count == 1 ? results.boxes[0].y0 : 0, 14);
  options.fit = AMBLE_LETTERBOX;
  EXPECT_EQ(amble_decode(decoder, &buffer, 1, &options, &results), AMBLE_OK);
  EXPECT_FLOAT_EQ(results.count == 1 ? results.boxes[0].y0 : 0, 12);
  amble_decoder_close(decoder);
}

}  // namespace
}  // namespace amble
