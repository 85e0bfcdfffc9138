#include "amble/mpk.h"

#include <cstring>
#include <random>

#include "amble/convert.h"
#include "base/files.h"
#include "base/shape.h"
#include "formats/model_files.h"
#include "formats/sima/mpk_plan.h"
#include "plan/fold.h"
#include "plan/transform.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using plan::Plan;
using plan::Stage;

using Buffer = std::vector<std::byte>;
using testing::ElementsAre;

template <typename T>
Buffer bytes_of(const std::vector<T>& values) {
  const Bytes bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

template <typename T>
std::vector<T> values_of(const Buffer& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

std::vector<Buffer> run_kernel(const std::string& kernel, const std::string& params,
                               const std::vector<Buffer>& inputs, const Shape& sizes,
                               int batch = 1) {
  mpk::Plugin plugin{"p", 1, mpk::Ev74ConfigParams{batch, batch, kernel, params}};
  for (const Buffer& input : inputs) plugin.input_nodes.push_back({"in", std::ssize(input)});
  for (const std::int64_t size : sizes) {
    plugin.output_nodes.push_back({.name = "out", .size = size});
  }
  return mpk::run(plugin, std::vector<Bytes>(inputs.begin(), inputs.end()));
}

Buffer counting(int size, int first = 0) {
  Buffer bytes;
  for (int i = 0; i < size; ++i) bytes.push_back(static_cast<std::byte>(first + i));
  return bytes;
}

TEST(MpkKernels, TheScaleMultiplies) {
  const std::string shared = R"("channel_params": [[4.0, -100]], "input_shapes": [[1, 4]])";
  const Buffer codes =
      run_kernel("quantization_transform", "{" + shared + R"(, "output_data_type": "int8"})",
                 {bytes_of<float>({0, 2.6f, -50, 500})}, {4})[0];
  EXPECT_THAT(values_of<std::int8_t>(codes), ElementsAre(-100, -90, -128, 127));
  const Buffer values =
      run_kernel("dequantization_transform", "{" + shared + R"(, "input_data_type": "INT8"})",
                 {codes}, {16})[0];
  EXPECT_THAT(values_of<float>(values), ElementsAre(0, 2.5f, -7, 56.75f));
}

TEST(MpkKernels, CastRoundsTiesToEven) {
  const Buffer halves =
      run_kernel("cast", R"({"out_dtype": "bfloat16", "input_shapes": [[3]]})",
                 {bytes_of<std::uint32_t>({0x3f808000, 0x3f818000, 0xc0000000})}, {6})[0];
  EXPECT_THAT(values_of<std::uint16_t>(halves), ElementsAre(0x3f80, 0x3f82, 0xc000));
  const Buffer wide = run_kernel(
      "cast_transform", R"({"out_dtype": "float32", "input_shapes": [[3]]})", {halves}, {12})[0];
  EXPECT_THAT(values_of<std::uint32_t>(wide), ElementsAre(0x3f800000, 0x3f820000, 0xc0000000));
}

TEST(MpkKernels, TilesSplitWideValuesIntoBytePlanes) {
  const std::string params = R"({"slice_shape": [2, 3, 33], "align_c16": true, "cblock": true,
      "frame_type": "bfloat16", "frame_shape": [1, 2, 3, 33], "input_shapes": [[1, 2, 3, 33]]})";
  std::vector<std::uint16_t> frame(2 * 3 * 33);
  frame[4 * 33 + 17] = 0x4321;
  const Buffer tiled = run_kernel("tessellation_transform", params, {bytes_of(frame)}, {576})[0];
  Buffer expected(576);
  expected[321] = std::byte{0x21};
  expected[337] = std::byte{0x43};
  EXPECT_EQ(tiled, expected);
  EXPECT_EQ(run_kernel("detessellation_transform", params, {tiled}, {396})[0], bytes_of(frame));
}

TEST(MpkKernels, PackAndUnpackGoSampleBySample) {
  Buffer expected(64);
  for (int i = 0; i < 4; ++i) expected[i / 2 * 32 + i % 2] = static_cast<std::byte>(1 + i);
  for (int i = 0; i < 2; ++i) expected[i * 32 + 16] = static_cast<std::byte>(9 + i);
  EXPECT_EQ(run_kernel("pack_transform", "{}", {counting(4, 1), counting(2, 9)}, {64}, 2)[0],
            expected);
  const std::vector<Buffer> pieces =
      run_kernel("unpack_transform",
                 R"({"tensor_types": ["int8", "bfloat16"], "tensor_shapes": [[2, 1], [2, 1]]})",
                 {counting(6)}, {2, 4}, 2);
  EXPECT_THAT(values_of<std::int8_t>(pieces[0]), ElementsAre(0, 3));
  EXPECT_THAT(values_of<std::int8_t>(pieces[1]), ElementsAre(1, 2, 4, 5));
}

