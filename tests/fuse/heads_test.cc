// Heads whose rows are not plain lanes: TopK, masks, classes, label maps, batches; and inference.
#include <gtest/gtest.h>

#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "fuse/tails.h"
#include "graph/onnx_io.h"
#include "host/decode/stored_decoder.h"
#include "infer/infer.h"
#include "support/errors.h"

namespace amble::test {
namespace {

using graph::Graph;

using ::testing::HasSubstr;

Graph head_then(std::string_view inputs, std::string_view outputs, std::string_view nodes,
                int classes = 5) {
  const DistributionHead head = {.classes = classes};
  return tail_from(text("({}{}) => ({}) {{ {} p = Sigmoid(cls) {} }}", head.inputs(), inputs,
                        outputs, head.nodes(), nodes));
}

// int8 codes from a short range, so that many scores tie.
RawFrame coarse_frame(const Graph& tail) {
  std::vector<TensorSpec> tensors = float_inputs(tail);
  for (TensorSpec& tensor : tensors) {
    tensor.type = ElementType::int8;
    tensor.quantization = {{0.25f}, {3}};
    tensor = in_device_layout(tensor, 0);
  }
  return random_frame(tensors, -20, 10);
}

// `choice` makes the top 20 `score`, their `row` and their `label`, from `by_row` [1,126,count].
Graph top_k_tail(std::string_view choice, int classes = 5) {
  return head_then("", "float[1,20,6] out",
                   text(R"(
    corners = Concat<axis = 1>(low, high) scaled = Mul(corners, stride)
    boxes = Transpose<perm = [0, 2, 1]>(scaled) by_row = Transpose<perm = [0, 2, 1]>(p)
    k = Constant<value_ints = [20]>() count = Constant<value_int = {}>() last = Constant<value_ints = [-1]>()
    {}
    row3 = Unsqueeze(row, last) wide = Constant<value_ints = [1, 1, 4]>() row4 = Tile(row3, wide)
    chosen = GatherElements<axis = 1>(boxes, row4) s3 = Unsqueeze(score, last)
    l = Cast<to = 1>(label) l3 = Unsqueeze(l, last) out = Concat<axis = 2>(chosen, s3, l3))",
                        classes, choice),
                   classes);
}

const Task chosen_task = {.kind = TaskKind::detect,
                          .boxes = "out[0, *, 0:4]",
                          .box_format = BoxFormat::xyxy,
                          .scores = "out[0, *, 4]",
                          .classes = "out[0, *, 5]",
                          .nms = false};

void expect_chosen_rows(const Graph& tail, Engine engine) {
  const RawFrame frame = coarse_frame(tail);
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), chosen_task, fixture_size, engine);
  const Tensor dense = dense_outputs(tail, frame)[0];
  for (const float conf : {0.1f, 0.84f, 0.99f}) {
    Reference reference;
    for (auto row = elements<float>(dense); !row.empty(); row = row.subspan(6)) {
      if (row[4] > conf) {
        reference.detections.push_back(
            {{{row[0], row[1], row[2], row[3]}}, row[4], static_cast<int>(row[5])});
      }
    }
    std::ranges::stable_sort(reference.detections, std::greater(), &ReferenceDetection::score);
    expect_detections(frame.decoded_by(decoder, {.conf = conf}), reference);
  }
}

constexpr std::string_view two_stages = R"(
  best = ReduceMax<keepdims = 0>(by_row, last) unused, first = TopK(best, k) first3 = Unsqueeze(first, last)
  one = Constant<value_ints = [1]>()
  many = Unsqueeze(count, last) all = Concat<axis = 0>(one, one, many)
  each = Tile(first3, all) kept = GatherElements<axis = 1>(by_row, each)
  pairs = Flatten(kept) score, pair = TopK(pairs, k) label = Mod(pair, count) place = Div(pair, count)
  row = GatherElements<axis = 1>(first, place))";

TEST(TopK, OverRowsThenPairs) {
  for (const int classes : {1, 5, 30}) {
    expect_chosen_rows(top_k_tail(two_stages, classes), Engine::fused);
    EXPECT_EQ(infer::infer_task(top_k_tail(two_stages, classes)), chosen_task);
  }
}

TEST(TopK, OverPairsWithTheActivationAfterIt) {
  expect_chosen_rows(top_k_tail(R"(logits = Transpose<perm = [0, 2, 1]>(cls) pairs = Flatten(logits)
    key, pair = TopK(pairs, k) score = Sigmoid(key) row = Div(pair, count) start = Mul(row, count) label = Sub(pair, start))"),
                     Engine::fused);
}

