// The model has a batch of 2 and two inputs, a and b, of 3 channels in 2 x 3 pixels. Its device
// gives their sum and their difference, and a host graph then takes the sum's absolute value.

#include "compat/vart/runner.h"

#include <gtest/gtest.h>

#include <array>

#include "base/files.h"
#include "formats/amble/package_format.h"
#include "graph/onnx_io.h"
#include "support/errors.h"
#include "support/mock_device.h"
#include "support/paths.h"
#include "vart_ml_utils/parsing_combinators.h"

namespace amble {
namespace {

using plan::Plan;

using namespace vart_ml_error;
using vart::DataType;
using Numbers = std::vector<std::uint32_t>;

std::string onnx(const std::string& graph) {
  return graph::serialize_graph(
      graph::parse_graph("<ir_version: 9, opset_import: [\"\" : 18]>" + graph, "test"));
}

// Inputs are NHWC with 4 channels, and outputs NCHWc in blocks of 2. All have a scale of 1/4.
Plan make_plan(int zero_point = 0) {
  const Shape shape = {2, 3, 2, 3};
  const auto tensor = [&](const char* name, const char* order, int block) {
    return TensorSpec{name,
                      ElementType::int8,
                      shape,
                      {{0.25f}, {zero_point}},
                      make_layout(ElementType::int8, shape, order, {{{}, {0, 1}, {}, {}}, block})};
  };
  return {
      .name = "sums",
      .tensors = {tensor("a", "nhwc", 0),
                  tensor("b", "nhwc", 0),
                  tensor("sum", "nchwc", 2),
                  tensor("difference", "nchwc", 2),
                  {.name = "size", .shape = shape}},
      .inputs = {"a", "b"},
      .outputs = {"size", "difference"},
      .stages = {{"core",
                  plan::StageKind::device,
                  {"a", "b"},
                  {"sum", "difference"},
                  "core.onnx",
                  "onnx"},
                 {"tail", plan::StageKind::graph, {"sum"}, {"size"}, "tail.onnx"}},
      .files = {{"core.onnx", onnx(R"(g (float[2,3,2,3] a, float[2,3,2,3] b) =>
                        (float[2,3,2,3] s, float[2,3,2,3] d) { s = Add(a, b) d = Sub(a, b) })")},
                {"tail.onnx", onnx("g (float[2,3,2,3] s) => (float[2,3,2,3] y) { y = Abs(s) }")}}};
}

class Vart : public testing::Test {
 protected:
  std::unique_ptr<vart::Runner> open(bool aie_only, const std::string& format = "NHWC",
                                     const std::optional<std::vector<std::string>>& names = {},
                                     int zero_point = 0) {
    formats::write_package(make_plan(zero_point), package());
    return vart::Runner::create_runner(package(), format, format, names, aie_only);
  }

  // The device's stage alone, on a device of the test's.
  static std::unique_ptr<vart::Runner> open_on(DeviceFunction function) {
    Plan plan = make_plan();
    plan.stages.pop_back();
    plan.outputs = plan.stages[0].outputs;
    return vart_compat::make_runner(plan, make_device("mock", std::move(function)), "NHWC", "NHWC");
  }

  std::string package() const { return scratch / "sums.amble"; }

  test::ScratchDir scratch;
};

// Room for the first sample of each tensor, in any format.
struct OneSample {
  std::array<std::array<float, 64>, 4> data = {};
  std::array<const void*, 4> in = {data[0].data(), data[1].data()};
  std::array<void*, 4> out = {data[2].data(), data[3].data()};

  template <typename T>
  T* as(int tensor) {
    return reinterpret_cast<T*>(data[tensor].data());
  }
  int execute(vart::Runner& runner) { return runner.execute(in.data(), out.data()); }
  int start(vart::Runner& runner) { return runner.execute_async(in.data(), out.data()).first; }
};

TEST_F(Vart, DescribesTensorsAndUpdatesThemInPlace) {
  const auto runner = open(true);
  const npu_tensor_t* a = runner->get_input_tensors().at(0);
  const npu_tensor_t* sum = runner->get_tensor("sum");
  EXPECT_EQ(runner->get_model_name(), "sums");
  EXPECT_EQ(runner->get_batch_size(), 2);
  EXPECT_EQ(runner->get_tensor("size"), nullptr);
  EXPECT_EQ(a->shape, (Numbers{2, 2, 3, 3}));
  EXPECT_EQ(a->strides, (Numbers{72, 36, 12, 4}));
  EXPECT_EQ(runner->get_shape(a), (Numbers{2, 3, 3}));
  EXPECT_EQ(std::tuple(a->size, a->nbytes, a->native_size, a->coeff, a->big_pixel),
            std::tuple(18, 72, 24, 4.0f, 4));
  EXPECT_EQ(runner->get_native_shape_format(a), "NHWC");
  EXPECT_EQ(runner->get_native_shape_format(sum), "NCHWc");
  EXPECT_EQ(sum->big_pixel, 2);

  ASSERT_EQ(runner->set_data_type(a, runner->get_native_data_type(a)), SUCCESS);
  ASSERT_EQ(runner->set_shape_format(a, "default"), SUCCESS);
  EXPECT_EQ(runner->get_shape_format(a), "NCHW");
  EXPECT_EQ(runner->get_shape(a, true), (Numbers{2, 3, 2, 3}));
  EXPECT_EQ(runner->get_strides(a), (Numbers{18, 6, 3, 1}));
  EXPECT_EQ(runner->get_data_type(a), DataType::INT8);
  EXPECT_EQ(std::tuple(runner->get_type_size(a), runner->get_size(a), runner->get_native_size(a)),
            std::tuple(1, 18, 24));
}

TEST_F(Vart, TheFactorysFormatsSkipCpuNodesAndSettersRefuseThem) {
  const auto runner = open(false);
  const npu_tensor_t* size = runner->get_tensor("size");
  EXPECT_EQ(runner->get_shape_format(size), "NCHW");
  EXPECT_EQ(runner->set_shape_format(size, "NHWC"), CONFIG_BAD_ARGUMENT);
  EXPECT_EQ(runner->set_strides(size, size->strides), CONFIG_BAD_ARGUMENT);
  EXPECT_EQ(runner->set_output_native_formats(1), CONFIG_BAD_ARGUMENT);
  EXPECT_EQ(runner->set_output_shape_formats("NCHW"), CONFIG_BAD_ARGUMENT);

  OneSample job;
  job.data[0][(1 * 3 + 2) * 3 + 1] = -5;  // Row 1, column 2, channel 1.
  ASSERT_EQ(job.execute(*runner), SUCCESS);
  EXPECT_EQ(job.data[2][(1 * 2 + 1) * 3 + 2], 5);
  EXPECT_EQ(job.data[3][(1 * 3 + 2) * 3 + 1], -5);
}

TEST_F(Vart, OutputNamesChooseAndOrderAndARefusalChangesNothing) {
  const auto runner = open(false, "NCHW", {{"difference", "size"}});
  EXPECT_EQ(runner->set_output_data_types(DataType::INT8), CONFIG_BAD_ARGUMENT);
  EXPECT_EQ(runner->get_output_tensors().at(0)->name, "difference");
  EXPECT_EQ(runner->get_output_tensors().at(0)->data_type, DataType::FLOAT32);
  EXPECT_EQ(open(true, "NCHW", {{"difference"}})->get_output_tensors().size(), 1);
  EXPECT_ERROR(open(true, "NCHW", {{"size"}}), "name any of sum, difference");
  EXPECT_THROW(open(true, "CHWN"), std::runtime_error);
  EXPECT_THROW(vart::Runner::create_runner(scratch / "missing"), std::runtime_error);
}

TEST_F(Vart, AnOutputThatTheTailOnlyCopiesIsTheDevices) {
  Plan plan = make_plan();
  plan.tensors.push_back({.name = "result", .shape = plan.tensor("size").shape});
  plan.outputs = {"size", "result"};
  plan.stages[1].inputs = {"sum", "difference"};
  plan.stages[1].outputs = plan.outputs;
  plan.files["tail.onnx"] = onnx(R"(g (float[2,3,2,3] s, float[2,3,2,3] d) =>
      (float[2,3,2,3] y, float[2,3,2,3] z) { y = Abs(s) z = Identity(d) })");
  formats::write_package(plan, package());
  for (const bool aie_only : {false, true}) {
    const auto runner = vart::Runner::create_runner(package(), "NHWC", "NHWC", {}, aie_only);
    const npu_tensor_t* result = runner->get_output_tensors().at(1);
    EXPECT_EQ(result->name, "result");
    EXPECT_EQ(result->coeff, 4);
    ASSERT_EQ(runner->set_data_type(result, DataType::INT8), SUCCESS);
    OneSample job;
    job.data[1][(1 * 3 + 2) * 3 + 1] = -5;
    ASSERT_EQ(job.execute(*runner), SUCCESS);
    EXPECT_EQ(job.as<std::int8_t>(3)[(1 * 3 + 2) * 3 + 1], 20);
    if (!aie_only) {
      EXPECT_EQ(job.data[2][(1 * 2 + 1) * 3 + 2], 5);
    }
  }
}

TEST_F(Vart, AFoldedPreambleRunsUnlessAieOnly) {
  Plan plan = make_plan();
  plan.preprocessing = {.size = {6, 4},
                        .channels = {{2, 0, 0, 2, 0.25f}, {0, 1, 0, 1, 0}, {1, 0, 1, -0.5f, -1}},
                        .step = 2};
  formats::write_package(plan, package());
  EXPECT_EQ(vart::Runner::create_runner(package(), "NCHW", "NCHW", {}, true)->get_tensor("a")->size,
            18);
  for (const std::string format : {"NHWC", "NCHW"}) {
    const auto runner = vart::Runner::create_runner(package(), format, "NCHW");
    const npu_tensor_t* input = runner->get_input_tensors().at(0);
    EXPECT_EQ(runner->get_shape_format(input), format);
    EXPECT_EQ(input->shape, format == "NHWC" ? (Numbers{2, 4, 6, 3}) : (Numbers{2, 3, 4, 6}));
    std::array<float, 72> image = {};
    const auto pixel = [&](int color, int y, int x) -> float& {
      return image[format == "NHWC" ? (y * 6 + x) * 3 + color : (color * 4 + y) * 6 + x];
    };
    pixel(2, 2, 4) = 3;
    pixel(0, 3, 4) = 5;
    pixel(1, 2, 5) = 7;
    OneSample job;
    job.in[0] = image.data();
    ASSERT_EQ(job.execute(*runner), SUCCESS);
    EXPECT_THAT(std::span(job.data[3].data(), 18),
                testing::ElementsAre(0.25, 0.25, 0.25, 0.25, 0.25, 6.25, 0, 0, 0, 0, 0, 5, -1, -1,
                                     -1, -1, -1, -4.5));
  }
}

TEST_F(Vart, ConversionsRoundToEvenAndSaturate) {
  const auto runner = open(true);
  ASSERT_EQ(runner->set_output_data_types(DataType::INT8), SUCCESS);
  OneSample job;
  job.data[0] = {0.125f, 0.375f, -0.625f, 1000, -1000};
  ASSERT_EQ(job.execute(*runner), SUCCESS);
  EXPECT_THAT(std::span(job.as<std::int8_t>(2), 5), testing::ElementsAre(0, 2, -2, 127, -128));

  ASSERT_EQ(runner->set_input_data_types(DataType::UINT8), SUCCESS);
  std::ranges::copy(std::array<std::uint8_t, 3>{7, 127, 200}, job.as<std::uint8_t>(0));
  ASSERT_EQ(job.execute(*runner), SUCCESS);
  EXPECT_THAT(std::span(job.as<std::int8_t>(2), 3), testing::ElementsAre(7, 127, 127));
  EXPECT_EQ(runner->set_input_data_types(DataType::INT16), SYSTEM_ERROR_INVALID_ARG);
  EXPECT_EQ(runner->set_output_data_types(DataType::UINT8), SYSTEM_ERROR_INVALID_ARG);
}

TEST_F(Vart, StridesLeaveTheirGapsAlone) {
  const auto runner = open(true);
  const Numbers wide = {128, 64, 16, 4};
  for (const char* name : {"a", "sum"}) {
    ASSERT_EQ(runner->set_strides(runner->get_tensor(name), wide), SUCCESS);
  }
  OneSample job;
  job.data[0][16 + 2 * 4 + 1] = 3;
  job.data[2].fill(-1);
  ASSERT_EQ(job.execute(*runner), SUCCESS);
  for (int i = 0; i < 64; ++i) {
    const bool is_gap = i >= 32 || i % 16 >= 12 || i % 4 == 3;
    EXPECT_EQ(job.data[2][i], is_gap ? -1 : i == 25 ? 3 : 0) << i;
  }
  EXPECT_EQ(runner->get_tensor("a")->nbytes, 128);
  EXPECT_EQ(runner->set_strides(runner->get_tensor("a"), {72, 36, 8, 4}), CONFIG_BAD_ARGUMENT);
  EXPECT_EQ(runner->set_strides(runner->get_tensor("a"), {4}), CONFIG_BAD_ARGUMENT);
  EXPECT_EQ(runner->set_strides(nullptr, wide), SYSTEM_ERROR_INVALID_ARG);
}

TEST_F(Vart, AZeroPointRulesOutQuantizedData) {
  const auto runner = open(true, "NHWC", {}, -7);
  EXPECT_EQ(runner->get_tensor("a")->coeff, 0);
  const test::Messages messages;
  EXPECT_EQ(runner->set_input_data_types(DataType::INT8), CONFIG_INVALID_QUANTIZATION_TYPE);
  EXPECT_THAT(messages.text(), testing::HasSubstr("--target versal"));
  EXPECT_THAT(exception_message(CONFIG_INVALID_QUANTIZATION_TYPE),
              testing::HasSubstr("--target versal"));
  EXPECT_EQ(runner->set_input_native_formats(1), CONFIG_INVALID_QUANTIZATION_TYPE);
  OneSample job;
  job.data[1][4] = 2.5f;
  ASSERT_EQ(job.execute(*runner), SUCCESS);
  EXPECT_EQ(job.data[3][4], -2.5f);
}

// The device's layouts suit rank 4 even where the first axis is not the batch, but attention heads.
TEST_F(Vart, NativeDataOfAnotherRankIsAPlainArrayOrRefused) {
  const auto tensor = [](const char* name, const Shape& shape, const char* order) {
    return TensorSpec{name,
                      ElementType::int8,
                      shape,
                      {{1}, {0}},
                      make_layout(ElementType::int8, shape, order, {})};
  };
  const Plan plan = {
      .tensors = {tensor("x", {1, 3, 2, 2}, "nhwc"), tensor("plain", {2, 3, 2, 2}, "nchw"),
                  tensor("heads", {2, 3, 2, 2}, "nhwc")},
      .inputs = {"x"},
      .outputs = {"plain", "heads"},
      .stages = {{.name = "core", .inputs = {"x"}, .outputs = {"plain", "heads"}}}};
  const auto device = make_device("mock", [](const Program&, auto, auto) {});
  const auto runner = vart_compat::make_runner(plan, device, "NHWC", "NHWC");
  EXPECT_EQ(runner->get_tensor("heads")->shape, (Numbers{1, 2, 3, 2, 2}));
  EXPECT_EQ(runner->set_native_format(runner->get_tensor("plain"), 1), SUCCESS);
  EXPECT_EQ(runner->set_native_format(runner->get_tensor("heads"), 1),
            CONFIG_UNSUPPORTED_SNAPSHOT_LAYOUT);
}

TEST_F(Vart, PhysicalAddressesAreChecked) {
  const auto runner = open(true);
  auto* memory = static_cast<std::int8_t*>(runner->malloc_buffer(96, runner->get_nb_ddrs() - 1));
  const std::uint64_t base = runner->get_physical_addr(memory);
  EXPECT_EQ(runner->get_physical_addr(memory + 24), base + 24);
  EXPECT_EQ(runner->get_physical_addr(memory + 96), 0);
  // Only the second sample is used.
  const std::array<std::uint64_t, 4> in = {0, 0, base, base + 24};
  std::array<std::uint64_t, 4> out = {0, 0, base + 48, base + 72};
  memory[24 + 5 * 4 + 2] = 9;  // Pixel 5, channel 2.
  ASSERT_EQ(runner->execute(in.data(), out.data()), SUCCESS);
  EXPECT_EQ(memory[72 + 12 + 5 * 2], -9);

  out[3] += 1;
  EXPECT_EQ(runner->execute(in.data(), out.data()), BAD_ADDRESS);
  out[3] -= 1;
  runner->free_buffer(memory);
  EXPECT_EQ(runner->execute_async(in.data(), out.data()).second, BAD_ADDRESS);
  EXPECT_EQ(runner->malloc_buffer(1, runner->get_nb_ddrs()), nullptr);
  const test::Messages messages;
  EXPECT_EQ(runner->malloc_buffer(std::uint64_t{1} << 40), nullptr);
  EXPECT_THAT(messages.text(), testing::StartsWith("DEVICE_DDR_MALLOC"));
}

TEST_F(Vart, ASampleIsGivenWholeOrNotAtAll) {
  const auto runner = open(true);
  OneSample job;
  job.in[1] = nullptr;
  EXPECT_EQ(job.execute(*runner), SYSTEM_ERROR_INVALID_ARG);
  job.in[0] = nullptr;
  EXPECT_EQ(job.execute(*runner), SYSTEM_ERROR_INVALID_ARG);
}

TEST_F(Vart, CacheableAttributesSkipTheCopy) {
  const void* read = nullptr;
  const void* written = nullptr;
  const auto runner = open_on([&](const Program&, auto inputs, auto outputs) {
    read = inputs[0].data();
    written = outputs[1].data();
  });
  ASSERT_EQ(runner->set_input_native_formats(1) | runner->set_output_native_formats(1), SUCCESS);
  std::array<char, 4 * 48> memory = {};
  char* const m = memory.data();
  std::array<const void*, 4> in = {m, m + 48, m + 24, m + 72};
  std::array<void*, 4> out = {m + 96, m + 144, m + 120, m + 168};
  for (const int choice : {0, 1, 2, 3}) {
    ASSERT_EQ(runner->set_input_cacheable_attribute(choice % 2 == 1), SUCCESS);
    ASSERT_EQ(runner->set_output_cacheable_attribute(choice >= 2), SUCCESS);
    ASSERT_EQ(runner->execute(in.data(), out.data()), SUCCESS);
    EXPECT_EQ(read == in[0], choice % 2 == 1);
    EXPECT_EQ(written == out[1], choice >= 2);
  }
}

TEST_F(Vart, WaitsInAllModesAndRefusesSettersMeanwhile) {
  test::Gate gate;
  const auto runner = open_on([&](const Program&, auto, auto) { gate.pass(); });
  std::array<OneSample, 6> jobs;
  std::vector<int> ids;
  ids.reserve(jobs.size());
  for (OneSample& job : jobs) ids.push_back(job.start(*runner));
  for (const int id : {ids[0], -1}) {
    for (const int timeout : {0, 2}) EXPECT_EQ(runner->wait(id, timeout), DEVICE_INFERENCE_TIMEOUT);
  }
  EXPECT_EQ(runner->set_input_shape_formats("NCHW"), SYSTEM_ERROR_ACCESS);
  EXPECT_EQ(runner->set_output_cacheable_attribute(true), SYSTEM_ERROR_ACCESS);
  gate.open();

  EXPECT_EQ(runner->wait(ids[3]), SUCCESS);
  EXPECT_EQ(runner->wait(ids[3]), SYSTEM_ERROR_JOB_NOT_FOUND);
  EXPECT_EQ(runner->wait(-2, -1), SUCCESS);
  EXPECT_EQ(runner->wait(-1, 0), SUCCESS);
  EXPECT_EQ(runner->wait(ids[2], 0), SUCCESS);  // Each of the two before took one job only.
  EXPECT_EQ(runner->wait(ids[5]), SUCCESS);     // So the one before it has ended too.
  EXPECT_EQ(runner->set_input_shape_formats("NCHW"), SYSTEM_ERROR_ACCESS);
  EXPECT_EQ(runner->wait(-1, -1), SUCCESS);
  EXPECT_EQ(runner->wait(ids[4], 0), SYSTEM_ERROR_JOB_NOT_FOUND);
  EXPECT_EQ(runner->wait(-1, 0), SYSTEM_ERROR_JOB_NOT_FOUND);
  EXPECT_EQ(runner->set_input_shape_formats("NCHW"), SUCCESS);
}

TEST_F(Vart, ADevicesErrorReachesItsJob) {
  int calls = 0;
  const auto runner = open_on([&](const Program&, auto, auto) {
    if (calls++ % 2 == 0) throw std::runtime_error("fault");
  });
  OneSample job;
  EXPECT_EQ(job.execute(*runner), DEVICE_JOB_EXCEPTION);
  EXPECT_EQ(job.execute(*runner), SUCCESS);
  job.start(*runner);
  job.start(*runner);
  EXPECT_EQ(runner->wait(-1, -1), DEVICE_JOB_EXCEPTION);
}

TEST_F(Vart, Helpers) {
  EXPECT_EQ(XRT_INTERRUPT_ERROR, 87);
  EXPECT_STREQ(get_error_names(23), "CONFIG_BAD_ARGUMENT");
  EXPECT_STREQ(get_error_names(-1), "UNKNOWN_ERROR");
  EXPECT_THAT(exception_message(85), testing::StartsWith("bad address (error 85)"));
  write_file(scratch / "five", "12345");
  std::vector<float> floats;
  EXPECT_EQ(readBinFile(scratch / "five", floats), FILE_ACCESS_READ_FAILURE);
  EXPECT_EQ(readBinFile(scratch / "missing", floats), FILE_ACCESS_OPEN_FAILURE);
}

TEST_F(Vart, AClientRunsInEveryModeOnAnUnpackedFolder) {
  const formats::FileSet files =
      formats::FileSet::archive(formats::package_bytes(make_plan()), "sums.amble");
  for (const std::string& name : files.names()) {
    write_file(scratch / "snapshot" / name, files.read(name));
  }
  std::array<float, 18> image = {};
  for (int i = 0; i < 18; ++i) image[i] = 0.25f * static_cast<float>(i * i % 23 - 11);
  write_file(scratch / "image.bin", {reinterpret_cast<const char*>(image.data()), sizeof(image)});
  for (const int mode : {0, 1, 2}) {
    const std::string command =
        text("cd '{}' && VAISW_SNAPSHOT_DIRECTORY=snapshot '{}' {} image.bin >log",
             scratch.path().string(), AMBLE_VART_CLIENT, mode);
    EXPECT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
    EXPECT_EQ(read_file(scratch / "log"), "sums: 5 images, 180 values checked\n");
  }
}

}  // namespace
}  // namespace amble
