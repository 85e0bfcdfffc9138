#include "infer/nms/nms_roles.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "base/element.h"
#include "base/shape.h"
#include "fuse/trace_tail.h"
#include "graph/edit.h"
#include "graph/normalise.h"
#include "infer/nms/nms_boxes.h"

namespace amble::infer {
namespace {

using graph::Graph;
using host::Segment;
using host::Value;
using kernels::Op;
using Kind = ResultColumn::Kind;

using Columns = std::vector<TensorColumn>;
using Values = std::vector<Value>;

// Neighbouring columns of the table that is traced.
struct Group {
  std::size_t first = 0;
  std::size_t count = 0;
};

// An ArgMax that chooses a class for each row.
struct ClassChoice {
  Columns scores;
  Group traced_scores;
  Group traced_label;
};

Columns stepped(const TensorColumn& first, std::int64_t step, std::int64_t count) {
  Columns columns;
  columns.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    columns.push_back({first.tensor, first.first + i * step, first.stride});
  }
  return columns;
}

// The columns among which the node chooses. Empty unless it is an ArgMax with a result for each
// row.
Columns choices_of(const Graph& graph, const graph::Node& node, std::int64_t rows) {
  const graph::ValueType* type = node.is("ArgMax") ? graph.fixed_type(node.inputs[0]) : nullptr;
  if (type == nullptr || node.attribute<std::int64_t>("select_last_index", 0) != 0) return {};
  const std::int64_t rank = std::ssize(type->shape);
  if (rank == 0) return {};
  const std::int64_t axis = (node.attribute<std::int64_t>("axis", 0) + rank) % rank;
  const std::int64_t classes = type->shape[axis];
  const std::int64_t step = dense_strides(type->shape)[axis];
  if (element_count(type->shape) != rows * classes || (step != 1 && step != rows)) return {};
  return stepped({node.inputs[0], 0, step == 1 ? classes : 1}, step, classes);
}

// The values that a tree of maxima chooses from.
std::set<Value> rivals_in(const Segment& segment, Values pending) {
  std::set<Value> rivals;
  std::set<Value> seen;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    const host::Instruction& instruction = segment.code[value];
    if (instruction.op == Op::max) {
      pending.insert(pending.end(), instruction.operands().begin(), instruction.operands().end());
    } else {
      rivals.insert(value);
    }
  }
  return rivals;
}

class RoleFinder {
 public:
  RoleFinder(const UnfilteredGraph& unfiltered, const NmsNode& nms,
             std::span<const ResultColumn> columns, Size input_size)
      : unfiltered_(unfiltered), nms_(nms), columns_(columns), input_size_(input_size) {
    nms_boxes_ = add(stepped({nms.node->inputs[0], 0, 4}, 1, 4));
    nms_scores_ = add(nms.scores());
    for (const ScoreFilter& filter : unfiltered.filters) keys_.push_back(add({{filter.key}}));
    for (const ResultColumn& column : columns) {
      const std::int64_t count = column.class_stride == 0 ? 1 : nms.classes;
      results_.push_back(column.kind == Kind::copy
                             ? add(stepped(column.copied, column.class_stride, count))
                             : Group{});
    }
    for (const graph::Node& node : unfiltered.graph.nodes) {
      const Columns scores = choices_of(unfiltered.graph, node, nms.rows);
      if (!scores.empty()) choices_.push_back({scores, add(scores), add({{node.outputs[0]}})});
    }
  }

  std::optional<ColumnRoles> find() {
    if (!trace()) return std::nullopt;
    std::optional<ColumnRoles> roles;
    const auto summary = [](const ColumnRoles& r) {
      return std::tuple(r.first_box_column, r.box_format, r.score, r.label, r.others,
                        r.keeps_classes_apart, r.class_scores.size());
    };
    for (const Segment& segment : program_.detections.segments) {
      std::optional<ColumnRoles> own = roles_in(segment);
      if (!own || (roles && summary(*roles) != summary(*own))) return std::nullopt;
      roles = std::move(own);
    }
    return roles;
  }

 private:
  Group add(const Columns& columns) {
    table_.insert(table_.end(), columns.begin(), columns.end());
    return {table_.size() - columns.size(), columns.size()};
  }

  bool trace() {
    Graph graph = unfiltered_.graph;
    const auto is_usable = [&](const TensorColumn& c) { return is_regular(graph, c, nms_.rows); };
    const auto has_all_rows = [&](const ScoreFilter& filter) {
      return element_count(graph.types.at(filter.key).shape) == nms_.rows;
    };
    if (!std::ranges::all_of(table_, is_usable) ||
        !std::ranges::all_of(unfiltered_.filters, has_all_rows)) {
      return false;
    }
    graph::NameSet names(graph);
    const std::string table = append_table(graph, names, "table", table_, nms_.rows);
    graph.outputs = {table};
    graph::remove_unused(graph);
    const Task everything = {
        .kind = TaskKind::detect, .boxes = table + "[0, *, :4]", .scores = table + "[0, *, :]"};
    fuse::TracedTail traced = fuse::trace_tail(graph::normalised(graph), everything);
    if (traced.program) program_ = std::move(*traced.program);
    return traced.program.has_value();
  }

  static Values values_of(const Segment& segment, Group group) {
    const auto values =
        std::span(segment.columns[host::Role::scores]).subspan(group.first, group.count);
    return {values.begin(), values.end()};
  }