TEST(TopK, OverRowsWithAnArgMax) {
  expect_chosen_rows(
      top_k_tail(R"(best = ReduceMax<keepdims = 0>(by_row, last) score, row = TopK(best, k)
    labels = ArgMax<axis = 2, keepdims = 0>(by_row) label = GatherElements<axis = 1>(labels, row))"),
      Engine::fused);
}

TEST(TopK, IsNotGatedWhenTheScoreFallsAsTheKeyRises) {
  const Graph tail =
      top_k_tail(R"(pairs = Flatten(by_row) key, pair = TopK(pairs, k) score = Cos(key)
    row = Div(pair, count) label = Mod(pair, count))");
  EXPECT_ERROR(expect_chosen_rows(tail, Engine::fused), "TopK");
  expect_chosen_rows(tail, Engine::automatic);
}

Graph mask_tail() {
  return head_then(
      ", float[1,6,126] weights, float[1,6,16,24] raw",
      "float[1,15,126] out, float[1,6,16,24] protos",
      "out = Concat<axis = 1>(xywh, p, weights) gate = Sigmoid(raw) protos = Mul(raw, gate)");
}

// The contract's mask at one pixel of the frame, which lies at (x, y) in the network's input.
double mask_logit(const Tensor& prototypes, const std::vector<float>& weights, double x, double y) {
  const auto at = [&](double row, double column) {
    double sum = 0;
    const int pixel =
        std::clamp(static_cast<int>(row), 0, 15) * 24 + std::clamp(static_cast<int>(column), 0, 23);
    for (int k = 0; k < 6; ++k) {
      sum += weights[k] * elements<float>(prototypes)[k * 16 * 24 + pixel];
    }
    return sum;
  };
  const double u = x / 4 - 0.5;
  const double v = y / 4 - 0.5;
  const auto blend = [&](double row) {
    return std::lerp(at(row, std::floor(u)), at(row, std::floor(u) + 1), u - std::floor(u));
  };
  return std::lerp(blend(std::floor(v)), blend(std::floor(v) + 1), v - std::floor(v));
}

TEST(Masks, EqualTheDenseOnesInAnyFrame) {
  const Graph tail = mask_tail();
  const RawFrame frame = random_frame(float_inputs(tail), -4, 2);
  const std::vector<Tensor> dense = dense_outputs(tail, frame);
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), infer::infer_task(tail), fixture_size,
                                       Engine::fused);
  const Reference reference = detect_densely(rows_of(dense[0], 5), {.max_detections = 6});
  for (const int zoom : {1, 3}) {
    const Size size = {96 * zoom, 64 * zoom};
    const Results results =
        frame.decoded_by(decoder, {.max_detections = 6, .source = zoom == 1 ? Size{} : size});
    ASSERT_EQ(results.masks.size(), 6);
    for (std::size_t i = 0; i < 6; ++i) {
      const auto& [box, scores, objectness, weights] = reference.detections[i].row;
      int pixel = 0;
      int wrong = 0;
      bool set = false;
      for (const std::uint32_t run : mask_run_lengths(results, i)) {
        for (std::uint32_t step = 0; step < run; ++step, ++pixel) {
          const int column = pixel / size.height;
          const double x = (column + 0.5) / zoom;
          const double y = (pixel % size.height + 0.5) / zoom;
          const bool inside = x >= box.x0 && x < box.x1 && y >= box.y0 && y < box.y1;
          wrong += set != (inside && mask_logit(dense[1], weights, x, y) > 0) ? 1 : 0;
        }
        set = !set;
      }
      EXPECT_EQ(pixel, size.width * size.height);
      EXPECT_EQ(wrong, 0);
    }
  }
}

TEST(Masks, AreTheSameWhetherMadeTogetherOrOneByOne) {
  const Graph tail = mask_tail();
  const RawFrame frame = random_frame(float_inputs(tail), -4, 2);
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), infer::infer_task(tail), fixture_size,
                                       Engine::fused);
  const Results together = frame.decoded_by(decoder, {.iou = 1});
  ASSERT_GT(together.masks.size(), 64);
  Results singly = frame.decoded_by(decoder, {.iou = 1, .masks = false});
  for (std::size_t i = 0; i < singly.masks.size(); ++i) decoder.make_mask(i, singly);
  EXPECT_EQ(singly.masks, together.masks);
  EXPECT_EQ(singly.mask_pixels, together.mask_pixels);
}

