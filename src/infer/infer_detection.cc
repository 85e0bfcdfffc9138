#include "infer/infer_detection.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>

#include "base/element.h"
#include "base/error.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "infer/column_facts.h"
#include "infer/labels.h"
#include "infer/table.h"

namespace amble::infer {
namespace {

using graph::Graph;
using host::NamedShape;
using host::Segment;

// An output [N, rows, columns] or [N, columns, rows], or [N, rows] as one column.
Table table_of(const NamedShape& output, bool rows_first) {
  if (output.shape.size() == 2) return {output.name, output.shape};
  return {output.name, output.shape, rows_first ? 1 : 2, rows_first ? 2 : 1};
}

// The same output with its rows on the second axis, where a TopK leaves them.
Table with_rows_first(const Table& table) {
  return table_of({table.name, table.shape}, true);
}

// The outputs by their kind.
struct SortedOutputs {
  std::vector<Table> tables;  // The longer axis is taken for the rows.
  std::vector<NamedShape> images;
  bool others = false;
};

SortedOutputs sort_outputs(const Graph& tail) {
  SortedOutputs outputs;
  for (const NamedShape& port : fuse::shapes_of(tail, tail.outputs)) {
    const std::size_t rank = fuse::have_fixed_shapes({port}) ? port.shape.size() : 0;
    if (rank == 2 || rank == 3) {
      outputs.tables.push_back(table_of(port, rank == 2 || port.shape[1] >= port.shape[2]));
    }
    if (rank == 4) outputs.images.push_back(port);
    if (rank < 2 || rank > 4) outputs.others = true;
  }
  return outputs;
}

std::string stated(const Graph& tail, const std::string& key) {
  const auto found = tail.metadata.find(key);
  return found == tail.metadata.end() ? "" : found->second;
}

bool has_top_k(const Graph& tail) {
  return std::ranges::count(tail.nodes, "TopK", &graph::Node::op) > 0;
}

// The start of a task for a head whose rows are a box, a score and a class, already chosen.
Task chosen_rows(const Table& table) {
  return {.kind = TaskKind::detect,
          .boxes = table.select(0, 4),
          .box_format = BoxFormat::xyxy,
          .scores = table.select(4, 5),
          .classes = table.select(5, 6),
          .nms = false};
}

// Gives the columns from `first` on to masks, if the outputs have prototypes for just so many.
bool add_masks(const SortedOutputs& outputs, const Table& table, int first, Task& task) {
  if (outputs.images.size() != 1 || outputs.images[0].shape[1] != table.columns() - first) {
    return false;
  }
  task.mask_coefficients = table.select(first, table.columns());
  task.mask_prototypes = outputs.images[0].name;
  return true;
}

void add_keypoints(const Table& table, int first, int size, Task& task) {
  task.keypoints = table.select(first, table.columns());
  task.keypoint_size = size;
}

double correlation(const std::vector<float>& a, const std::vector<float>& b) {
  const auto covariance = [](const std::vector<float>& x, const std::vector<float>& y) {
    double products = 0;
    double sum_x = 0;
    double sum_y = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      products += (static_cast<double>(x[i]) - x[0]) * (y[i] - y[0]);
      sum_x += x[i] - x[0];
      sum_y += y[i] - y[0];
    }
    return products - sum_x * sum_y / static_cast<double>(x.size());
  };
  return covariance(a, b) /
         (std::sqrt(covariance(a, a) * covariance(b, b)) + 1e-6 * covariance(a, a));
}

double travel(const std::vector<float>& values) {
  double total = 0;
  for (std::size_t i = 1; i < values.size(); ++i) total += std::abs(values[i] - values[i - 1]);
  return total;
}

BoxUnits units_of(const ColumnFacts& position) {
  return std::ranges::max(position.resting) <= 2 ? BoxUnits::fraction : BoxUnits::pixels;
}

// Rows run along x first, so y travels much less than x.
bool y_comes_first(const ColumnFacts& first, const ColumnFacts& second) {
  return 2 * travel(first.resting) < travel(second.resting);
}

// A centre stays in the picture. The corner of a box at its edge does not, until half of the box's
// size is added.
bool is_corner(const ColumnFacts& position, const ColumnFacts& size) {
  bool sticks_out = false;
  for (std::size_t row = 0; row < position.resting.size(); ++row) {
    if (position.resting[row] + size.resting[row] / 2 < 0) return false;
    sticks_out = sticks_out || position.resting[row] < -0.01f * size.resting[row];
  }
  return sticks_out;
}

// A far corner moves with the near one, and a size does not.
bool read_boxes(const std::vector<ColumnFacts>& facts, Task& task) {
  if (!facts[0].on_grid || !facts[1].on_grid) return false;
  const bool corners = correlation(facts[0].resting, facts[2].resting) > 0.5;
  if (corners && y_comes_first(facts[0], facts[1])) {
    task.box_format = BoxFormat::yxyx;
  } else if (travel(facts[0].resting) <= travel(facts[1].resting)) {
    return false;
  } else if (corners) {
    task.box_format = BoxFormat::xyxy;
  } else {
    const bool corner = is_corner(facts[0], facts[2]) && is_corner(facts[1], facts[3]);
    task.box_format = corner ? BoxFormat::xywh : BoxFormat::cxcywh;
  }
  task.box_units = units_of(facts[0]);
  return true;
}

// Four separate numbers from 0 to 1 cannot be corners, which keep their order whatever the data.
bool read_free_boxes(const std::vector<ColumnFacts>& facts, Task& task) {
  const auto is_free = [](const ColumnFacts& column) { return column.sigmoid; };
  if (!std::ranges::all_of(std::span(facts).first(4), is_free)) return false;
  task.box_format = BoxFormat::cxcywh;
  task.box_units = BoxUnits::fraction;
  return true;
}

// `points` start with the first keypoint's two coordinates.
void read_keypoint_form(std::span<const ColumnFacts> points, Task& task) {
  if (points[0].resting.empty() || points[1].resting.empty()) return;
  if (units_of(points[0]) != task.box_units) task.keypoint_units = units_of(points[0]);
  if (y_comes_first(points[0], points[1])) task.keypoint_format = KeypointFormat::yx;
}

// Reads what the columns from `first` on are for: a class, then masks, an angle or keypoints.
bool read_rest(const SortedOutputs& outputs, const Table& table, int first,
               std::span<const ColumnFacts> rest, Task& task) {
  if (!rest.empty() && rest[0].whole) {
    task.classes = table.select(first, first + 1);
    ++first;
    rest = rest.subspan(1);
  }
  if (!outputs.images.empty()) return add_masks(outputs, table, first, task);
  if (rest.empty()) return true;
  if (rest.size() == 1 && !rest[0].on_grid) {
    task.angle = table.select(first, first + 1);
    return true;
  }
  const std::size_t size = rest.size() > 2 && !rest[2].on_grid ? 3 : 2;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i].on_grid != (i % size < 2)) return false;
  }
  add_keypoints(table, first, static_cast<int>(size), task);
  if (rest.size() >= 2) read_keypoint_form(rest, task);
  return rest.size() % size == 0;
}