  // A filter on a row's best score keeps the row's other classes too. So with several classes it
  // equals a threshold only if the NMS has one that is at least as high.
  bool filters_test_the_score(const Segment& segment) const {
    const std::set<Value> scores = rivals_in(segment, values_of(segment, nms_scores_));
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (rivals_in(segment, values_of(segment, keys_[i])) != scores) return false;
      if (nms_.classes > 1 && unfiltered_.filters[i].threshold > nms_.conf) return false;
    }
    return true;
  }

  // With the filters gone, a sum or maximum over all rows would see more rows than it did.
  bool results_mix_rows(const Segment& segment) const {
    Values roots;
    for (const Group group : results_) {
      std::ranges::copy(values_of(segment, group), std::back_inserter(roots));
    }
    const std::vector<bool> needed = host::needed_by(segment.code, roots);
    for (std::size_t value = 0; value < needed.size(); ++value) {
      if (needed[value] && segment.code[value].op == Op::reduced) return true;
    }
    return false;
  }

  std::optional<BoxMatch> find_boxes(const Segment& segment, ColumnRoles& roles) const {
    BoxValues compared;
    std::ranges::copy(values_of(segment, nms_boxes_), compared.begin());
    const bool centred = nms_.node->attribute<std::int64_t>("center_point_box", 0) != 0;
    for (int first = 0; first + 4 <= std::ssize(columns_); ++first) {
      const auto is_coordinate = [&](int column) {
        return results_[column].count == 1 && !columns_[column].is_integer &&
               columns_[column].output == columns_[first].output;
      };
      if (!std::ranges::all_of(std::array{first, first + 1, first + 2, first + 3}, is_coordinate)) {
        continue;
      }
      BoxValues box;
      for (int i = 0; i < 4; ++i) box[i] = values_of(segment, results_[first + i])[0];
      if (auto match = match_boxes(program_, segment, compared, centred, box, input_size_)) {
        roles.first_box_column = first;
        roles.box_format = match->format;
        return match;
      }
    }
    return std::nullopt;
  }

  // Whether the column holds the class. If an ArgMax chose it by the score, also sets class_scores.
  bool is_label(const Segment& segment, int column, const BoxMatch& boxes,
                ColumnRoles& roles) const {
    if (nms_.classes > 1) return columns_[column].kind == Kind::class_index;
    if (results_[column].count != 1) return false;
    const Values value = values_of(segment, results_[column]);
    if (boxes.shifted_by && *boxes.shifted_by != value[0]) return false;
    for (const ClassChoice& choice : choices_) {
      if (values_of(segment, choice.traced_label) != value) continue;
      if (rivals_in(segment, values_of(segment, choice.traced_scores)) ==
          rivals_in(segment, values_of(segment, nms_scores_))) {
        roles.class_scores = choice.scores;
      }
      return true;
    }
    const ElementType copied_type = unfiltered_.graph.types.at(columns_[column].copied.tensor).type;
    return boxes.shifted_by || !is_floating(copied_type);
  }

  std::optional<ColumnRoles> roles_in(const Segment& segment) const {
    if (!filters_test_the_score(segment) || (!keys_.empty() && results_mix_rows(segment))) {
      return {};
    }
    ColumnRoles roles = {.score = -1};
    const std::optional<BoxMatch> boxes = find_boxes(segment, roles);
    if (!boxes) return std::nullopt;
    for (int column = 0; column < std::ssize(columns_); ++column) {
      if (column >= roles.first_box_column && column < roles.first_box_column + 4) continue;
      const bool is_integer = columns_[column].is_integer;
      if (!is_integer && values_of(segment, results_[column]) == values_of(segment, nms_scores_)) {
        roles.score = column;
      } else if (!roles.label && is_label(segment, column, *boxes, roles)) {
        roles.label = column;
      } else if (results_[column].count > 1 || (results_[column].count == 1 && is_integer)) {
        return std::nullopt;
      } else if (results_[column].count == 1) {
        roles.others.push_back(column);
      }
    }
    roles.keeps_classes_apart = nms_.classes > 1 || boxes->shifted_by;
    const bool shift_is_label = !boxes->shifted_by || nms_.classes == 1;
    if (roles.score < 0 || !shift_is_label || (roles.keeps_classes_apart && !roles.label)) {
      return {};
    }
    return roles;
  }

  const UnfilteredGraph& unfiltered_;
  const NmsNode& nms_;
  std::span<const ResultColumn> columns_;
  Size input_size_;

  Columns table_;
  Group nms_boxes_;
  Group nms_scores_;
  std::vector<Group> keys_;     // For each filter.
  std::vector<Group> results_;  // For each of columns_. Empty for one that is no copy.
  std::vector<ClassChoice> choices_;
  host::RowProgram program_;
};

}  // namespace

std::vector<TensorColumn> NmsNode::scores() const {
  return stepped({node->inputs[1], 0, 1}, rows, classes);
}

std::optional<ColumnRoles> find_column_roles(const UnfilteredGraph& unfiltered, const NmsNode& nms,
                                             std::span<const ResultColumn> columns,
                                             Size input_size) {
  return RoleFinder(unfiltered, nms, columns, input_size).find();
}

}  // namespace amble::infer