TEST(MpkKernels, MovesKeepEveryByte) {
  const Buffer box =
      run_kernel("slice_transform", R"({"begin": [1, 1], "end": [2, 3], "input_shape": [2, 4]})",
                 {counting(16, 116)}, {4})[0];
  EXPECT_EQ(box, counting(4, 126));
  const std::string shapes = R"({"input_shapes": [[1, 2, 2]], "output_shapes": [[1, 4]]})";
  for (const char* kernel : {"reshape_transform", "batch_flatten_transform", "pass_through"}) {
    EXPECT_EQ(run_kernel(kernel, shapes, {counting(16, 250)}, {16})[0], counting(16, 250));
  }
}

TEST(MpkKernels, SaysWhatCannotRun) {
  EXPECT_ERROR(run_kernel("sigmoid_transform", "{}", {counting(4)}, {4}),
               "EV74 code that Amble cannot run");
  const mpk::Plugin mla{"MLA_0", 1, mpk::MlaConfigParams{}};
  EXPECT_ERROR(mpk::run(mla, {}), "plugin 'MLA_0' is MLA code");
}

// A batch of 2: packed inputs, and one output buffer with a tiled and a padded tensor.
std::string manifest() {
  return read_file(test::source_dir() / "tests/formats/data/batch_mpk.json");
}

Plan plan_of(std::string_view json) {
  return formats::read_mpk(formats::FileSet::archive(formats::make_zip({{"m", json}}), "m"), "m");
}

// Gives random bytes to the model's inputs and the devices' outputs, and runs every transform.
std::map<std::string, Buffer> run_stages(const Plan& plan) {
  std::mt19937 random(1);
  std::map<std::string, Buffer> buffers;
  for (const TensorSpec& tensor : plan.tensors) {
    Buffer& buffer = buffers[tensor.name] = Buffer(buffer_size(tensor));
    // With this bit clear, no float is NaN or infinite.
    for (std::size_t i = 0; i < std::min<std::size_t>(buffer.size(), 50'000); ++i) {
      buffer[i] = buffer[buffer.size() - 1 - i] = static_cast<std::byte>(random() & 0xbf);
    }
  }
  for (const Stage& stage : plan.stages) {
    std::vector<Bytes> inputs;
    std::vector<MutableBytes> outputs;
    inputs.reserve(stage.inputs.size());
    outputs.reserve(stage.outputs.size());
    for (const std::string& name : stage.inputs) inputs.emplace_back(buffers[name]);
    for (const std::string& name : stage.outputs) outputs.emplace_back(buffers[name]);
    plan::run_transform(stage, inputs, outputs);
  }
  return buffers;
}

std::vector<float> real_values(const TensorSpec& spec, const Buffer& buffer) {
  std::vector<float> values(element_count(spec.shape));
  unpack(spec, buffer, values);
  return values;
}

// For each of a folded stage's tensors, the unfolded stage's port that holds it.
std::string port_of(const std::string& name, const std::vector<TensorSpec>& folded,
                    const std::vector<std::string>& ports) {
  const auto index = std::ranges::find(folded, name, &TensorSpec::name) - folded.begin();
  return folded.at(index).buffer.empty() ? ports.at(index) : folded[index].buffer;
}

void expect_folding_keeps_values(const Plan& plan) {
  Plan folded = plan;
  plan::fold_transforms(folded);
  plan::check_plan(folded, "folded");
  const auto is_device = [](const Stage& stage) { return stage.kind == plan::StageKind::device; };
  ASSERT_TRUE(is_device(folded.stages.front()) && is_device(folded.stages.back()));
  const Stage& first = *std::ranges::find_if(plan.stages, is_device);
  const Stage& last = *std::find_if(plan.stages.rbegin(), plan.stages.rend(), is_device);
  std::map<std::string, Buffer> buffers = run_stages(plan);
  for (const std::string& name : plan.outputs) {
    const std::string port =
        port_of(name, folded.tensors_named(folded.stages.back().outputs), last.outputs);
    EXPECT_TRUE(real_values(folded.tensor(name), buffers[port]) ==
                real_values(plan.tensor(name), buffers[name]))
        << name;
  }
  for (const std::string& name : plan.inputs) {
    const std::string port =
        port_of(name, folded.tensors_named(folded.stages[0].inputs), first.inputs);
    Buffer direct(buffers[port].size());
    pack(folded.tensor(name), values_of<float>(buffers[name]), direct);
    EXPECT_TRUE(real_values(folded.tensor(name), direct) ==
                real_values(folded.tensor(name), buffers[port]))
        << name;
  }
}

TEST(MpkFolding, KeepsTheValuesOfABatch) {
  Plan plan = plan_of(manifest());
  EXPECT_THAT(plan.outputs, ElementsAre("y", "x"));
  expect_folding_keeps_values(plan);
  plan::fold_transforms(plan);
  EXPECT_EQ(plan.reshapes.at("x"), (Shape{2, 12}));
}

TEST(MpkFolding, KeepsTheValuesOfEveryRealManifest) {
  AMBLE_SKIP_WITHOUT_SHARED();
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(test::shared_dir() / "mpk")) {
    SCOPED_TRACE(entry.path());
    expect_folding_keeps_values(formats::read_plan(formats::find_model(entry.path())));
    ++count;
  }
  EXPECT_EQ(count, 12);
}

