#include "infer/nms/peel_nms.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/shape.h"
#include "formats/task_json.h"
#include "fuse/tails.h"
#include "graph/onnx_io.h"
#include "host/decode/stored_decoder.h"
#include "support/paths.h"

// Each graph in data/nms has a task file beside it, written by hand. Its selectors name the outputs
// of the whole graph, and its "graph_nms" holds the settings that peeling must find.
namespace amble {
namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;
using test::fixture_size;

std::filesystem::path data_file(const std::string& name) {
  return test::source_dir() / "tests/fuse/data/nms" / name;
}

graph::Graph edited_graph(const std::string& name, const Edits& edits) {
  std::ifstream file(data_file(name + ".onnxtxt"));
  std::string onnx_text(std::istreambuf_iterator<char>(file), {});
  for (const auto& [from, to] : edits) onnx_text.replace(onnx_text.find(from), from.size(), to);
  return graph::parse_graph(onnx_text, name);
}

// Boxes overlap often. Scores lie from 0 to `highest_score`.
test::RawFrame frame_for(const graph::Graph& whole, unsigned seed, double highest_score) {
  test::RawFrame frame(test::float_inputs(whole));
  std::mt19937 random(seed);
  for (std::size_t i = 0; i < frame.tensors().size(); ++i) {
    const TensorSpec& tensor = frame.tensors()[i];
    std::uniform_real_distribution<double> values(-1, 1);
    if (tensor.name == "box") values = std::uniform_real_distribution<double>(15, 50);
    if (tensor.name == "cls") values = std::uniform_real_distribution<double>(0, highest_score);
    if (tensor.name == "object") values = std::uniform_real_distribution<double>(0, 1);
    for (std::int64_t e = 0; e < element_count(tensor.shape); ++e) frame.set(i, e, values(random));
  }
  return frame;
}

// Returns how many detections were compared.
std::size_t compare_with_whole_graph(const graph::Graph& whole, const Task& whole_task,
                                     const infer::PeeledNms& peeled) {
  const std::vector<TensorSpec> tensors = test::float_inputs(whole);
  const auto on_onnxruntime = [&](const graph::Graph& tail, const Task& task) {
    return fuse::make_decoder(tail, tensors, task, fixture_size, Engine::onnxruntime);
  };
  Decoder reference = on_onnxruntime(whole, whole_task);
  std::vector<Decoder> decoders = {
      on_onnxruntime(peeled.graph, peeled.task),
      host::stored_decoder(fuse::stored_row_program(peeled.graph, peeled.task).value(), tensors,
                           parse_task(to_json(peeled.task)), fixture_size)};
  const std::vector<DecodeOptions> all_options = {
      {.conf = 0}, {.conf = 0.9f}, {.classes = {1}}, {.class_conf = {0.95f}, .max_detections = 7}};
  std::size_t compared = 0;
  for (unsigned seed = 0; seed < 6; ++seed) {
    const test::RawFrame frame = frame_for(whole, seed, std::vector{1.0, 0.62, 0.01}[seed % 3]);
    for (const DecodeOptions& options : all_options) {
      const Results expected = frame.decoded_by(reference, options);
      compared += expected.scores.size();
      for (Decoder& decoder : decoders) EXPECT_TRUE(frame.decoded_by(decoder, options) == expected);
    }
  }
  return compared;
}

void expect_peeled(const std::string& name, const Edits& edits = {}) {
  const graph::Graph whole = edited_graph(name, edits);
  Task whole_task = formats::read_task(data_file(name + ".json"));
  const std::optional<GraphNms> settings = std::exchange(whole_task.graph_nms, {});
  const std::optional<infer::PeeledNms> peeled = infer::peel_nms(whole, fixture_size);
  ASSERT_TRUE(peeled) << name;
  EXPECT_EQ(to_json(peeled->whole_task), to_json(whole_task));
  EXPECT_EQ(peeled->task.graph_nms, settings) << to_json(peeled->task);
  EXPECT_GT(compare_with_whole_graph(whole, whole_task, *peeled), 30) << name;
}

bool is_peeled(const std::string& name, const Edits& edits) {
  return infer::peel_nms(edited_graph(name, edits), fixture_size).has_value();
}

TEST(PeelNms, GivesTheDetectionsOfTheWholeGraph) {
  for (const char* name :
       {"agnostic_with_masks", "class_first_with_flat_indices", "filtered_and_padded",
        "per_class_between_top_ks", "per_class_with_count", "sample_number_first"}) {
    SCOPED_TRACE(name);
    expect_peeled(name);
  }
}

TEST(PeelNms, KnowsAShiftByTheHighestCoordinate) {
  expect_peeled("sample_number_first", {{"shift = Mul(real_label, apart)", R"(
      highest = ReduceMax<keepdims = 0>(corners)
      distance = Add(highest, apart)
      shift = Mul(real_label, distance))"}});
}

TEST(PeelNms, IgnoresHowTheDetectionsAreCounted) {
  expect_peeled("per_class_with_count",
                {{"length = Shape(scores)", "signs = Sign(scores) length = ReduceSum(signs)"}});
}

TEST(PeelNms, KeepsAClassThatIsNotTheBestScoresColumn) {
  expect_peeled("sample_number_first", {{"ArgMax<axis = 2>(by_row)", "ArgMin<axis = 2>(by_row)"}});
}

TEST(PeelNms, LeavesWhatItCannotShowToBeTheSame) {
  const std::string plain = "sample_number_first";
  // Boxes of different classes can still overlap.
  EXPECT_FALSE(is_peeled(plain, {{"apart = {640}", "apart = {20}"}}));
  // The NMS compares other boxes, or ranks by another score, than those that come out.
  EXPECT_FALSE(is_peeled(plain, {{"Add(corners, shift)", "Add(rows, shift)"}}));
  EXPECT_FALSE(is_peeled(plain, {{"nms_scores = Transpose<perm = [0, 2, 1]>(score)",
                                  "nms_scores = Identity(object)"}}));
  EXPECT_FALSE(
      is_peeled("per_class_with_count",
                {{"sides = {", "ends_included = {0, 0, 1, 1}, float[4] sides = {"},
                 {"fractions = Div(y_first, sides)", "fractions = Add(y_first, ends_included)"}}));
  // The results are changed after the NMS.
  for (const char* change : {"Relu(raw)", "Floor(raw)", "Mul(raw, half)", "Cast<to = 1>(whole)"}) {
    const std::string nodes =
        "raw = GatherND(corners, places) whole = Cast<to = 7>(raw) kept_box = ";
    EXPECT_FALSE(is_peeled(plain, {{"kept_box = GatherND(corners, places)", nodes + change}}));
  }
  // The limit keeps the leftmost boxes, or the lowest scores.
  EXPECT_FALSE(is_peeled("per_class_between_top_ks", {{"fifth = {4}", "fifth = {0}"}}));
  EXPECT_FALSE(is_peeled("per_class_between_top_ks", {{"TopK(key", "TopK<largest = 0>(key"}}));
  // The filter tests something other than the score.
  EXPECT_FALSE(
      is_peeled("filtered_and_padded", {{"all_best = ReduceMax", "all_best = ReduceMin"}}));
  // The padding looks like a detection.
  EXPECT_FALSE(is_peeled("filtered_and_padded", {{"Pad(kept, pads)", "Pad(kept, pads, half)"}}));
}

TEST(PeelNms, LeavesAGraphWithNoNms) {
  EXPECT_FALSE(infer::peel_nms(test::DistributionHead().tail(), fixture_size));
}

}  // namespace
}  // namespace amble
