// Whole plans: inputs, stages of each kind, and results.

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <future>
#include <thread>

#include "amble/convert.h"
#include "host/decode/dense_tail.h"
#include "runtime/assemble.h"
#include "support/errors.h"

namespace amble {
namespace {

using plan::Plan;
using plan::StageKind;
using runtime::ModelParts;

using testing::ElementsAre;

std::vector<float> values_of(const TensorSpec& spec, Bytes buffer) {
  std::int64_t count = 1;
  for (const std::int64_t size : spec.shape) count *= size;
  std::vector<float> values(count);
  unpack(spec, buffer, values);
  return values;
}

// Finds, in each 8 x 4 input of the batch, one box whose score is the red of pixel (4, 2).
void find_box(const Program& program, std::span<const Bytes> in,
              std::span<const MutableBytes> out) {
  const std::vector<float> pixels = values_of(program.inputs[0], in[0]);
  std::vector<float> rows;
  for (std::size_t sample = 0; sample < pixels.size(); sample += 3 * 32) {
    rows.insert(rows.end(), {3, 1, 5, 2, pixels[sample + 2 * 8 + 4]});
  }
  pack(program.outputs[0], rows, out[0]);
}

Decoder box_decoder(const Plan& plan) {
  const Task task = {.kind = TaskKind::detect,
                     .boxes = "rows[0, 0:4, *]",
                     .box_format = BoxFormat::xyxy,
                     .scores = "rows[0, 4:5, *]"};
  return host::dense_decoder(nullptr, {plan.tensor("rows")}, task, {8, 4});
}

ModelParts detector(std::int64_t batch) {
  const Plan plan = {.tensors = {{"image", ElementType::uint8, {batch, 3, 4, 8}, {{1 / 255.0f}}},
                                 {"rows", ElementType::float32, {batch, 5, 1}}},
                     .inputs = {"image"},
                     .outputs = {"rows"},
                     .stages = {{.name = "core", .inputs = {"image"}, .outputs = {"rows"}}},
                     .preprocessing = Preprocessing{.size = {8, 4}}};
  return {.plan = plan, .device = make_device("test", find_box), .make_decoder = box_decoder};
}

struct Grey {
  Grey(Size photo_size, std::uint8_t level)
      : size(photo_size), pixels(static_cast<std::size_t>(size.width) * size.height, level) {}
  Image image() const { return {PixelFormat::grey, size, {pixels.data()}}; }