TEST(Masks, AreMadeOnDemandAndOnlyInsideTheBox) {
  const Graph tail = mask_tail();
  RawFrame frame = random_frame(float_inputs(tail), -9, -8);
  frame.set(1, 3 * 12 + 9, 5);
  for (int side = 0; side < 4; ++side) frame.set(0, (side * 16 + 2) * 96 + 3 * 12 + 9, 30);
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), infer::infer_task(tail), fixture_size,
                                       Engine::fused);
  const auto computed = [&] { return work_of(decoder).prototype_pixels; };
  Results results = frame.decoded_by(decoder, {.masks = false});
  EXPECT_EQ(computed(), 0);
  decoder.make_mask(0, results);
  EXPECT_EQ(results.masks.at(0), (Mask{60, 12, 32, 32, 0}));
  EXPECT_EQ(computed(), 10 * 16);  // The box's 8x8 and its border, in cells of 8 pixels.
  EXPECT_ERROR(decoder.make_mask(1, results), "no mask 1");
}

std::vector<TensorSpec> int8_inputs(const Graph& tail) {
  std::vector<TensorSpec> tensors = float_inputs(tail);
  for (TensorSpec& spec : tensors) spec = {spec.name, ElementType::int8, spec.shape, {{0.125f}}};
  return tensors;
}

// Each head has one object, and a factor in its score that no single byte bounds.
TEST(Gate, ScansTheOneFactorThatItCan) {
  const char* share = "p = Softmax<axis = 1>(x) q = Sigmoid(o) scores = Mul(p, q)";
  const char* peak = R"(p = Sigmoid(x) m = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(p)
                        e = Equal(p, m) q = Cast<to = 1>(e) scores = Mul(p, q))";
  for (const char* nodes : {share, peak}) {
    const Graph tail = tail_from(text(R"((float[1,5,4,6] x, float[1,1,4,6] o, float[1,4,4,6] b)
        => (float[1,5,4,6] scores, float[1,4,4,6] boxes) {{ {} boxes = Abs(b) }})",
                                      nodes));
    RawFrame frame = random_frame(int8_inputs(tail), -60, -40);
    frame.set(0, 3 * 24 + 8, 40);
    frame.set(1, 8, 40);
    const Task task = {
        .kind = TaskKind::detect, .boxes = "boxes[0, :, *, *]", .scores = "scores[0, :, *, *]"};
    Decoder decoder = fuse::make_decoder(tail, frame.tensors(), task, fixture_size, Engine::fused);
    const Results results = frame.decoded_by(decoder);
    const float dense = elements<float>(dense_outputs(tail, frame)[0])[3 * 24 + 8];
    EXPECT_THAT(results.classes, ::testing::ElementsAre(3));
    EXPECT_THAT(results.scores, ::testing::ElementsAre(::testing::FloatNear(dense, 1e-6f)));
    EXPECT_EQ(work_of(decoder).survivors, 1);
  }
}

TEST(Gate, LooksThroughAMaximumOverTheClasses) {
  const Graph tail = tail_from(R"((float[1,9,4,6] x, float[1,1,4,6] o, float[1,4,4,6] b)
      => (float[1,1,4,6] best, float[1,4,4,6] boxes) { axes = Constant<value_ints = [1]>()
      p = Sigmoid(x) q = Sigmoid(o) all = Mul(p, q) best = ReduceMax(all, axes) boxes = Abs(b) })");
  RawFrame frame = random_frame(int8_inputs(tail), -60, -40);
  frame.set(0, 7 * 24 + 8, 0);
  frame.set(1, 8, 0);
  const Task task = {
      .kind = TaskKind::detect, .boxes = "boxes[0, :, *, *]", .scores = "best[0, :, *, *]"};
  Decoder decoder = fuse::make_decoder(tail, frame.tensors(), task, fixture_size, Engine::fused);
  EXPECT_THAT(frame.decoded_by(decoder, {.conf = 0.2f}).scores, ::testing::ElementsAre(0.25f));
  EXPECT_EQ(work_of(decoder).survivors, 1);
}

TEST(Classify, SoftmaxOverManyClasses) {
  const Graph tail =
      tail_from("(float[1,1000,1,1] x) => (float[1,1000] y) { f = Flatten(x) y = Softmax(f) }");
  RawFrame frame({{"x", ElementType::int8, {1, 1000, 1, 1}, {{0.5f}}}});
  frame.fill(0, 0);
  frame.set(0, 700, 12);
  frame.set(0, 30, 10);
  Decoder decoder =
      fuse::make_decoder(tail, frame.tensors(), infer::infer_task(tail), {}, Engine::fused);
  const Results results = frame.decoded_by(decoder);
  EXPECT_EQ(results.classes, (std::vector<int>{700, 30, 0, 1, 2}));
  EXPECT_NEAR(results.scores[0], std::exp(6) / (std::exp(6) + std::exp(5) + 998), 1e-6);
}

