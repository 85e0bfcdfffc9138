#include "fuse/raw_heads.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "base/element.h"
#include "fuse/fuse.h"
#include "infer/head/head_tail.h"
#include "support/errors.h"

namespace amble::test {
namespace {

using infer::find_head;
using infer::HeadFinding;
using infer::HeadVerdict;
using infer::make_head_tail;
using testing::HasSubstr;

double logit(double p) {
  const double inside = std::clamp(p, 1e-3, 1 - 1e-3);
  return std::log(inside / (1 - inside));
}

double from_corner(double v, const CellAxis& a) {
  return v / a.stride - a.cell;
}
double from_middle_in_pixels(double v, const CellAxis& a) {
  return v - (a.cell + 0.5) * a.stride;
}
double from_prior(double v, const CellAxis& a) {
  return 10 * from_middle_in_pixels(v, a) / a.anchor;
}
double in_strides(double v, const CellAxis& a) {
  return v / a.stride;
}
double log_of_strides(double v, const CellAxis& a) {
  return std::log(v / a.stride);
}

const std::vector<float> four_anchors = {30, 40, 50, 28, 36, 60, 70, 44};

std::map<std::string, FakeDetector> detectors() {
  const auto halved = [](double v, const CellAxis& a) { return (from_corner(v, a) + 0.5) / 2; };
  const auto root = [](double v, const CellAxis& a) { return std::sqrt(v / a.anchor) / 2; };
  return {
      {"offsets",
       {.kinds = {"boc"}, .centre = from_corner, .length = log_of_strides, .logits = false}},
      {"offsets_with_landmarks",
       {.kinds = {"c", "o", "b", "k"},
        .centre = from_corner,
        .length = log_of_strides,
        .keypoint = from_corner}},
      {"offsets_in_pixels",
       {.boxes = {2, 3},
        .kinds = {"bk", "c"},
        .centre = from_middle_in_pixels,
        .length = [](double v, const CellAxis&) { return v; },
        .keypoint = from_middle_in_pixels}},
      {"anchors",
       {.boxes = {2, 2},
        .anchors = four_anchors,
        .kinds = {"boc"},
        .centre = [=](double v, const CellAxis& a) { return logit(halved(v, a)); },
        .length = [=](double v, const CellAxis& a) { return logit(root(v, a)); }}},
      {"anchors_after_a_sigmoid",
       {.boxes = {2, 2},
        .anchors = four_anchors,
        .kinds = {"bco"},
        .centre = halved,
        .length = root,
        .logits = false}},
      {"priors_with_y_first",
       {.boxes = {3, 1},
        .anchors = four_anchors,
        .kinds = {"b", "gc", "k"},
        .centre = from_prior,
        .length = [](double v, const CellAxis& a) { return 5 * std::log(v / a.anchor); },
        .keypoint = from_prior,
        .y_first = true}},
      {"distances_from_the_corner",
       {.boxes = {2, 2},
        .kinds = {"c", "b", "k"},
        .length = in_strides,
        .origin = 0,
        .keypoint = from_corner,
        .logits = false}},
      {"distances_with_masks", {.kinds = {"cbm"}, .length = in_strides}},
      {"distributions_with_keypoints",
       {.kinds = {"bck"},
        .length = in_strides,
        .bins = 8,
        .keypoint = [](double v, const CellAxis& a) { return from_corner(v, a) / 2; },
        .keypoint_size = 3}},
      {"distributions_with_a_sum",
       {.strides = {8, 16, 32},
        .boxes = {1, 1, 1},
        .kinds = {"b", "c", "s"},
        .length = in_strides,
        .bins = 16,
        .logits = false}},
  };
}

Results decoded(const Task& task, const std::vector<Tensor>& outputs, Size input_size) {
  std::vector<TensorSpec> specs;
  std::vector<Bytes> buffers;
  for (const Tensor& output : outputs) {
    specs.push_back({output.name, output.type, output.shape});
    buffers.emplace_back(output.bytes);
  }
  const infer::HeadTail made = make_head_tail(task, specs, input_size);
  Results results;
  fuse::make_decoder(made.tail, specs, made.task, made.input_size, Engine::fused)
      .decode(buffers, results);
  return results;
}

void expect_the_scene(const Task& task, const FakeDetector& detector, Size size = scene_size) {
  const Results results = decoded(task, detector.run(scene()), size);
  ASSERT_THAT(results.classes, testing::UnorderedElementsAre(0, 1, 2));
  const auto has = [&](char role) {
    return std::ranges::any_of(detector.kinds, [&](const std::string& kind) {
      return kind.find(role) != std::string::npos;
    });
  };
  ASSERT_EQ(results.keypoint_count, has('k') ? 3 : 0);
  ASSERT_EQ(results.masks.size(), has('m') ? 3U : 0U);
  for (int i = 0; i < 3; ++i) {
    const Box& box = scene_boxes[results.classes[i]];
    const Box& found = results.boxes[i];
    EXPECT_THAT((std::array{found.x0, found.y0, found.x1, found.y1}),
                testing::Pointwise(testing::FloatNear(0.6F), {box.x0, box.y0, box.x1, box.y1}));
    EXPECT_NEAR(results.scores[i], has('o') ? 0.81 : 0.9, 0.02);
    for (int k = 0; k < results.keypoint_count; ++k) {
      const float* point = &results.keypoints[(i * 3 + k) * detector.keypoint_size];
      EXPECT_NEAR(point[0], keypoint_of(box, k)[0], 0.4);
      EXPECT_NEAR(point[1], keypoint_of(box, k)[1], 0.4);
      if (detector.keypoint_size == 3) {
        EXPECT_NEAR(point[2], 0.8, 0.02);
      }
    }
  }
  if (has('m')) {
    EXPECT_NEAR(std::ranges::count(results.mask_pixels, 1), 32 * 42 + 54 * 44 + 48 * 30, 100);
  }
}

Task task_with(const std::string& head) {
  return parse_task(R"({"task": "detect", "keypoint_size": 2, "head": {)" + head + "}}");
}

class EveryEncoding : public testing::TestWithParam<std::string> {};

TEST_P(EveryEncoding, IsFoundOnOnePhotoInEveryFormOfOutput) {
  FakeDetector detector = detectors().at(GetParam());
  for (int form = 0; form <= static_cast<int>(OutputForm::joined_columns); ++form) {
    detector.form = static_cast<OutputForm>(form);
    detector.seed = form + 1;
    const HeadFinding finding = find_head(detector.trial());
    SCOPED_TRACE(testing::Message() << "form " << form << ": " << finding.words);
    EXPECT_EQ(finding.verdict, HeadVerdict::found);
    if (finding.verdict != HeadVerdict::found) continue;
    EXPECT_LT(finding.disagreement, 0.1);
    // What it prints is a task that a user can give back.
    expect_the_scene(parse_task(finding.words.substr(finding.words.find('{'))), detector);
  }
}

std::vector<std::string> detector_names() {
  std::vector<std::string> names;
  for (const auto& [name, detector] : detectors()) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(RawHeads, EveryEncoding, testing::ValuesIn(detector_names()),
                         [](const auto& test) { return test.param; });

TEST(HeadTrial, AsksForAnchorsThatAreMissingOrMiscounted) {
  for (const char* name : {"anchors", "anchors_after_a_sigmoid", "priors_with_y_first"}) {
    for (const std::vector<float>& anchors : {std::vector<float>{}, {10, 20}}) {
      infer::HeadTrial trial = detectors().at(name).trial();
      trial.anchors = anchors;
      const HeadFinding finding = find_head(trial);
      EXPECT_EQ(finding.verdict, HeadVerdict::needs_anchors) << name << ": " << finding.words;
      EXPECT_THAT(finding.words, HasSubstr("--anchors W,H,... with 4 pairs"));
    }
  }
}

TEST(HeadTrial, AsksForTheOneAnchorOfEachGrid) {
  const FakeDetector detector{
      .anchors = {40, 40, 56, 44},
      .kinds = {"boc"},
      .centre = from_corner,
      .length = [](double v, const CellAxis& a) { return std::log(v / a.anchor); }};
  infer::HeadTrial trial = detector.trial();
  const HeadFinding finding = find_head(trial);
  ASSERT_EQ(finding.verdict, HeadVerdict::found) << finding.words;
  expect_the_scene(finding.task, detector);
  trial.anchors.clear();
  EXPECT_EQ(find_head(trial).verdict, HeadVerdict::needs_anchors);
}

TEST(HeadTrial, RefusesAnchorsInTheWrongOrder) {
  infer::HeadTrial trial = detectors().at("anchors").trial();
  std::ranges::reverse(trial.anchors);
  const HeadFinding finding = find_head(trial);
  EXPECT_EQ(finding.verdict, HeadVerdict::undecided);
  EXPECT_THAT(finding.words, HasSubstr("check those and their order"));
}

TEST(HeadTrial, RefusesAFormulaThatItDoesNotKnowAndPrintsCandidates) {
  FakeDetector detector = detectors().at("offsets");
  detector.length = [](double v, const CellAxis&) { return std::sqrt(v); };
  const HeadFinding finding = find_head(detector.trial());
  ASSERT_EQ(finding.verdict, HeadVerdict::undecided) << finding.words;
  Task task = parse_task(finding.words.substr(finding.words.rfind('\n')));
  task.head->formulas.erase("centre");
  task.head->formulas["size"] = "square(p)";
  expect_the_scene(task, detector);
}

TEST(HeadTrial, RefusesAColumnThatItCannotExplain) {
  const FakeDetector detector{.kinds = {"b", "c", "x"}, .length = in_strides};
  EXPECT_NE(find_head(detector.trial()).verdict, HeadVerdict::found);
}

TEST(HeadTrial, FindsNothingInAnEmptyPhotoOrInBoxesThatAreDecodedAlready) {
  FakeDetector detector = detectors().at("offsets");
  infer::HeadTrial trial = detector.trial();
  std::ranges::fill(trial.photos[0].bytes, std::byte{0});
  EXPECT_EQ(find_head(trial).verdict, HeadVerdict::no_evidence);

  detector.centre = detector.length = [](double v, const CellAxis&) { return v; };
  EXPECT_EQ(find_head(detector.trial()).verdict, HeadVerdict::no_evidence);
  EXPECT_FALSE(infer::could_be_head({{.name = "logits", .shape = {1, 1000}}}, {224, 224}));
}

TEST(HeadTrial, FindsAHeadThatFiresInOneCellOfAnObject) {
  const FakeDetector detector{
      .strides = {8}, .kinds = {"b", "c"}, .length = in_strides, .reach = 0.501};
  const HeadFinding finding = find_head(detector.trial());
  ASSERT_EQ(finding.verdict, HeadVerdict::found) << finding.words;
  expect_the_scene(finding.task, detector);
}

TEST(HeadTrial, LooksPastPhotosWithNoObjects) {
  const FakeDetector detector = detectors().at("offsets");
  infer::HeadTrial trial = detector.trial();
  Tensor empty = scene();
  std::ranges::fill(empty.bytes, std::byte{0});
  trial.photos.insert(trial.photos.begin(), 6, empty);
  trial.labels = {"a", "b", "c"};
  const HeadFinding finding = find_head(trial);
  ASSERT_EQ(finding.verdict, HeadVerdict::found) << finding.words;
  EXPECT_EQ(finding.task.labels, trial.labels);
  expect_the_scene(finding.task, detector);
}

TEST(StatedHead, NeedsOnlyShapesAndDerivesTheInputSize) {
  const Task task = task_with(R"j("encoding": "distributions", "strides": [8, 16, 32],
                                  "columns": ["box 64", "scores 3"], "scores": "p")j");
  FakeDetector detector = detectors().at("distributions_with_a_sum");
  for (const OutputForm form : {OutputForm::planes_first, OutputForm::planes_last}) {
    detector.form = form;
    EXPECT_EQ(make_head_tail(task, detector.outputs(), {}).input_size, scene_size);
    expect_the_scene(task, detector, {});
  }
  EXPECT_EQ(parse_task(to_json(task)), task);
}

TEST(StatedHead, BoxesOfACellShareTheirClasses) {
  const Task task = task_with(R"j("encoding": "offsets", "strides": [8], "boxes_per_cell": 2,
      "columns": "2 x box 4, 2 x objectness 1, scores 2", "centre": "p", "size": "p",
      "scores": "p", "objectness": "p")j");
  Tensor output =
      make_tensor(ElementType::float32, {2, 12}, {0, 0, 1, 1, 0, 0, 1, 1, 0,   0,   0, 0,  //
                                                  4, 4, 2, 2, 9, 4, 4, 2, 0.5, 0.8, 0, 1});
  output.name = "rows";
  const Results results = decoded(task, {output}, {16, 8});
  EXPECT_THAT(results.boxes, testing::ElementsAre(Box{7, 3, 11, 5}, Box{3, 3, 5, 5}));
  EXPECT_THAT(results.scores, testing::ElementsAre(0.8F, 0.5F));
  EXPECT_THAT(results.classes, testing::ElementsAre(1, 1));
}

TEST(StatedHead, MeasuresAnOrientedBoxAlongItsOwnAxes) {
  const Task task = task_with(R"j("encoding": "distances", "strides": [8], "scores": "p",
      "columns": "box 4, scores 1, angle 1", "angle": "p * pi")j");
  Tensor output =
      make_tensor(ElementType::float32, {1, 2, 6}, {1, 1, 3, 1, 0.9, 0.5, 1, 1, 1, 1, 0, 0});
  output.name = "rows";
  const Results results = decoded(task, {output}, {16, 8});
  ASSERT_EQ(results.boxes.size(), 1U);
  // The centre lies one cell along the box's x axis, which points down.
  EXPECT_NEAR(results.boxes[0].x0, 4 - 16, 1e-4);
  EXPECT_NEAR(results.boxes[0].y0, 12 - 8, 1e-4);
  EXPECT_NEAR(results.angles[0], std::numbers::pi / 2, 1e-6);
}

TEST(StatedHead, RefusesWhatShapesLeaveOpen) {
  const auto make = [](const std::string& more, const std::vector<TensorSpec>& outputs) {
    const std::string head = R"("encoding": "distances", "strides": [8], "scores": "p", )";
    return make_head_tail(task_with(head + more), outputs, {64, 64});
  };
  const std::vector<TensorSpec> twins = {{.name = "a", .shape = {1, 4, 8, 8}},
                                         {.name = "b", .shape = {1, 4, 8, 8}}};
  EXPECT_ERROR(make(R"("columns": ["box 4", "scores 4"])", twins), R"(in "outputs")");
  make(R"("columns": ["box 4", "scores 4"], "outputs": [["b"], ["a"]])", twins);

  const std::vector<TensorSpec> cube = {{.name = "a", .shape = {1, 8, 8, 8}}};
  EXPECT_ERROR(make(R"("columns": "box 4, scores 4")", cube), R"(set "channels_last")");
  make(R"("columns": "box 4, scores 4", "channels_last": true)", cube);

  const std::vector<TensorSpec> rows = {{.name = "a", .shape = {1, 128, 5}}};
  EXPECT_ERROR(make(R"("columns": "box 4, scores 1", "boxes_per_cell": 2)", rows), R"("by_cell")");
}

TEST(StatedHead, ErrorsNameTheKeyAndTheRemedy) {
  const std::string plain = R"("strides": [8], "columns": "box 4, scores 2", )";
  const std::string scored = plain + R"("scores": "p", )";
  const std::map<std::string, std::string> cases = {
      {plain + R"("y_first": false)", R"j("sigmoid(p)" for logits)j"},
      {plain + R"("scores": "sigmoid(p")", "needs ')' at character 10"},
      {plain + R"j("scores": "logistic(p)")j", "needs p, cell, stride"},
      {plain + R"("scores": "p * stride")", "can use only p"},
      {plain + R"("scores": ")" + std::string(9999, '(') + '"', "past the limit"},
      {scored + R"("size": "p * anchor")", "needs anchors"},
      {scored + R"("size": "p * anchor", "anchors": [1, 2, 3])", "widths and heights"},
      {scored + R"("anchors": [1, 2])", "no formula uses them"},
      {scored + R"("sides": "p")", "do not use"},
      {scored + R"("boxes_per_cell": 32768)", "past the limit"},
      {scored + R"("outputs": [["b"]])", "name 'b'"},
      {R"("strides": [16], "columns": "box 4, scores 2", "scores": "p")", "'a' 1x6x8x8"},
      {R"("strides": [8, 8], "columns": "box 4, scores 2")", "different positive"},
      {R"("strides": [8], "columns": "box, scores 2")", "a role and a count"},
      {R"("strides": [8], "columns": "box 4, class 2")", "use one of box"},
      {R"("strides": [8], "columns": "box 5, scores 1")", "'box 4'"},
      {R"("strides": [8], "columns": ["box 4", "box 4"])", "box twice"},
  };
  for (const auto& [head, message] : cases) {
    const Task task = task_with(R"("encoding": "offsets", )" + head);
    EXPECT_ERROR(make_head_tail(task, {{.name = "a", .shape = {1, 6, 8, 8}}}, {64, 64}), message);
  }
}

}  // namespace
}  // namespace amble::test