enum class FirstScore { is_a_class, is_objectness, is_background, unclear };

// `interleaved` says that the scores' tensor holds several rows for each cell of the grid.
FirstScore read_first_score(std::span<const ColumnFacts> boxes, std::span<const ColumnFacts> scores,
                            std::size_t labels, bool interleaved) {
  if (scores.size() == 1 || labels == scores.size()) return FirstScore::is_a_class;
  if (scores[0].softmax) return FirstScore::is_background;
  if (labels + 1 == scores.size() || scores[0].inputs != scores[1].inputs) {
    return FirstScore::is_objectness;
  }
  // One tensor with a plain number for each side of the box is what heads with anchors make.
  const bool with_boxes =
      scores[0].inputs == boxes[0].inputs && boxes[0].loads < ColumnFacts::many_loads;
  if (!with_boxes || scores[0].loads > 1) return FirstScore::is_a_class;
  return interleaved ? FirstScore::is_objectness : FirstScore::unclear;
}

struct Probe {
  host::RowProgram program;
  std::vector<ColumnFacts> facts;
};

std::optional<Probe> probe(const Graph& tail, const Task& task,
                           const std::vector<TensorSpec>& tensors) {
  fuse::TracedTail traced = fuse::trace_tail(tail, task);
  if (!traced.program) return std::nullopt;
  const auto rows = [](const Segment& segment) { return segment.rows.size(); };
  const Segment& largest = *std::ranges::max_element(traced.program->detections.segments, {}, rows);
  std::vector<ColumnFacts> facts = column_facts(*traced.program, largest, tensors);
  return Probe{std::move(*traced.program), std::move(facts)};
}

