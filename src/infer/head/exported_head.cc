#include "infer/head/exported_head.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/strings.h"
#include "infer/head/find_grids.h"
#include "infer/head/match_outputs.h"
#include "infer/head/state_head.h"

namespace amble::infer {
namespace {

using formats::ExportMetadata;

// The exporter's heads on these grids: with all columns in one output, or with an output for each
// role, to which some vendors add the sum of the scores.
std::vector<Task> proposals(const ExportMetadata& metadata, const Arrangement& arrangement,
                            const std::vector<TensorSpec>& outputs) {
  Task task{.kind = TaskKind::detect, .nms = !metadata.end_to_end};
  Head head{.encoding = metadata.end_to_end ? HeadEncoding::distances : HeadEncoding::distributions,
            .formulas = {{"scores", "sigmoid(p)"}}};
  for (const Grid& grid : arrangement.grids) head.strides.push_back(grid.stride);
  std::vector<std::string> runs = {metadata.end_to_end ? "box 4" : "box 64",
                                   text("scores {}", metadata.labels.size())};
  if (metadata.task == "segment" && arrangement.image) {
    const Shape& shape = outputs[*arrangement.image].shape;
    runs.push_back(text("masks {}", std::min(shape[1], shape[3])));
  } else if (metadata.task == "pose" && !metadata.end_to_end) {
    runs.push_back(text("keypoints {}", metadata.keypoint_count * metadata.keypoint_size));
    task.keypoint_size = metadata.keypoint_size;
    head.formulas["keypoints"] = "(2 * p + cell) * stride";
    if (metadata.keypoint_size == 3) head.formulas["keypoint_scores"] = "sigmoid(p)";
  } else if (metadata.task != "detect" || arrangement.image) {
    return {};
  }
  std::vector<std::string> with_sum = runs;
  with_sum.emplace_back("unused 1");
  std::vector<Task> tasks;
  for (const std::vector<std::string>& columns : {std::vector{join(runs)}, runs, with_sum}) {
    if (columns.size() != arrangement.parts.size()) continue;
    head.columns = columns;
    task.head = head;
    tasks.push_back(task);
  }
  return tasks;
}

// The outputs that hold the scores. None unless each part of the head is a plane of its own, as
// rows of all grids together may have been decoded.
std::vector<TensorSpec> score_outputs(const Task& task, const std::vector<TensorSpec>& outputs,
                                      Size input_size) {
  try {
    const CheckedHead head = check_head(task, input_size);
    const MatchedOutputs matched = match_outputs(*task.head, head, outputs);
    for (const std::vector<GridPart>& parts : matched.parts) {
      if (!std::ranges::all_of(parts, &RowAxis::is_plane, &GridPart::axis)) return {};
    }
    std::vector<TensorSpec> scores;
    for (const GridPart& part : matched.parts[head.roles.at(Role::scores).kind]) {
      scores.push_back(outputs[part.output]);
    }
    return scores;
  } catch (const Error&) {
    return {};
  }
}

// The formula for scores that the tensor's range of values calls for, or "" if it does not tell.
std::string activation_by_range(const TensorSpec& scores) {
  const Quantization& quantization = scores.quantization;
  if (quantization.scales.empty() || is_floating(scores.type)) return "";
  const double zero = quantization.zero_points.empty() ? 0 : quantization.zero_points[0];
  const double lowest = (code_range(scores.type).lowest - zero) * quantization.scales[0];
  if (lowest < -3) return "sigmoid(p)";
  return lowest > -1.1 ? "p" : "";
}

}  // namespace

std::optional<Task> exported_head(const ExportMetadata& metadata,
                                  const std::vector<TensorSpec>& outputs, Size input_size) {
  for (const Arrangement& arrangement : find_arrangements(outputs, input_size, {})) {
    for (Task& task : proposals(metadata, arrangement, outputs)) {
      std::set<std::string> activations;
      for (const TensorSpec& scores : score_outputs(task, outputs, input_size)) {
        // Only probabilities are summed.
        const bool summed = task.head->columns.back() == "unused 1";
        activations.insert(summed ? "p" : activation_by_range(scores));
      }
      if (activations.empty()) continue;
      if (activations.size() > 1 || activations.contains("")) {
        fail(
            ErrorCode::bad_task,
            "the outputs are the raw head of the model in {}, but nothing tells whether its scores "
            R"(are logits; give this task, with "scores": "p" if they are probabilities: {})",
            metadata.origin, task_line(task));
      }
      task.head->formulas["scores"] = *activations.begin();
      note("the outputs are the raw head of the model in {}: {}. As a task: {}", metadata.origin,
           describe_head(task), task_line(task));
      task.labels = metadata.labels;
      return std::move(task);
    }
  }
  return std::nullopt;
}

}  // namespace amble::infer