  Size size;
  std::vector<std::uint8_t> pixels;
};

TEST(Model, GivesResultsInThePhotosPixels) {
  Model model = runtime::assemble_model(detector(1));
  // A square photo is scaled by a tenth and lies between columns 2 and 6.
  const Results results = model.run(Grey({40, 40}, 204).image());
  EXPECT_THAT(results.boxes, ElementsAre(Box{10, 10, 30, 20}));
  EXPECT_THAT(results.scores, ElementsAre(testing::FloatEq(0.8f)));
  EXPECT_TRUE(model.run(Grey({40, 40}, 204).image(), {.conf = 0.9f}).boxes.empty());
  EXPECT_THROW(model.run({}), Error);
  EXPECT_EQ(model.in_flight(), 0);
}

TEST(Model, RunsPartialBatchesWithASizeForEachImage) {
  Model model = runtime::assemble_model(detector(3));
  const Grey wide({16, 8}, 102);
  const Grey square({40, 40}, 153);
  Outcome outcome;
  model.wait(model.submit({.images = {wide.image(), square.image()}}), outcome);
  ASSERT_EQ(outcome.results.size(), 2);
  EXPECT_THAT(outcome.results[0].boxes, ElementsAre(Box{6, 2, 10, 4}));
  EXPECT_THAT(outcome.results[1].boxes, ElementsAre(Box{10, 10, 30, 20}));
  EXPECT_THAT(outcome.results[1].scores, ElementsAre(testing::FloatEq(0.6f)));
  EXPECT_ERROR(model.submit({.images = std::vector(4, wide.image())}), "the model's batch is 3");

  const std::vector<float> ones(3 * 32, 1);
  const Bytes bytes = std::as_bytes(std::span(ones));
  model.wait(model.submit({.tensors = {{.shape = {1, 3, 4, 8}, .bytes = bytes}}}), outcome);
  ASSERT_EQ(outcome.results.size(), 1);
  EXPECT_THAT(outcome.results[0].boxes, ElementsAre(Box{3, 1, 5, 2}));
  EXPECT_ERROR(model.submit({.tensors = {{.shape = {1, 3, 8, 4}, .bytes = bytes}}}),
               "was given a tensor of shape 1x3x8x4");
  EXPECT_ERROR(model.submit({.tensors = {{.shape = {2, 3, 4, 8}, .bytes = bytes}}}),
               "has 384 bytes");
}

TEST(Model, ReadsLentImagesOnItsOwnThreadAndThenLetsThemGo) {
  std::promise<std::thread::id> dropped_on;
  std::promise<void> submitted;
  std::promise<void> busy;
  Model model = runtime::assemble_model(detector(1));
  Outcome outcome;
  // This job keeps the only host thread busy, so the next one's image cannot have been read yet.
  model.submit({.images = {Grey({4, 4}, 0).image()}, .on_buffers = [&](auto) {
                  busy.set_value();
                  submitted.get_future().wait();
                }});
  busy.get_future().wait();
  const auto drop = [&](const Grey* grey) {
    delete grey;
    dropped_on.set_value(std::this_thread::get_id());
  };
  std::shared_ptr<const Grey> grey(new Grey({40, 40}, 204), drop);
  const Image image = grey->image();
  const JobId job = model.submit({.images = {image}, .image_owner = std::move(grey)});
  submitted.set_value();
  model.wait(job, outcome);
  EXPECT_NE(dropped_on.get_future().get(), std::this_thread::get_id());
  EXPECT_THAT(outcome.results.at(0).scores, ElementsAre(testing::FloatEq(0.8f)));
  EXPECT_EQ(outcome.times.size(), model.stages().size());

  const auto owner = std::make_shared<int>();
  EXPECT_ERROR(model.submit({.images = {Image{PixelFormat::rgb, {4, 4}}}, .image_owner = owner}),
               "has no pixels");
  EXPECT_EQ(owner.use_count(), 1);
}

// A device that stores every tensor in its own way.
class Opinionated final : public Device {
 public:
  explicit Opinionated(std::function<void(TensorSpec&)> change) : change_(std::move(change)) {}
  std::string name() const override { return "opinionated"; }

  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    Program own = program;
    change_(own.inputs[0]);
    change_(own.outputs[0]);
    return make_device("test", find_box)->load(own);
  }

