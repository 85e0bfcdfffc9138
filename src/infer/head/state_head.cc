#include "infer/head/state_head.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/strings.h"
#include "formats/task_json.h"
#include "infer/head/checked_head.h"
#include "infer/head/match_outputs.h"

namespace amble::infer {
namespace {

using Formulas = std::map<std::string, std::string>;

bool uses_anchors(const Formulas& formulas, const std::string& key) {
  return formulas.contains(key) && parse_formula(formulas.at(key), key).uses(Formula::Kind::anchor);
}

HeadEncoding encoding_of(const BoxColumns& box, const Formulas& formulas) {
  if (box.sides) return box.bins > 1 ? HeadEncoding::distributions : HeadEncoding::distances;
  if (uses_anchors(formulas, "centre")) return HeadEncoding::priors;
  return uses_anchors(formulas, "size") ? HeadEncoding::anchors : HeadEncoding::offsets;
}

void add_activations(const RawTable& table, const Roles& roles, Formulas& formulas) {
  constexpr std::array<const char*, 3> by_form = {"p", "sigmoid(p)", "softmax(p)"};
  const auto activation = [&](int column) { return table.is_bounded(column) ? "p" : "sigmoid(p)"; };
  formulas["scores"] = by_form.at(static_cast<std::size_t>(roles.scores));
  for (const int column : roles.columns_with(Role::objectness)) {
    formulas["objectness"] = activation(column);
  }
  const std::vector<int> keypoints = roles.columns_with(Role::keypoints);
  if (!keypoints.empty() && roles.keypoint_size == 3) {
    formulas["keypoint_scores"] = activation(keypoints[2]);
  }
  if (roles.box.bins > 1 && bins_are_probabilities(table, roles.box)) formulas["bins"] = "p";
}

bool selects(const Task& task, const HeadTrial& trial, const Arrangement& arrangement) {
  try {
    const MatchedOutputs matched =
        match_outputs(*task.head, check_head(task, trial.input_size), trial.outputs);
    return matched.parts == arrangement.parts;
  } catch (const Error&) {
    return false;
  }
}

// Adds as little as it takes for the head to read the outputs as the trial did.
void identify_outputs(Task& task, const HeadTrial& trial, const Arrangement& arrangement) {
  std::vector<std::vector<std::string>> names(arrangement.parts.size());
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    for (const GridPart& part : arrangement.parts[kind]) {
      const std::string& name = trial.outputs[part.output].name;
      if (std::ranges::count(names[kind], name) == 0) names[kind].push_back(name);
    }
  }
  for (const bool with_names : {false, true}) {
    if (with_names) task.head->outputs = names;
    for (const std::optional<bool> last : {std::optional<bool>(), {false}, {true}}) {
      task.head->channels_last = last;
      if (selects(task, trial, arrangement)) return;
    }
  }
  task.head->channels_last.reset();
}

std::string counted(int count, std::string_view one, std::string_view many) {
  return text("{} {}", count, count == 1 ? one : many);
}

std::string numbers_text(const std::vector<int>& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const int number : numbers) texts.push_back(std::to_string(number));
  return join(texts);
}

}  // namespace

Task state_head(const HeadTrial& trial, const Arrangement& arrangement, const RawTable& table,
                const Roles& roles, Formulas formulas) {
  Head head{.encoding = encoding_of(roles.box, formulas),
            .columns = columns_of(table, roles),
            .rows = arrangement.rows(),
            .y_first = roles.box.y_first};
  for (const Grid& grid : table.grids()) {
    head.strides.push_back(grid.stride);
    head.boxes_per_cell.push_back(grid.boxes);
  }
  const auto [fewest, most] = std::ranges::minmax(head.boxes_per_cell);
  if (fewest == most) head.boxes_per_cell.resize(most > 1 ? 1 : 0);
  const auto anchored = [&](const auto& entry) { return uses_anchors(formulas, entry.first); };
  if (std::ranges::any_of(formulas, anchored)) head.anchors = trial.anchors;
  add_activations(table, roles, formulas);
  for (const auto& [key, usual] : usual_formulas(head.encoding)) {
    if (formulas.contains(key) && formulas[key] == usual) formulas.erase(key);
  }
  head.formulas = std::move(formulas);

  Task task{.kind = TaskKind::detect, .keypoint_size = roles.keypoint_size};
  task.head = std::move(head);
  identify_outputs(task, trial, arrangement);
  return task;
}

std::string describe_head(const Task& task) {
  constexpr std::array<const char*, 5> by_encoding = {
      "offsets from each cell", "offsets from each cell, and sizes relative to anchors",
      "offsets and sizes relative to priors", "distances to four sides",
      "distances to four sides, as distributions"};
  const Head& head = *task.head;
  std::map<Role, int> counts;
  for (const std::string& columns : head.columns) {
    for (const ColumnRun& run : parse_columns(columns)) counts[run.role] = run.count;
  }
  std::string words = by_encoding.at(static_cast<std::size_t>(head.encoding));
  if (head.encoding == HeadEncoding::distributions) {
    words += text(" over {} bins", counts[Role::box] / 4);
  }
  words += text(", on {} of stride {}", head.strides.size() == 1 ? "a grid" : "grids",
                numbers_text(head.strides));
  if (!head.boxes_per_cell.empty()) {
    words += text(" with {} boxes to a cell", numbers_text(head.boxes_per_cell));
  }
  std::vector<std::string> parts = {counted(counts[Role::scores], "class", "classes")};
  if (counts[Role::objectness] > 0) parts[0] += " times an objectness";
  if (counts[Role::background] > 0) parts[0] += " and a background";
  if (counts[Role::keypoints] > 0) {
    parts.push_back(counted(counts[Role::keypoints] / task.keypoint_size, "keypoint", "keypoints"));
  }
  if (counts[Role::masks] > 0) parts.push_back(text("{} mask coefficients", counts[Role::masks]));
  return text("{}; {}", words, join(parts));
}

std::string task_line(const Task& task) {
  return formats::task_to_json(task).dump();
}

}  // namespace amble::infer