// `scores` holds the scores from column `first` on, and may be the table of the boxes.
std::optional<Task> read_dense_head(const Graph& tail, const SortedOutputs& outputs,
                                    const Table& boxes, const Table& scores, int first,
                                    const std::vector<TensorSpec>& tensors) {
  Task task = {.kind = TaskKind::detect,
               .boxes = boxes.select(0, 4),
               .scores = scores.select(first, scores.columns())};
  const std::optional<Probe> found = probe(tail, task, tensors);
  if (!found || !read_boxes(found->facts, task)) return std::nullopt;
  const std::span<const ColumnFacts> facts = std::span(found->facts).subspan(4);
  const auto is_score = [](const ColumnFacts& column) {
    return column.probability && !column.on_grid && !column.whole;
  };
  int count = static_cast<int>(std::ranges::find_if_not(facts, is_score) - facts.begin());
  if (outputs.images.size() == 1) {
    count = std::min<int>(count, std::ssize(facts) - outputs.images[0].shape[1]);
  }
  if (count <= 0 || !read_rest(outputs, scores, first + count, facts.subspan(count), task)) {
    return {};
  }

  if (!task.classes.empty() && count > 1) return std::nullopt;

  const auto shape_of = [&](int input) { return found->program.inputs[input].shape; };
  const auto holds_several = [&](int input) {
    return std::ranges::any_of(
               shape_of(input),
               [&](std::int64_t n) { return n > scores.columns() && n % scores.columns() == 0; }) ||
           shape_of(input).size() == 5;
  };
  const FirstScore kind =
      read_first_score(found->facts, facts.first(count), labels_in_metadata(tail).size(),
                       std::ranges::any_of(facts[0].inputs, holds_several));
  if (kind == FirstScore::unclear) return std::nullopt;
  if (kind == FirstScore::is_objectness) task.objectness = scores.select(first, first + 1);
  task.scores = scores.select(first + (kind == FirstScore::is_a_class ? 0 : 1), first + count);
  return task;
}

// One table of chosen rows, whose class column the tracer can show to be the TopK's own.
std::optional<Task> read_chosen_rows(const Graph& tail, const SortedOutputs& outputs,
                                     const std::vector<TensorSpec>& tensors) {
  const Table table = with_rows_first(outputs.tables[0]);
  if (table.columns() < 6) return std::nullopt;
  Task task = chosen_rows(table);
  const std::optional<Probe> found = probe(tail, task, tensors);
  if (!found || !found->facts[4].probability) return {};
  if (!read_boxes(found->facts, task) && !read_free_boxes(found->facts, task)) return {};
  const Segment& segment = found->program.detections.segments[0];
  const auto is_constant = [&](host::Value value) {
    return segment.code[value].op == kernels::Op::constant;
  };
  if (!std::ranges::all_of(segment.columns[host::Role::classes], is_constant)) return {};
  const bool complete =
      outputs.images.empty() ? table.columns() == 6 : add_masks(outputs, table, 6, task);
  return complete ? std::optional(task) : std::nullopt;
}

// Three outputs of chosen rows: corners, scores, and classes as integers.
std::optional<Task> three_lists(const std::vector<NamedShape>& outputs) {
  if (outputs.size() != 3) return std::nullopt;
  Task task = {.kind = TaskKind::detect, .box_format = BoxFormat::xyxy, .nms = false};
  for (const NamedShape& output : outputs) {
    if (output.shape.size() != 2 && output.shape.size() != 3) return std::nullopt;
    const Table list = table_of(output, true);
    if (list.rows() != outputs[0].shape[1]) return std::nullopt;
    const bool integers = !is_floating(output.type);
    if (list.columns() == 4 && !integers) task.boxes = list.select(0, 4);
    if (list.columns() == 1) (integers ? task.classes : task.scores) = list.select(0, 1);
  }
  if (task.boxes.empty() || task.scores.empty() || task.classes.empty()) return std::nullopt;
  return task;
}

}  // namespace