TEST(Classify, ATailThatDequantizesGetsTheCodes) {
  const Graph tail = tail_from(R"((int8[1,2] x) => (float[1,2] y) {
    s = Constant<value_float = 0.5>() y = DequantizeLinear(x, s) })");
  RawFrame frame({{"x", ElementType::int8, {1, 2}, {{0.5f}}}});
  frame.fill(0, 6);
  const Task task = {.kind = TaskKind::classify};
  for (Decoder decoder : {fuse::make_decoder(tail, frame.tensors(), task, {}, Engine::onnxruntime),
                          host::stored_decoder(fuse::stored_row_program(tail, task).value(),
                                               frame.tensors(), task, {})}) {
    EXPECT_THAT(frame.decoded_by(decoder).scores, ::testing::ElementsAre(3, 3));
  }
}

TEST(Segment, InterpolatesBeforeItChooses) {
  for (const auto& [output, nodes] :
       {std::pair("float[1,2,1,8] y", "y = Exp(big)"),
        std::pair("int64[1,1,8] y", "y = ArgMax<axis = 1, keepdims = 0>(big)")}) {
    const Graph tail =
        tail_from(text(R"((float[1,2,1,2] x) => ({}) {{ size = Constant<value_ints = [1, 2, 1, 8]>()
      big = Resize<mode = "linear">(x, , , size) {} }})",
                       output, nodes));
    RawFrame frame(float_inputs(tail));
    frame.fill(0, 0);
    frame.set(0, 0, 10);
    frame.set(0, 3, 1);
    for (const Engine engine : {Engine::fused, Engine::onnxruntime}) {
      Decoder decoder =
          fuse::make_decoder(tail, frame.tensors(), infer::infer_task(tail), {8, 1}, engine);
      const Results results = frame.decoded_by(decoder);
      EXPECT_THAT(results.class_map, ::testing::ElementsAre(0, 0, 0, 0, 0, 0, 1, 1));
      EXPECT_THAT(region_run_lengths(results, 1), ::testing::ElementsAre(6, 2));
      EXPECT_THAT(
          frame.decoded_by(decoder, {.source = {10, 1}, .fit = Fit::crop}).class_map,
          ::testing::ElementsAre(Results::no_class, 0, 0, 0, 0, 0, 0, 1, 1, Results::no_class));
    }
  }
}

TEST(Segment, WithNothingToBlendEachPixelTakesItsBestClass) {
  const Graph tail = tail_from(R"((float[1,5,7,9] a, float[1,5,7,4] b) => (float[1,5,14,26] y) {
      x = Concat<axis = 3>(a, b) size = Constant<value_ints = [1, 5, 14, 26]>()
      y = Resize<mode = "nearest">(x, , , size) })");
  const RawFrame frame = random_frame(int8_inputs(tail), -3, 3);
  const Tensor dense = dense_outputs(tail, frame)[0];
  constexpr int pixels = 14 * 26;
  std::vector<std::uint16_t> expected(pixels);
  for (int i = 0; i < 5 * pixels; ++i) {
    std::uint16_t& best = expected[i % pixels];
    const std::span<const float> scores = elements<float>(dense);
    if (scores[i] > scores[best * pixels + i % pixels]) best = i / pixels;
  }
  Decoder decoder =
      fuse::make_decoder(tail, frame.tensors(), infer::infer_task(tail), {26, 14}, Engine::fused);
  EXPECT_EQ(frame.decoded_by(decoder).class_map, expected);
}

TEST(Segment, BlendsATallImageThatComesFromTwoTensors) {
  const Graph tail = tail_from(R"((float[1,5,41,9] a, float[1,5,41,4] b) => (float[1,5,100,30] y) {
      x = Concat<axis = 3>(a, b) size = Constant<value_ints = [1, 5, 100, 30]>()
      y = Resize<mode = "linear">(x, , , size) })");
  const RawFrame frame = random_frame(int8_inputs(tail), -30, 30);
  const Tensor dense = dense_outputs(tail, frame)[0];
  const std::span<const float> scores = elements<float>(dense);
  Decoder decoder =
      fuse::make_decoder(tail, frame.tensors(), infer::infer_task(tail), {30, 100}, Engine::fused);
  const std::vector<std::uint16_t> labels = frame.decoded_by(decoder).class_map;
  constexpr std::size_t pixels = 3000;
  ASSERT_EQ(labels.size(), pixels);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    ASSERT_GE(scores[labels[i % pixels] * pixels + i % pixels], scores[i] - 1e-4f) << "at " << i;
  }
}

