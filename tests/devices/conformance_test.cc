// What every device must do. The program negates a 1x3x2x4 tensor.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "amble/convert.h"
#include "base/error.h"
#include "base/files.h"
#include "devices/description.h"
#include "devices/library.h"
#include "graph/onnx_io.h"
#include "runtime/assemble.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using plan::Plan;

const Shape shape = {1, 3, 2, 4};
constexpr int elements = 24;

constexpr std::string_view negate_graph = R"(
  <ir_version: 9, opset_import: ["" : 18]>
  negate (float[1,3,2,4] x) => (float[1,3,2,4] y)
      <float s = {0.5}, uint8 z = {128}, int8[3,3,1,1] w = {-1,0,0, 0,-1,0, 0,0,-1}, float one = {1}> {
    xq = QuantizeLinear(x, s, z)
    xr = DequantizeLinear(xq, s, z)
    wr = DequantizeLinear(w, one)
    c = Conv(xr, wr)
    yq = QuantizeLinear(c, s, z)
    y = DequantizeLinear(yq, s, z)
  })";

Plan negate_plan(const std::string& format) {
  const LayoutOptions padded = {.padding = {{}, {0, 1}, {}, {}}};
  const Layout layout = make_layout(ElementType::int8, shape, "nhwc", padded);
  return {
      .tensors = {{"x", ElementType::int8, shape, {{0.5f}, {0}}, layout},
                  {"y", ElementType::int8, shape, {{0.5f}, {0}}, layout}},
      .inputs = {"x"},
      .outputs = {"y"},
      .stages = {{"core", plan::StageKind::device, {"x"}, {"y"}, "core.onnx", format}},
      .files = {{"core.onnx", graph::serialize_graph(graph::parse_graph(negate_graph, "negate"))}}};
}

// Element i of frame f is i - 10 + f halves.
std::vector<float> frame_values(int frame, float sign) {
  std::vector<float> values(elements);
  for (int i = 0; i < elements; ++i) values[i] = sign * 0.5f * static_cast<float>(i - 10 + frame);
  return values;
}

// The right answers to the first frames in the plan's layout, written out by hand.
std::string recording(int frames) {
  std::string bytes;
  for (int frame = 0; frame < frames; ++frame) {
    for (int pixel = 0; pixel < 8; ++pixel) {
      for (int c = 0; c < 3; ++c) bytes.push_back(static_cast<char>(10 - frame - c * 8 - pixel));
      bytes.push_back(127);
    }
  }
  return bytes;
}

int shell_status(const std::string& command) {
  return std::system(command.c_str());  // NOLINT(bugprone-command-processor): the test's own text.
}

// Writes a graph as TFLite with the toolchain's converter.
std::string as_tflite(const std::string& graph) {
  const test::ScratchDir scratch;
  write_file(scratch / "core", graph);
  const std::string command =
      "python3 -c 'import onnx, sys; from amble.toolchains.litert.convert import convert; "
      "sys.stdout.buffer.write(convert(onnx.load(sys.stdin.buffer)).file)'";
  const std::string folder = scratch.path();
  EXPECT_EQ(shell_status(text("{} <'{}/core' >'{}/file'", command, folder, folder)), 0);
  return read_file(scratch / "file");
}

struct Subject {
  const char* label;
  const char* description;
  const char* format = "onnx";
};

void PrintTo(const Subject& subject, std::ostream* out) {
  *out << subject.label;
}