TEST(Mpk, UnknownKeysSurviveAChange) {
  mpk::AwesomeNet net = mpk::parse(manifest());
  net.plugins[3].input_nodes[0].name = "renamed";
  const json::Json json = json::Json::parse(mpk::to_json(net), "m");
  EXPECT_EQ(json["future"].dump(), "[1]");
  EXPECT_EQ(json["plugins"].items()[3]["input_nodes"].dump(),
            R"([{"name": "renamed", "size": 64, "hint": 7}])");
}

TEST(Mpk, ReportsTheBatchAndTheProcessors) {
  mpk::AwesomeNet net = mpk::parse(manifest());
  const test::Messages messages;
  EXPECT_EQ(net.actual_batch_size(), 2);
  EXPECT_EQ(messages.text(), "");
  EXPECT_EQ(net.plugins_backend_distribution(),
            (std::map<std::string, int>{{"A65", 0}, {"EV74", 10}, {"MLA", 1}}));
  net.plugins[3].config_params = mpk::MlaConfigParams{16, 12};
  EXPECT_EQ(net.actual_batch_size(), 2);
  EXPECT_THAT(messages.text(), testing::HasSubstr("'MLA_0' has an actual batch size of 12"));
  net.plugins = {{"cpu", 1, mpk::ApuConfigParams{}}};
  EXPECT_EQ(net.actual_batch_size(), std::nullopt);
}

TEST(Mpk, ChecksNameThePluginAtFault) {
  const auto changed = [](std::string_view from, std::string_view to) {
    std::string json(manifest());
    return plan_of(json.replace(json.find(from), from.size(), to));
  };
  EXPECT_ERROR(changed(R"("sequence": 6)", R"("sequence": 7)"), "plugins 't' and 'd' both have");
  EXPECT_ERROR(changed(R"("sequence": 6)", R"("sequence": 60)"), "plugin 't' has sequence 60");
  EXPECT_ERROR(changed(R"("u1", "size")", R"("u2", "size")"),
               "plugin 's' reads node 'u1', which no");
  EXPECT_ERROR(changed(R"("u1", "size")", R"("u0", "size")"), "plugin 'u' produces node 'u0'");
  EXPECT_ERROR(changed(R"("size": 256)", R"("size": 255)"),
               "plugin 'u' reads node 'MLA_0' with size 256");
  EXPECT_ERROR(changed("[2, 2, 3, 2]", "[2, 2, 4, 2]"), "plugin 't': its input 'u0' has size 192");
  EXPECT_ERROR(changed("[8.0, 3]", "[0.0, 3]"),
               "plugin 'q': params: channel_params[0][0] is the scale 0");
  EXPECT_ERROR(changed("[2, 2, 4]", "[2, 2, 9]"), "plugin 's': params: end and begin");
  EXPECT_ERROR(changed(R"("size": 256})", R"("size": 256}, {"name": "spare", "size": 1})"),
               "plugin 'MLA_0' produces node 'spare', which no plugin consumes");
}

TEST(MpkWriter, DescribesLayoutsThatReadBackTheSame) {
  const Shape shape = {1, 20, 3, 5};
  const auto int8 = ElementType::int8;
  const TensorSpec tiles{
      "tiles",
      ElementType::bfloat16,
      {1, 3, 5, 20},
      {},
      make_tiled_layout(ElementType::bfloat16, {1, 3, 5, 20}, {{2, 2, 16}, true, true})};
  Plan plan{
      .tensors = {{"in", int8, shape, {{0.5f}, {3}}, make_layout(int8, shape, "nhwc")},
                  {"padded",
                   int8,
                   shape,
                   {{0.25f}, {-130}},
                   make_layout(int8, shape, "nhwc", {{{}, {0, 12}, {1, 1}, {2, 0}}})},
                  transposed(tiles, {0, 3, 1, 2})},
      .inputs = {"in"},
      .outputs = {"padded", "tiles"},
      .stages = {{"npu", plan::StageKind::device, {"in"}, {"padded", "tiles"}, "", "vendor"}}};
  Plan read = plan_of(mpk::to_json(formats::plan_to_mpk(plan)));
  plan::fold_transforms(read);
  std::map<std::string, Buffer> buffers = run_stages(plan);
  for (const TensorSpec& tensor : plan.tensors) {
    EXPECT_EQ(real_values(transposed(read.tensor(tensor.name), {0, 3, 1, 2}), buffers[tensor.name]),
              real_values(tensor, buffers[tensor.name]))
        << tensor.name;
  }
  plan.tensors[0].layout = make_layout(int8, shape, "nchw");
  EXPECT_ERROR(formats::plan_to_mpk(plan), "MPK cannot express the layout of tensor 'in'");
}

}  // namespace
}  // namespace amble