TEST(Segment, NamesTheLimitOnClasses) {
  const Graph tail = tail_from("(float[1,65535,1,1] x) => (float[1,65535,1,1] y) { y = Neg(x) }");
  const Task task = {.kind = TaskKind::segment};
  EXPECT_ERROR(fuse::stored_row_program(tail, task),
               "'y' has 65535 classes, past the limit of 65534");
}

TEST(Batch, EachSampleIsDecodedWhetherOrNotTheTailIsBatched) {
  RawFrame frame({in_device_layout({"x", ElementType::int8, {3, 4, 1, 1}, {{1.0f}}}, 0)});
  frame.fill(0, 0);
  for (int sample = 0; sample < 3; ++sample) frame.set(0, sample * 4 + 3 - sample, 9);
  for (const int batch : {1, 3}) {
    const Graph tail =
        tail_from(text("(float[{0},4,1,1] x) => (float[{0},4] y) {{ y = Flatten(x) }}", batch));
    for (const Engine engine : {Engine::fused, Engine::onnxruntime}) {
      Decoder decoder =
          fuse::make_decoder(tail, frame.tensors(), {.kind = TaskKind::classify}, {}, engine);
      ASSERT_EQ(decoder.batch(), 3);
      for (int sample = 0; sample < 3; ++sample) {
        EXPECT_EQ(frame.decoded_by(decoder, {.sample = sample}).classes[0], 3 - sample);
      }
      EXPECT_ERROR(frame.decoded_by(decoder, {.sample = 3}), "no sample 3");
    }
  }
}

TEST(Inference, ReadsTheColumnsFromTheProgram) {
  const Messages messages;
  const Task plain =
      infer::infer_task(head_then("", "float[1,9,126] out", "out = Concat<axis = 1>(xywh, p)"));
  EXPECT_EQ(
      plain,
      (Task{.kind = TaskKind::detect, .boxes = "out[0, 0:4, *]", .scores = "out[0, 4:9, *]"}));
  EXPECT_THAT(messages.text(), HasSubstr(R"("scores": "out[0, 4:9, *]")"));

  const Task pose = infer::infer_task(
      head_then(", float[1,2,126] xy, float[1,1,126] seen", "float[1,15,126] out", R"(
    point = Add(xy, cell) sure = Sigmoid(seen) out = Concat<axis = 1>(low, high, p, point, sure, point, sure))"));
  EXPECT_EQ(pose.box_format, BoxFormat::xyxy);
  EXPECT_EQ(pose.keypoints, "out[0, 9:15, *]");
  EXPECT_EQ(pose.keypoint_size, 3);

  const Task anchored =
      infer::infer_task(head_then(", float[1,1,126] obj", "float[1,10,126] out",
                                  "o = Sigmoid(obj) out = Concat<axis = 1>(xywh, o, p)"));
  EXPECT_EQ(anchored.objectness, "out[0, 4, *]");
  EXPECT_EQ(infer::infer_task(mask_tail()).mask_coefficients, "out[0, 9:15, *]");
}

TEST(Inference, TellsProbabilitiesByTheirQuantizedRange) {
  const Graph tail = DistributionHead{.classes = 5}.tail();
  EXPECT_ERROR(infer::infer_task(tail), R"('out' (1x9x126); write it to a file for --task)");
  std::vector<TensorSpec> tensors = float_inputs(tail);
  for (std::size_t i = 1; i < 6; i += 2) {
    tensors[i] = {tensors[i].name, ElementType::uint8, tensors[i].shape, {{1 / 255.0f}}};
  }
  EXPECT_EQ(infer::infer_task(tail, tensors).scores, "out[0, 4:9, *]");
}

TEST(Inference, SuggestsNoTaskThatWasNotTried) {
  const Graph image = tail_from("(float[1,3,4,4] x) => (float[1,3,4,4] y) { y = Neg(x) }");
  EXPECT_FALSE(infer::task_from_graph(image, {}, 1));
  const Graph table =
      tail_from("(float[1,50,9] x) => (float[50,9] y) { y = Flatten<axis = 2>(x) }");
  EXPECT_ERROR(infer::infer_task(table), "cannot tell the task from the outputs 'y' (50x9)");
}

TEST(Inference, TheGraphOverrulesTheMetadata) {
  const auto inferred = [](std::string_view boxes) {
    Graph tail =
        head_then("", "float[1,9,126] out", text("{} out = Concat<axis = 1>(b, p)", boxes));
    tail.metadata = {{"task", "detect"}, {"names", "['a', 'b', 'c', 'd', 'e']"}};
    return infer::infer_task(tail);
  };
  EXPECT_EQ(inferred("b = Concat<axis = 1>(low, high)").box_format, BoxFormat::xyxy);
  EXPECT_EQ(inferred("b = Concat<axis = 1>(low, extent)").box_format, BoxFormat::xywh);
  EXPECT_EQ(
      inferred(R"(c = Concat<axis = 1>(low, high) order = Constant<value_ints = [1, 0, 3, 2]>()
                        b = Gather<axis = 1>(c, order))")
          .box_format,
      BoxFormat::yxyx);
  const Task small = inferred("side = Constant<value_float = 96.0>() b = Div(xywh, side)");
  EXPECT_EQ(small.box_format, BoxFormat::cxcywh);
  EXPECT_EQ(small.box_units, BoxUnits::fraction);
}

TEST(Inference, AnArgMaxIsAClassEvenWhereTheMetadataCountsItAsAScore) {
  Graph tail = head_then("", "float[1,6,126] out", R"(
    axes = Constant<value_ints = [1]>() best = ReduceMax(p, axes) first = ArgMax<axis = 1>(p)
    label = Cast<to = 1>(first) out = Concat<axis = 1>(xywh, best, label))",
                         2);
  tail.metadata = {{"task", "detect"}, {"names", "['a', 'b']"}};
  const Task task = infer::infer_task(tail);
  EXPECT_EQ(task.scores, "out[0, 4, *]");
  EXPECT_EQ(task.classes, "out[0, 5, *]");
}

