#include "infer/head/exported_head.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "infer/head/head_tail.h"
#include "support/errors.h"

namespace amble::test {
namespace {

using formats::ExportMetadata;
using testing::ElementsAre;

constexpr Size input = {192, 128};
const Quantization logits = {{0.2F}, {100}};
const Quantization probabilities = {{1.0F / 255}, {-128}};

std::optional<ExportMetadata> metadata_from(const std::string& yaml) {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) /
      testing::UnitTest::GetInstance()->current_test_info()->name();
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "metadata.yaml") << yaml;
  auto metadata = formats::export_metadata_beside(formats::FileSet::folder(folder), "model.bin");
  std::filesystem::remove_all(folder);
  return metadata;
}

// On each of three grids, coarsest first, an output with each of these numbers of channels.
std::vector<TensorSpec> planes(const Shape& widths, const Quantization& quantization) {
  const ElementType type = quantization.scales.empty() ? ElementType::float32 : ElementType::int8;
  std::vector<TensorSpec> outputs;
  for (const int stride : {32, 16, 8}) {
    for (const std::int64_t width : widths) {
      outputs.push_back({text("out{}", outputs.size()),
                         type,
                         {1, input.height / stride, input.width / stride, width},
                         quantization});
    }
  }
  return outputs;
}

TEST(ExportMetadata, GivesTheLabelsTheTaskAndTheSize) {
  const auto metadata = metadata_from(
      "task: pose\nimgsz:\n- 128\n- 192\nnames:\n  0: cat\n  1: no\nkpt_shape: [5, 2]\n");
  ASSERT_TRUE(metadata);
  EXPECT_THAT(metadata->labels, ElementsAre("cat", "no"));
  EXPECT_EQ(metadata->input_size, input);
  EXPECT_EQ(metadata->graph_metadata().at("task"), "pose");
  EXPECT_EQ(metadata->graph_metadata().at("kpt_shape"), "[5, 2]");

  const Messages messages;
  const std::vector<TensorSpec> outputs = planes({10, 64, 2}, logits);
  const std::optional<Task> task = infer::exported_head(*metadata, outputs, input);
  ASSERT_TRUE(task);
  EXPECT_THAT(task->head->columns, ElementsAre("box 64", "scores 2", "keypoints 10"));
  EXPECT_EQ(infer::make_head_tail(*task, outputs, input).task.labels, metadata->labels);
}

TEST(ExportMetadata, OfAnotherToolIsIgnoredAndABadOneIsNamed) {
  EXPECT_FALSE(metadata_from("author: somebody\n"));
  EXPECT_ERROR(metadata_from("task: detect\nnames: [a]\nimgsz: big\n"), "metadata.yaml");
}

TEST(ExportMetadata, TheRangeOfTheScoresOrTheirSumTellsWhetherTheyAreLogits) {
  const Messages messages;
  const ExportMetadata metadata{.task = "detect", .labels = {"a", "b", "c"}};
  const auto scores = [&](const Shape& widths, const Quantization& quantization) {
    const auto task = infer::exported_head(metadata, planes(widths, quantization), input);
    return task.value().head->formulas.at("scores");
  };
  EXPECT_EQ(scores({67}, logits), "sigmoid(p)");
  EXPECT_EQ(scores({3, 64}, logits), "sigmoid(p)");
  EXPECT_EQ(scores({3, 64}, probabilities), "p");
  EXPECT_EQ(scores({64, 3, 1}, {}), "p");
  EXPECT_ERROR(scores({3, 64}, {}), "nothing tells whether its scores are logits");
}

TEST(ExportMetadata, DecodedOutputsAreNoHead) {
  const ExportMetadata metadata{.task = "detect", .labels = {"a", "b", "c"}, .end_to_end = true};
  EXPECT_FALSE(infer::exported_head(metadata, {{.name = "out", .shape = {1, 7, 504}}}, input));
}

}  // namespace
}  // namespace amble::test
