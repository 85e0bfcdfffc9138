#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "host/program/builder.h"

// Walks from a graph's outputs back to its inputs, carrying the element index of all rows at once.
// A walk that cannot go on throws one of the three structs below, and trace_tail starts again.
namespace amble {

/// The node must run densely. With no node, the whole tail must.
struct Blocked {
  const Node* node = nullptr;
  std::string reason;
};

/// The rows come from different sources, so each group needs instructions of its own.
struct SplitRows {
  const Node* node = nullptr;
  Pattern groups;
};

/// The rows turn out to be the places in a TopK's result.
struct ReachedTopK {
  const Node* node = nullptr;
};

/// A TopK as a choice among its input's elements, which are `rows` by `classes`.
struct TopKLevel {
  const Node* node = nullptr;
  std::int64_t kept = 0;
  std::int64_t rows = 0;
  std::int64_t classes = 1;
  bool classes_first = false;
};

/// What all the segments of one program share.
class TraceContext {
 public:
  /// The outputs of `dense_nodes` count as inputs.
  TraceContext(const Graph& graph, const std::set<const Node*>& dense_nodes);

  struct TensorInfo {
    const Node* producer = nullptr;  ///< Null for an input or a constant.
    int output = 0;
    const Tensor* constant = nullptr;
    const ValueType* type = nullptr;  ///< Null unless the shape is fixed and not empty.
    bool after_top_k = false;
  };

  const TensorInfo& info(const std::string& tensor) const { return tensors_.at(tensor); }
  int input_number(const std::string& tensor);

  RowProgram program;
  std::map<std::tuple<const Node*, Op, std::int64_t>, int> reduction_numbers;
  std::map<const Node*, Pattern> scattered;  ///< What the rule for ScatterND has worked out.
  std::size_t instructions = 0;

 private:
  std::unordered_map<std::string, TensorInfo> tensors_;
};

/// Traces one segment.
class Tracer {
 public:
  /// `rows` are the segment's, out of `sheet_rows`. With TopK levels, outermost first, they are
  /// rows of the last one's input, and the places of level i are domain i + 1.
  Tracer(TraceContext& context, std::vector<std::int32_t> rows, std::int64_t sheet_rows,
         std::vector<TopKLevel> levels = {});

  /// The element of `tensor` at a row-major index.
  Value value(const std::string& tensor, Index element);

  /// `entries` has an index for each row of the sheet, or for each place of the outermost TopK.
  Index by_row(const Pattern& entries);

  /// The element of a TopK's input that lands at `place`, which must count its places from 0.
  Index chosen_element(const Node& top_k, Index place);
  Index chosen_element(std::size_t level);

  /// Sets the class for which the outermost TopK is traced.
  void set_class(int column) { class_ = column; }

  using Term = std::function<Value(Tracer&, Index element)>;

  /// Folds `term` by `op` over the elements first + offset. If that is long and the same for all
  /// rows, it is computed once a frame with the terms as lanes. A node may have one fold per op.
  Value fold(const Node& node, Op op, Index first, const std::function<Pattern()>& offsets,
             const Term& term);

  /// The value of `groups`, after splitting the rows if it differs between them.
  std::int64_t common(const Node& node, Index groups);

  Segment finish(ByRole<std::vector<Value>> columns);

  TraceContext& context() { return context_; }
  Builder& builder() { return builder_; }
  IndexSpace& indices() { return builder_.indices(); }

 private:
  Value constant_element(const Tensor& tensor, Index element);
  Value computed_element(const TraceContext::TensorInfo& info, Index element);
  Index places(std::size_t level);

  TraceContext& context_;
  std::vector<std::int32_t> rows_;
  std::int64_t sheet_rows_;
  std::vector<TopKLevel> levels_;
  std::map<std::size_t, Index> places_;
  Builder builder_;
  int class_ = 0;
  int depth_ = 0;
  std::map<std::tuple<const void*, Index, int>, Value> values_;
  std::map<std::tuple<const Node*, Op, Index, int>, Value> folds_;
};

/// Traces a sheet, splitting it into segments as needed. `columns` runs once for each attempt.
Sheet trace_sheet(TraceContext& context, std::int64_t rows, const std::vector<TopKLevel>& levels,
                  const std::function<ByRole<std::vector<Value>>(Tracer&)>& columns,
                  bool may_split = true);

}  // namespace amble
