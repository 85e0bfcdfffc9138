#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "host/program/builder.h"

// Walks from a graph's outputs back to its inputs, carrying the element index of all rows at once.
//
// A walk that cannot go on is stopped. The tracer keeps the first cause, and from then on answers
// every request with a placeholder, so a rule need not check the values that it gets. trace_sheet
// then returns the cause in place of a sheet.
namespace amble::fuse {

/// Why a walk could not reach the inputs.
struct Obstacle {
  const graph::Node* node = nullptr;  ///< It must run densely. If null, the whole tail must.
  std::string reason;
  /// The node is a TopK whose results are the sheet's rows. A caller that can make that choice
  /// itself may trace again, with the node as a TopKLevel.
  bool chooses_rows = false;
};

/// The rows take their values from different tensors, as after a Concat. So each group of them
/// needs instructions of its own.
struct RowGroups {
  const graph::Node* node = nullptr;
  host::Pattern group_of_row;
};

/// A TopK as a choice among its input's elements, which are `rows` by `classes`.
struct TopKLevel {
  const graph::Node* node = nullptr;
  std::int64_t kept = 0;
  std::int64_t rows = 0;
  std::int64_t classes = 1;
  bool classes_first = false;
};

/// What all the segments of one program share.
class TraceContext {
 public:
  /// The outputs of `dense_nodes` count as inputs.
  TraceContext(const graph::Graph& graph, const std::set<const graph::Node*>& dense_nodes);

  struct TensorInfo {
    const graph::Node* producer = nullptr;  ///< Null for an input or a constant.
    int output = 0;
    const Tensor* constant = nullptr;
    const graph::ValueType* type = nullptr;  ///< Null unless the shape is fixed and not empty.
    bool after_top_k = false;
  };

  const TensorInfo& info(const std::string& tensor) const { return tensors_.at(tensor); }
  int input_number(const std::string& tensor);

  /// Why no element of the node can be traced, as far as its operator and types tell. Else null.
  const std::string* refusal(const graph::Node& node) const;

  /// Whether the node's result must be wrapped into the range of its integer type.
  bool wraps(const graph::Node& node) const { return wrapping_.contains(&node); }

  host::RowProgram program;
  std::map<std::tuple<const graph::Node*, kernels::Op, std::int64_t>, int> reduction_numbers;
  /// What the rule for ScatterND has worked out.
  std::map<const graph::Node*, host::Pattern> scattered;
  /// The work so far, which has a budget.
  std::size_t instructions = 0;
  std::size_t rows_visited = 0;

 private:
  std::unordered_map<std::string, TensorInfo> tensors_;
  std::map<const graph::Node*, std::string> refusals_;
  std::set<const graph::Node*> wrapping_;
};

/// Traces one segment.
class Tracer {
 public:
  /// `rows` are the segment's, out of `sheet_rows`. With TopK levels, outermost first, they are
  /// rows of the last one's input, and the places of level i are domain i + 1.
  Tracer(TraceContext& context, std::vector<std::int32_t> rows, std::int64_t sheet_rows,
         std::vector<TopKLevel> levels = {});

  /// The element of `tensor` at a row-major index.
  host::Value value(const std::string& tensor, host::Index element);

  /// The same for an output of a node, by the node's rule.
  host::Value computed_element(const graph::Node& node, int output, host::Index element);

  /// Any function of an index. It visits every row, which counts against the budget.
  host::Index mapped(host::Index index, const std::function<std::int64_t(std::int64_t)>& function);

  /// For a node that blends neighbouring elements. Says whether it has been asked for too many
  /// different neighbours of the rows, as happens when such nodes follow one another. Fusing it
  /// would then multiply the work, for the tracer and for every frame.
  bool is_repeated(const graph::Node& node, host::Index element);

  /// `entries` has an index for each row of the sheet, or for each place of the outermost TopK.
  host::Index by_row(const host::Pattern& entries);

  /// The element of a TopK's input that lands at `place`, which must count its places from 0.
  host::Index chosen_element(const graph::Node& top_k, host::Index place);
  host::Index chosen_element(std::size_t level);

  /// Sets the class for which the outermost TopK is traced.
  void set_class(int column) { class_ = column; }

  using Term = std::function<host::Value(Tracer&, host::Index element)>;

  /// Folds `term` by `op` over the elements first + offset. If that is long and the same for all
  /// rows, it is computed once a frame with the terms as lanes. A node may have one fold per op.
  host::Value fold(const graph::Node& node, kernels::Op op, host::Index first,
                   const std::function<host::Pattern()>& offsets, const Term& term);

  /// The value of `groups`. If it differs between rows, the walk stops so that they can be split.
  std::int64_t common(const graph::Node& node, host::Index groups);

  /// Stops the walk, unless it has stopped already, and returns a placeholder.
  host::Value stop(Obstacle obstacle);
  bool stopped() const { return obstacle_ || row_groups_; }
  host::Value placeholder() { return builder_.constant(0); }

  /// Why the walk stopped. At most one of them is set.
  const std::optional<Obstacle>& obstacle() const { return obstacle_; }
  const std::optional<RowGroups>& row_groups() const { return row_groups_; }

  /// For a walk that has not stopped.
  host::Segment finish(host::ByRole<std::vector<host::Value>> columns);

  TraceContext& context() { return context_; }
  host::Builder& builder() { return builder_; }
  host::IndexSpace& indices() { return builder_.indices(); }

 private:
  host::Value constant_element(const Tensor& tensor, host::Index element);
  host::Value wrapped(host::Value integer, ElementType type);
  host::Index places(std::size_t level);

  TraceContext& context_;
  std::vector<std::int32_t> rows_;
  std::int64_t sheet_rows_;
  std::vector<TopKLevel> levels_;
  std::map<std::size_t, host::Index> places_;
  host::Builder builder_;
  int class_ = 0;
  int depth_ = 0;
  std::map<const graph::Node*, std::set<std::int32_t>> asked_patterns_;
  std::optional<Obstacle> obstacle_;
  std::optional<RowGroups> row_groups_;
  std::map<std::tuple<const void*, host::Index, int>, host::Value> values_;
  std::map<std::tuple<const graph::Node*, kernels::Op, host::Index, int>, host::Value> folds_;
};

/// Traces a sheet, splitting it into segments as needed. `columns` runs once for each attempt.
std::variant<host::Sheet, Obstacle> trace_sheet(
    TraceContext& context, std::int64_t rows, const std::vector<TopKLevel>& levels,
    const std::function<host::ByRole<std::vector<host::Value>>(Tracer&)>& columns,
    bool may_split = true);

}  // namespace amble::fuse
