#include "infer/labels.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "formats/labels.h"
#include "fuse/trace_tail.h"
#include "host/program/selector.h"
#include "json/json.h"

namespace amble::infer {
namespace {

using graph::Graph;
using host::Role;

constexpr const char* metadata_origin = "the model's metadata 'names'";

Labels read_metadata(const Graph& graph) {
  const auto found = graph.metadata.find("names");
  if (found == graph.metadata.end()) return {};
  return formats::labels_from_python(json::as_utf8(found->second), metadata_origin);
}

// The user did not ask for these names, so a model whose metadata cannot be read still runs.
Labels metadata_or_none(const Graph& graph) {
  try {
    return read_metadata(graph);
  } catch (const Error& error) {
    warn("classes go by their numbers unless --labels names them, as {}", error.what());
    return {};
  }
}

// Where an output holds class numbers, the scores that the graph chose among tell their count.
std::optional<std::int64_t> traced_class_count(const Task& task, const Graph& tail) {
  const std::optional<host::RowProgram> program = fuse::trace_tail(tail, task).program;
  if (!program) return std::nullopt;
  if (task.kind == TaskKind::segment) {
    if (program->holds_labels) return std::nullopt;
    return program->tensors[0].shape[0];
  }
  if (program->detections.width(Role::classes) > 0) return std::nullopt;
  return program->detections.width(Role::scores);
}

// No value for a task without classes, or where the graph does not show how many there are.
std::optional<std::int64_t> class_count(const Task& task, const Graph& tail) {
  if (task.kind == TaskKind::raw) return std::nullopt;
  if (!task.classes.empty()) return traced_class_count(task, tail);
  const auto outputs = fuse::for_one_frame(tail, task, fuse::shapes_of(tail, tail.outputs));
  if (!fuse::have_fixed_shapes(outputs)) return std::nullopt;
  const std::int64_t scores =
      task.kind == TaskKind::detect
          ? std::ssize(host::detection_cells(task, outputs)[Role::scores].columns)
          : host::tensor_cells(task, outputs)[0].sheet.shape[0];
  return scores - (task.background == Background::none ? 0 : 1);
}

// Classes are numbered without the task's background, but a label file may name it too.
void drop_background(Labels& labels, Background background, std::int64_t classes) {
  if (std::ssize(labels.names) != classes + 1) return;
  if (background == Background::first) labels.names.erase(labels.names.begin());
  if (background == Background::last) labels.names.pop_back();
}

void require_fit(const Labels& labels, std::int64_t classes) {
  const std::int64_t count = std::ssize(labels.names);
  const std::int64_t gaps = std::ranges::count(labels.names, "");
  if (count == classes || (gaps > 0 && count < classes)) return;
  if (gaps > 0) {
    fail(
        ErrorCode::bad_task,
        "{} has {} names for the numbers up to {}, but the model has {} classes, numbered 0 to {}; "
        "number the names as the model does, or write a JSON list if the numbers are part of them",
        labels.origin, count - gaps, count - 1, classes, classes - 1);
  }
  fail(ErrorCode::bad_task,
       "{} has {} names, but the model has {} classes; give --labels one name for each class, in "
       "order{}",
       labels.origin, count, classes,
       count > classes
           ? ", with no header, blank line, background or unused id that the model lacks"
           : "");
}

}  // namespace

void settle_labels(Task& task, const Graph& tail, const std::optional<Labels>& given) {
  Labels labels = given.value_or(Labels{task.labels, "the task's \"labels\""});
  if (!given && labels.names.empty()) labels = metadata_or_none(tail);
  if (!labels.names.empty()) {
    if (const std::optional<std::int64_t> classes = class_count(task, tail)) {
      drop_background(labels, task.background, *classes);
      require_fit(labels, *classes);
      labels.names.resize(*classes);
    }
  }
  for (std::size_t i = 0; i < labels.names.size(); ++i) {
    if (labels.names[i].empty()) labels.names[i] = std::to_string(i);
  }
  task.labels = std::move(labels.names);
}

std::vector<std::string> labels_in_metadata(const Graph& graph) {
  try {
    return read_metadata(graph).names;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace amble::infer