 private:
  std::function<void(TensorSpec&)> change_;
};

TEST(Model, FollowsTheDevicesOwnDescriptions) {
  ModelParts parts = detector(1);
  parts.device = std::make_shared<Opinionated>([](TensorSpec& spec) {
    const char* order = spec.shape.size() == 4 ? "nchwc" : "ncwc";
    spec = {"vendor's name",
            ElementType::int16,
            spec.shape,
            {{1 / 1024.0f}, {-9}},
            make_layout(ElementType::int16, spec.shape, order, {.block = 2})};
  });
  Model model = runtime::assemble_model(parts);
  EXPECT_EQ(model.outputs()[0].type, ElementType::int16);
  const Results results = model.run(Grey({16, 8}, 204).image());
  EXPECT_THAT(results.boxes, ElementsAre(Box{6, 2, 10, 4}));
  EXPECT_THAT(results.scores, ElementsAre(testing::FloatNear(0.8f, 1e-3f)));

  parts.device = std::make_shared<Opinionated>([](TensorSpec& spec) { spec = {.shape = {7}}; });
  EXPECT_ERROR(runtime::assemble_model(parts), "device 'opinionated' does not fit stage 'core'");
}

// Each stage gives the sum of its inputs, times its name's length.
void scaled_sum(const Program& program, std::span<const Bytes> in,
                std::span<const MutableBytes> out) {
  std::vector<float> sum(2);
  for (std::size_t i = 0; i < in.size(); ++i) {
    const std::vector<float> values = values_of(program.inputs[i], in[i]);
    for (const int k : {0, 1}) sum[k] += values[k] * static_cast<float>(program.name.size());
  }
  pack(program.outputs[0], sum, out[0]);
}

Plan branching_plan() {
  Plan plan = {.inputs = {"x", "y"}, .outputs = {"z"}};
  for (const char* name : {"x", "y", "a", "b", "c", "z", "unused"}) {
    plan.tensors.push_back({.name = name, .shape = {1, 2}});
  }
  plan.tensors[2] = {"a", ElementType::int8, {1, 2}, {{0.5f}}};
  const plan::Copy copy = {{0, plan.tensors[0]}, {0, plan.tensors[2]}, {1, 2}};
  plan.stages = {{.name = "quantize",
                  .kind = StageKind::transform,
                  .inputs = {"x"},
                  .outputs = {"a"},
                  .copies = {copy}},
                 {"xx", StageKind::device, {"a"}, {"b"}},
                 {"dead", StageKind::graph, {"b"}, {"unused"}},
                 {"xxx", StageKind::graph, {"b", "y"}, {"c"}},
                 {"xxxxx", StageKind::device, {"c", "a"}, {"z"}}};
  return plan;
}

Decoder raw_decoder(const Plan& plan) {
  return host::dense_decoder(nullptr, plan.tensors_named(plan.outputs), {}, {});
}

std::array<float, 2> run_on_numbers(Model& model) {
  const std::array<float, 2> x = {1.1f, -2};
  const std::array<std::int32_t, 2> y = {10, 100};
  Outcome outcome;
  const Request request = {.tensors = {{ElementType::float32, {1, 2}, std::as_bytes(std::span(x))},
                                       {ElementType::int32, {1, 2}, std::as_bytes(std::span(y))}}};
  model.wait(model.submit(request), outcome);
  std::array<float, 2> z = {};
  std::memcpy(z.data(), outcome.results.at(0).tensors.at(0).bytes.data(), sizeof(z));
  return z;
}

TEST(Model, RunsTransformsDevicesAndHostGraphsWithBranches) {
  const auto device = make_device("test", scaled_sum);
  Model model =
      runtime::assemble_model({branching_plan(), device, device, raw_decoder}, {.host_threads = 2});
  std::vector<std::string> stages;
  for (const StageInfo& stage : model.stages()) stages.push_back(stage.name);
  EXPECT_THAT(stages, ElementsAre("preprocess", "quantize", "xx", "xxx", "xxxxx", "decode"));
  EXPECT_THAT(run_on_numbers(model), ElementsAre(5 * (3 * (2 + 10) + 1), 5 * (3 * (-4 + 100) - 2)));
  EXPECT_ERROR(model.run(Grey({2, 2}, 0).image()), "the model has 2 inputs");
  EXPECT_ERROR(runtime::assemble_model({branching_plan(), device}), "stage 'xxx' is an ONNX graph");
}

TEST(Model, RunsAPlanThatIsWhollyOnTheHost) {
  Plan plan = branching_plan();
  plan.stages = {{"xx", StageKind::graph, {"x", "y"}, {"z"}}};
  Model model =
      runtime::assemble_model({plan, nullptr, make_device("test", scaled_sum), raw_decoder});
  EXPECT_THAT(run_on_numbers(model), ElementsAre(2 * (1.1f + 10), 2 * (-2 + 100)));
}

TEST(Model, SettlesOnItsFirstFrames) {
  int trials = 0;
  ModelParts parts = detector(1);
  parts.settle = [&](std::span<const Image> frames) {
    if (++trials == 1) throw Error(ErrorCode::bad_task, "these frames decide nothing");
    return detector(frames[0].size.width);
  };
  Model model = runtime::assemble_model(parts);
  const std::vector<TensorSpec>& provisional = model.inputs();
  const Grey frame({2, 1}, 204);
  EXPECT_ERROR(model.run(frame.image()), "decide nothing");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(model.run(frame.image()).boxes.size(), 1);
  EXPECT_EQ(trials, 2);
  EXPECT_EQ(model.batch(), 2);
  EXPECT_EQ(provisional[0].shape[0], 1);

  Model closed = runtime::assemble_model(parts);
  closed.close();
  EXPECT_ERROR(closed.run(frame.image()), "the model is closed");
}

TEST(Model, UsesLentBuffersForOneJobOnly) {
  const std::byte* written = nullptr;
  ModelParts parts = detector(1);
  parts.device =
      make_device("test", [&](const Program&, auto, auto out) { written = out[0].data(); });
  Model model = runtime::assemble_model(parts, {.queue_depth = 1});
  std::array<std::byte, 20> mine = {};
  Outcome outcome;
  model.wait(model.submit({.prepare = [&](auto, auto out) { out[0] = mine; }}), outcome);
  EXPECT_EQ(written, mine.data());
  EXPECT_ERROR(model.submit({.prepare = [&](auto in, auto) { in[0] = mine; }}),
               "a lent buffer has 20");
  model.run(Grey({8, 4}, 0).image());
  EXPECT_NE(written, mine.data());
}

}  // namespace
}  // namespace amble