class Conformance : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override {
    std::string description = GetParam().description;
    if (description.starts_with("openvino") &&
        devices::find_own_library("libamble_device_openvino.so").empty()) {
      GTEST_SKIP() << "needs the plug-in that `./dev openvino` builds";
    }
    if (description.starts_with("litert")) {
      if (shell_status("python3 -c 'import amble' 2>/dev/null") != 0) {
        GTEST_SKIP() << "needs the Python package that `./dev build` builds";
      }
      setenv("AMBLE_PYTHON", "python3", 1);
      set_graph(plan.files["core.onnx"]);
    }
    if (is_replay()) {
      write_file(scratch / "a, b.bin", recording(8));
      description += (scratch / "a, b.bin").string() + ",latency=0.1";
    }
    device = open_device(description);
  }

  void TearDown() override { unsetenv("AMBLE_PYTHON"); }

  void set_graph(const std::string& graph) {
    plan.files["core.onnx"] = plan.stages[0].format == "tflite" ? as_tflite(graph) : graph;
  }

  static bool is_replay() { return GetParam().label == std::string("replay"); }

  std::unique_ptr<LoadedProgram> load() {
    return device->load(runtime::program_of(plan, plan.stages[0]));
  }

  static std::vector<float> run(LoadedProgram& program, int frame, MutableBytes in,
                                MutableBytes out) {
    pack(program.inputs()[0], frame_values(frame, 1), in);
    program.run(std::array{Bytes(in)}, std::array{out});
    std::vector<float> values(elements);
    unpack(program.outputs()[0], out, values);
    return values;
  }

  test::ScratchDir scratch;
  Plan plan = negate_plan(GetParam().format);
  std::shared_ptr<Device> device;
};

TEST_P(Conformance, AllocatesZeroedAlignedDistinctBuffersInEachBank) {
  std::vector<DeviceBuffer> buffers;
  for (int i = 0; i < 3 * device->memory_banks(); ++i) {
    const DeviceBuffer buffer = device->allocate(5000, i / 3);
    EXPECT_EQ(std::ranges::count(buffer.bytes, std::byte{0}), 5000);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.bytes.data()) % 64, 0);
    EXPECT_NE(buffer.address, 0);
    std::ranges::fill(buffer.bytes, std::byte{1});
    for (const DeviceBuffer& other : buffers) {
      EXPECT_TRUE(buffer.address >= other.address + 5000 || other.address >= buffer.address + 5000);
    }
    if (i % 2 == 0) buffers.push_back(buffer);
  }
  EXPECT_FALSE(buffers.empty());
  EXPECT_ERROR(device->allocate(1, device->memory_banks()), "has no memory bank");
  EXPECT_ERROR(device->allocate(std::size_t{1} << 40, 0), "past the limit");
}

TEST_P(Conformance, ProgramsAndBuffersOutliveTheDeviceAndThePlan) {
  const auto program = load();
  const DeviceBuffer in = device->allocate(buffer_size(program->inputs()[0]), 0);
  const DeviceBuffer out = device->allocate(buffer_size(program->outputs()[0]), 0);
  device.reset();
  plan = {};
  for (int f = 0; f < 3; ++f) EXPECT_EQ(run(*program, f, in.bytes, out.bytes), frame_values(f, -1));
}

TEST_P(Conformance, StaysInsideLentBuffersAndRefusesShortOnes) {
  const auto program = load();
  std::vector<std::byte> in(buffer_size(program->inputs()[0]));
  std::vector<std::byte> out(buffer_size(program->outputs()[0]) + 16, std::byte{0x5a});
  const MutableBytes inner = std::span(out).subspan(8, out.size() - 16);
  EXPECT_ERROR(program->run(std::array{Bytes(in)}, std::array{inner.subspan(1)}),
               "output buffer 0 has");
  EXPECT_ERROR(program->run({}, std::array{inner}), "takes 1 input buffers");
  EXPECT_EQ(run(*program, 0, in, inner), frame_values(0, -1));
  EXPECT_EQ(std::count(out.begin(), out.begin() + 8, std::byte{0x5a}), 8);
  EXPECT_EQ(std::count(out.end() - 8, out.end(), std::byte{0x5a}), 8);
}

TEST_P(Conformance, RefusesAProgramThatItCannotRun) {
  plan.stages[0].format = "axelera";
  // A recording stands in for any program, so only its size can be wrong.
  if (is_replay()) plan.tensors[1].layout.bytes = 33;
  EXPECT_ERROR(load(), "stage 'core'");
}

TEST_P(Conformance, ServesAModelOnSeveralInstances) {
  Model model = runtime::assemble_model({plan, device}, {.instances = 2});
  std::vector<std::vector<float>> answers(8, std::vector<float>(elements));
  std::vector<std::vector<float>> expected;
  for (int f = 0; f < 8; ++f) {
    const std::vector<float> values = frame_values(f, 1);
    const auto keep = [&, f](auto outputs) { unpack(model.outputs()[0], outputs[0], answers[f]); };
    model.submit({.tensors = {{ElementType::float32, shape, std::as_bytes(std::span(values))}},
                  .on_buffers = keep});
    expected.push_back(frame_values(f, -1));
  }
  model.drain();
  // Instances take a recording's frames in the order in which they get there.
  if (is_replay()) std::ranges::sort(answers, std::greater());
  EXPECT_EQ(answers, expected);
}