std::optional<Task> stated_detection(const Graph& tail) {
  const std::string kind = stated(tail, "task");
  const auto classes = static_cast<int>(labels_in_metadata(tail).size());
  const SortedOutputs outputs = sort_outputs(tail);
  if (classes == 0 || outputs.tables.size() != 1 || outputs.tables[0].shape.size() != 3) {
    return {};
  }
  const bool chosen = stated(tail, "end2end") == "True" || has_top_k(tail);
  const Table table = table_of({outputs.tables[0].name, outputs.tables[0].shape}, chosen);
  const int first = chosen ? 6 : 4 + classes;
  const int rest = table.columns() - first;
  Task task = chosen ? chosen_rows(table)
                     : Task{.kind = TaskKind::detect,
                            .boxes = table.select(0, 4),
                            .scores = table.select(4, first)};
  if (kind == "detect" && rest == 0) return task;
  if (kind == "segment" && add_masks(outputs, table, first, task)) return task;
  if (kind == "obb" && rest == 1) {
    task.box_format = BoxFormat::cxcywh;
    task.angle = table.select(first, first + 1);
    return task;
  }
  const std::string keypoint_shape = stated(tail, "kpt_shape");
  const int size = keypoint_shape.ends_with("2]") ? 2 : 3;
  if (kind != "pose" || rest <= 0 || rest % size != 0) return std::nullopt;
  add_keypoints(table, first, size, task);
  return task;
}

std::optional<Task> overruled_by_graph(Task task, const Graph& tail,
                                       const std::vector<TensorSpec>& tensors) {
  const std::optional<Probe> found = probe(tail, task, tensors);
  if (!found) return task;
  const std::span<const ColumnFacts> facts = found->facts;
  const int scores = found->program.detections.width(host::Role::scores);
  const auto is_class = [](const ColumnFacts& column) { return column.whole && column.loads > 0; };
  if (std::ranges::any_of(facts.subspan(4, scores), is_class)) return std::nullopt;
  if (!read_boxes(found->facts, task)) read_free_boxes(found->facts, task);
  if (!task.keypoints.empty()) read_keypoint_form(facts.subspan(4 + scores), task);
  return task;
}

bool shows_boxes(const Task& task, const Graph& tail, const std::vector<TensorSpec>& tensors) {
  const std::optional<Probe> found = probe(tail, task, tensors);
  Task read = task;
  return found && (read_boxes(found->facts, read) || read_free_boxes(found->facts, read));
}

std::optional<BoxUnits> units_by_range(const Task& task, const Graph& tail,
                                       const std::vector<TensorSpec>& tensors) {
  // Fractions may share their scale with the coefficients of masks, but no photo is this small.
  constexpr float fewest_pixels = 16;
  const std::optional<Probe> found = probe(tail, task, tensors);
  if (!found || !std::isfinite(found->facts[0].reach)) return std::nullopt;
  return found->facts[0].reach < fewest_pixels ? BoxUnits::fraction : BoxUnits::pixels;
}

std::optional<Task> traced_detection(const Graph& tail, const std::vector<TensorSpec>& tensors) {
  const SortedOutputs outputs = sort_outputs(tail);
  const std::vector<Table>& tables = outputs.tables;
  if (outputs.others) return std::nullopt;
  if (tables.size() == 3 && has_top_k(tail)) {
    const std::optional<Task> task = three_lists(fuse::shapes_of(tail, tail.outputs));
    return task ? overruled_by_graph(*task, tail, tensors) : task;
  }
  if (tables.size() == 1 && has_top_k(tail)) {
    if (std::optional<Task> task = read_chosen_rows(tail, outputs, tensors)) return task;
  }
  if (tables.size() == 1 && tables[0].columns() > 4) {
    return read_dense_head(tail, outputs, tables[0], tables[0], 4, tensors);
  }
  if (tables.size() != 2 || tables[0].rows() != tables[1].rows()) return std::nullopt;
  for (const int boxes : {0, 1}) {
    if (tables[boxes].columns() != 4) continue;
    if (auto task = read_dense_head(tail, outputs, tables[boxes], tables[1 - boxes], 0, tensors)) {
      return task;
    }
  }
  return std::nullopt;
}

}  // namespace amble::infer