TEST(Inference, KeypointsHaveUnitsOfTheirOwn) {
  const Task task = infer::infer_task(head_then(", float[1,2,126] xy", "float[1,13,126] out", R"(
    point = Add(xy, cell) side = Constant<value_float = 96.0>() small = Div(xywh, side)
    out = Concat<axis = 1>(small, p, point, point))"));
  EXPECT_EQ(task.box_units, BoxUnits::fraction);
  EXPECT_EQ(task.keypoint_units, BoxUnits::pixels);
}

TEST(Inference, ReadsASegmentersAxesAndPlanes) {
  const auto inferred = [](std::string_view output, std::string_view nodes) {
    return infer::infer_task(tail_from(text(R"((float[1,3,4,4] x) => ({} y) {{
      sizes = Constant<value_ints = [1, 3, 8, 8]>() large = Resize(x, , , sizes) {} }})",
                                            output, nodes)));
  };
  EXPECT_EQ(inferred("float[1,8,8,3]", "y = Transpose<perm = [0, 2, 3, 1]>(large)").scores,
            "y[0, *, *, :]");
  EXPECT_EQ(inferred("float[1,3,8,8]", "y = Sigmoid(large)").independent_planes, true);
  EXPECT_EQ(inferred("float[1,3,8,8]", "y = Softmax<axis = 1>(large)").independent_planes,
            std::nullopt);
}

TEST(Inference, ReadsMetadata) {
  Graph tail = DistributionHead{.classes = 5}.tail();
  tail.metadata = {{"task", "obb"}, {"names", R"({0: 'a, b', 1: "it's", 2: 'c\'"d', 3: 'é'})"}};
  const Task task = infer::infer_task(tail);
  EXPECT_EQ(task.scores, "out[0, 4:8, *]");
  EXPECT_EQ(task.angle, "out[0, 8, *]");
}

TEST(Template, IsATailThatFitsTheModel) {
  const Graph model = tail_from(
      R"((float[1,7,4,6] x) => (float[1,7,4,6] "odd/name:0") { "odd/name:0" = Relu(x) })");
  const std::string starter = infer::tail_template(model, fixture_size);
  EXPECT_THAT(starter, HasSubstr("amble.Grid<strides = [16]>"));
  const Graph tail = graph::parse_graph(starter, "the template");
  EXPECT_EQ(tail.types.at(tail.inputs.at(0)).shape, (Shape{1, 7, 4, 6}));
}

}  // namespace
}  // namespace amble::test