// Without VNNI, x86 kernels for u8 x s8 add pairs of products in 16 bits, unless told not to.
TEST_P(Conformance, SumsOfLargeProductsDoNotSaturate) {
  if (is_replay() || plan.stages[0].format == "negate") GTEST_SKIP() << "runs no convolution";
  const std::string graph = R"(
    <ir_version: 9, opset_import: ["" : 18]>
    sum (float[1,3,2,4] x) => (float[1,3,2,4] y)
        <float s = {0.5}, uint8 z = {128}, float ws = {0.001},
         int8[3,3,1,1] w = {127,127,127, 127,127,127, 127,127,127}> {
      xq = QuantizeLinear(x, s, z)
      xr = DequantizeLinear(xq, s, z)
      wr = DequantizeLinear(w, ws)
      c = Conv(xr, wr)
      yq = QuantizeLinear(c, s, z)
      y = DequantizeLinear(yq, s, z)
    })";
  set_graph(graph::serialize_graph(graph::parse_graph(graph, "sum")));
  const auto program = load();
  std::vector<std::byte> in(buffer_size(program->inputs()[0]));
  std::vector<std::byte> out(buffer_size(program->outputs()[0]));
  // Frame 200 is clipped to 63.5 throughout, and 3 x 63.5 x 0.127 is 24.2.
  EXPECT_EQ(run(*program, 200, in, out), std::vector<float>(elements, 24));
}

INSTANTIATE_TEST_SUITE_P(Devices, Conformance,
                         testing::Values(Subject{"emulator", "emulator"},
                                         Subject{"onnxruntime", "onnxruntime:CPU,threads=2"},
                                         Subject{"replay", "replay:"},
                                         Subject{"plugin", "sample", "negate"},
                                         Subject{"litert", "litert", "tflite"},
                                         Subject{"openvino", "openvino:CPU"}),
                         testing::PrintToStringParamName());

std::unique_ptr<LoadedProgram> load_on(const std::string& device,
                                       const std::string& format = "onnx") {
  const Plan plan = negate_plan(format);
  return open_device(device)->load(runtime::program_of(plan, plan.stages[0]));
}

TEST(Devices, DescriptionsKeepCommasAndColonsInPaths) {
  const devices::DeviceDescription parsed =
      devices::parse_device("replay:a,b:c.bin,latency=1.5,log=x,y");
  EXPECT_EQ(parsed.name, "replay");
  EXPECT_EQ(parsed.argument, "a,b:c.bin");
  EXPECT_EQ(parsed.options,
            (std::map<std::string, std::string>{{"latency", "1.5"}, {"log", "x,y"}}));
}

TEST(Devices, WrongDescriptionsSayWhatToUse) {
  EXPECT_ERROR(open_device("npu"), "no device 'npu'; use one of emulator, future, onnxruntime");
  EXPECT_ERROR(open_device("emulator,thread=2"), "no option 'thread'; it has threads");
  EXPECT_ERROR(open_device("emulator,threads=1.5"), "give a whole number");
  EXPECT_ERROR(open_device("emulator,threads"), "write NAME[:ARGUMENT][,KEY=VALUE...]");
  EXPECT_ERROR(open_device(""), "does not describe a device");
  EXPECT_ERROR(open_device("emulator:metis"), "takes no argument");
  EXPECT_ERROR(open_device("replay"), "replay:frames.bin");
  EXPECT_ERROR(open_device("replay:missing.bin"), "missing.bin");
  EXPECT_ERROR(open_device("replay:x,latency=nan"), "give a number");
  EXPECT_ERROR(open_device("replay:x,latency=1ms"), "give a number");
  EXPECT_ERROR(open_device("onnxruntime"), "name an execution provider");
  EXPECT_ERROR(load_on("onnxruntime:Abacus"), "no provider 'Abacus'; use one of");
  EXPECT_ERROR(load_on("onnxruntime:Abacus,library=missing.so"), "missing.so");
  EXPECT_ERROR(load_on("onnxruntime:Abacus,library=missing.so"), "check its library");
  EXPECT_ERROR(load_on("onnxruntime:CPU,speed=11"), "no option 'speed'");
}

