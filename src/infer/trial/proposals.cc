#include "infer/trial/proposals.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "base/element.h"
#include "base/shape.h"
#include "infer/table.h"

namespace amble::infer {
namespace {

// A head with more rows than this has several for each object, which NMS must thin out.
constexpr std::int64_t most_queries = 1000;

// A table with its values.
class Values : public Table {
 public:
  Values(Table table, const Tensor& tensor)
      : Table(std::move(table)), values_(elements<float>(tensor)), strides_(dense_strides(shape)) {}

  float at(std::int64_t row, int column) const {
    return values_[row * strides_[row_axis] +
                   (column_axis < 0 ? 0 : column * strides_[column_axis])];
  }

  bool whole(int column) const {
    return all(column, column + 1, [](float x) { return x == std::floor(x); });
  }

  // Rows that only pad the table may hold -1.
  bool probable(int begin, int end) const {
    return all(begin, end, [](float x) { return (x >= 0 && x <= 1.001f) || x == -1; });
  }

  // The median over the rows of each row's highest value in these columns.
  float typical_best(int begin, int end) const {
    std::vector<float> best(rows(), -INFINITY);
    for (std::int64_t row = 0; row < rows(); ++row) {
      for (int column = begin; column < end; ++column) {
        best[row] = std::max(best[row], at(row, column));
      }
    }
    std::ranges::sort(best);
    return best[best.size() / 2];
  }

 private:
  template <typename Test>
  bool all(int begin, int end, const Test& test) const {
    for (std::int64_t row = 0; row < rows(); ++row) {
      for (int column = begin; column < end; ++column) {
        if (!test(at(row, column))) return false;
      }
    }
    return true;
  }

  std::span<const float> values_;
  Shape strides_;
};

// Most rows show no object. So a first or last column that is high in most rows is the background.
Background background_of(const Values& table, int first, float high) {
  const int end = table.columns();
  if (end - first < 2) return Background::none;
  const auto leads = [&](int column, int others_begin, int others_end) {
    return table.typical_best(column, column + 1) >
           std::max(high, table.typical_best(others_begin, others_end));
  };
  if (leads(first, first + 1, end)) return Background::first;
  return leads(end - 1, first, end - 1) ? Background::last : Background::none;
}

// Reads the columns from `first` on as a score for each class.
void read_class_scores(const Values& table, int first, Task& task) {
  int end = table.columns();
  task.nms = table.rows() > most_queries;
  if (!table.probable(first, end)) {
    task.background = background_of(table, first, 0);
    task.activation =
        task.background == Background::none ? ScoreActivation::sigmoid : ScoreActivation::softmax;
  } else if (const Background place = background_of(table, first, 0.5f);
             place != Background::none) {
    first += place == Background::first ? 1 : 0;
    end -= place == Background::last ? 1 : 0;
  } else if (task.nms && end - first > 1 && table.typical_best(first, first + 1) < 0.02f &&
             table.typical_best(first + 1, end) > 0.1f) {
    // Classes that are high where there is no object hold only if the first column says so.
    task.objectness = table.select(first, first + 1);
    ++first;
  }
  task.scores = table.select(first, end);
}

// Where a row that a graph has chosen keeps its box, its score and its class.
struct RowOrder {
  int box;
  int score;
  int label;
};
constexpr std::array<RowOrder, 4> row_orders = {{{0, 4, 5}, {0, 5, 4}, {2, 1, 0}, {2, 0, 1}}};

// `skip` columns come first, such as the number of the photo.
std::optional<Task> chosen_rows(const Values& table, RowOrder order, int skip) {
  const int score = skip + order.score;
  const int label = skip + order.label;
  if (!table.whole(label) || table.whole(score) || !table.probable(score, score + 1)) return {};
  return Task{.kind = TaskKind::detect,
              .boxes = table.select(skip + order.box, skip + order.box + 4),
              .scores = table.select(score, score + 1),
              .classes = table.select(label, label + 1),
              .nms = table.rows() > most_queries};
}

// Gives the columns from `first` on to masks, if there are prototypes for them, or to keypoints.
bool read_further_columns(const Values& table, int first, const std::vector<Tensor>& outputs,
                          Task& task) {
  const int count = table.columns() - first;
  if (count == 0) return true;
  for (const Tensor& output : outputs) {
    if (output.shape.size() != 4 || output.shape[1] != count) continue;
    task.mask_coefficients = table.select(first, first + count);
    task.mask_prototypes = output.name;
    return true;
  }
  task.keypoints = table.select(first, first + count);
  task.keypoint_size = count % 3 == 0 && table.probable(first + 2, first + 3) ? 3 : 2;
  return count % task.keypoint_size == 0;
}

void propose_from_one(const Values& table, const std::vector<Tensor>& outputs,
                      std::vector<Task>& tasks) {
  const int columns = table.columns();
  const std::size_t before = tasks.size();
  for (const RowOrder& order : row_orders) {
    std::optional<Task> task = columns >= 6 ? chosen_rows(table, order, 0) : std::nullopt;
    if (task && read_further_columns(table, 6, outputs, *task)) tasks.push_back(*task);
    task = columns == 7 && table.whole(0) ? chosen_rows(table, order, 1) : std::nullopt;
    if (task) tasks.push_back(*task);
  }
  // With other outputs beside it, some of these columns would have a meaning that is not known.
  if (tasks.size() > before || columns <= 4 || outputs.size() > 1) return;
  if (!table.probable(4, columns)) return;
  Task& task = tasks.emplace_back(Task{.kind = TaskKind::detect, .boxes = table.select(0, 4)});
  read_class_scores(table, 4, task);
}

// `boxes` has four columns, or five with the score. `others` have as many rows.
void propose_from_several(const Values& boxes, const std::vector<const Values*>& others,
                          std::vector<Task>& tasks) {
  Task task = {
      .kind = TaskKind::detect, .boxes = boxes.select(0, 4), .nms = boxes.rows() > most_queries};
  if (boxes.columns() == 5) task.scores = boxes.select(4, 5);
  for (const Values* other : others) {
    if (other->columns() == 1 && other->whole(0) && task.classes.empty()) {
      task.classes = other->select(0, 1);
    } else if (task.scores.empty()) {
      read_class_scores(*other, 0, task);
    } else {
      return;
    }
  }
  if (!task.scores.empty()) tasks.push_back(std::move(task));
}

}  // namespace

std::vector<Task> propose_from_values(const std::vector<Tensor>& outputs, std::int64_t batch) {
  std::vector<Values> tables;
  for (const Tensor& output : outputs) {
    if (output.bytes.empty()) return {};
    for (Table& table : tables_in(output.name, output.shape, batch)) {
      tables.emplace_back(std::move(table), output);
    }
  }
  std::vector<Task> tasks;
  for (const Values& table : tables) {
    std::vector<const Values*> others;
    bool all_match = true;
    for (const Values& other : tables) {
      const auto matches = [&](const Values& view) {
        return view.name == other.name && view.rows() == table.rows();
      };
      if (other.name == table.name) continue;
      const auto match = std::ranges::find_if(tables, matches);
      all_match = all_match && match != tables.end();
      if (match != tables.end() && &*match == &other) others.push_back(&other);
    }
    if (!all_match) continue;
    if (others.empty()) {
      propose_from_one(table, outputs, tasks);
    } else if (table.columns() == 4 || table.columns() == 5) {
      propose_from_several(table, others, tasks);
    }
  }
  return tasks;
}

}  // namespace amble::infer