TEST(Devices, AProviderThatLeavesNodesToTheCpuIsAnError) {
  const std::string library = devices::find_own_library("libamble_idle_provider.so");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(load_on("onnxruntime:Idle,library=" + library), "fallback to CPU EP");
  }
}

TEST(Devices, TheEmulatorsBanksFillUpAndEmptyAgain) {
  const auto device = open_device("emulator");
  constexpr std::size_t size = std::size_t{1200} << 20;  // Never touched, so it takes no memory.
  DeviceBuffer first = device->allocate(size, 0);
  EXPECT_ERROR(device->allocate(size, 0), "bank 0 of the emulator has no room");
  const std::uint64_t address = first.address;
  first = {};
  EXPECT_EQ(device->allocate(size, 0).address, address);
}

TEST(Devices, TheEmulatorRefusesAGraphThatDoesNotFitItsStage) {
  Plan plan = negate_plan("onnx");
  plan.tensors[1] = {.name = "y", .shape = {1, 24}};
  EXPECT_ERROR(runtime::assemble_model({plan, open_device("emulator")}), "the shape 1x3x2x4");
}

TEST(Devices, ReplayTakesItsLatencyAndStartsOver) {
  const test::ScratchDir scratch;
  write_file(scratch / "frames", recording(2));
  const auto program = load_on("replay:" + (scratch / "frames").string() + ",latency=5");
  const auto start = std::chrono::steady_clock::now();
  std::string played(3 * 32, 0);
  const MutableBytes bytes = std::as_writable_bytes(std::span(played));
  for (int i = 0; i < 3; ++i) {
    program->run(std::array{Bytes(bytes)}, std::array{bytes.subspan(i * 32, 32)});
  }
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(15));
  EXPECT_EQ(played, recording(2) + recording(1));
}

TEST(Plugins, DescribeTheirOwnLayoutsAndMemory) {
  const std::string path = devices::find_own_library("libamble_device_sample.so");
  EXPECT_EQ(buffer_size(load_on(path, "negate")->outputs()[0]), 8 * 8);
  EXPECT_EQ(open_device(path)->allocate(1, 2).address >> 56, 3);
}

TEST(Plugins, FailuresCarryThePluginsMessage) {
  EXPECT_ERROR(open_device("sample:absent"), "'sample:absent' cannot be opened: no such board");
  std::vector<std::byte> bytes(64);
  const auto program = load_on("sample,broken=yes", "negate");
  EXPECT_ERROR(program->run(std::array{Bytes(bytes)}, std::array{MutableBytes(bytes)}),
               "the board overheated");
  EXPECT_ERROR(open_device("future"), "plug-in of version 3, but Amble takes version 2");
  EXPECT_ERROR(open_device("./missing.so"), "cannot load './missing.so'");
  EXPECT_ERROR(open_device(devices::find_own_library("libamble_idle_provider.so").string()),
               "does not export amble_device_plugin");
}

TEST(Devices, AreRegisteredByName) {
  register_device("test-board", [](const std::string& argument, const auto& options) {
    return make_device(argument + options.at("core"), [](const Program&, auto, auto) {});
  });
  EXPECT_EQ(open_device("test-board:npu,core=2")->name(), "npu2");
  EXPECT_THAT(device_names(), testing::IsSupersetOf({"emulator", "sample", "test-board"}));
  register_device("test-board", [](const auto&, const auto&) { return nullptr; });
  EXPECT_ERROR(open_device("test-board"), "returned none");
  EXPECT_ERROR(register_device("a,b", nullptr), "cannot name a device");
}

TEST(Plugins, AreFoundOnTheSearchPath) {
  const test::ScratchDir scratch;
  std::filesystem::copy(devices::find_own_library("libamble_device_sample.so"),
                        scratch / "libamble_device_acme.so");
  setenv("AMBLE_DEVICE_PATH", ("missing::" + scratch.path().string()).c_str(), 1);
  EXPECT_EQ(open_device("acme:0")->name(), "acme:0");
  unsetenv("AMBLE_DEVICE_PATH");
}

}  // namespace
}  // namespace amble
