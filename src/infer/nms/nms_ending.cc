#include "infer/nms/nms_ending.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"
#include "graph/edit.h"
#include "graph/operators.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::Node;
using Kind = ResultColumn::Kind;
using Names = std::set<std::string>;

// Tags start above the row and class numbers of the first runs, and end where float32 stops holding
// every whole number.
constexpr std::int64_t first_tag = 2;
constexpr std::int64_t last_tag = 1 << 24;

bool reads_any(const Node& node, const Names& names) {
  return std::ranges::any_of(node.reads(), [&](const auto& name) { return names.contains(name); });
}

// Whether the node copies elements of this input to its outputs, and does not compute with them. A
// TopK also compares them, which count_kept looks into.
bool only_moves(const Node& node, std::size_t input) {
  if (node.is("Concat")) return true;
  if (node.is("Where")) return input > 0;
  if (node.is("ScatterND")) {
    return input != 1 && node.attribute<std::string>("reduction", "none") == "none";
  }
  return input == 0 &&
         (graph::moves(node) ||
          graph::is_any(node, {"Cast", "Compress", "GatherElements", "GatherND", "Pad", "TopK"}));
}

bool holds_floats(const Graph& graph, const std::string& name) {
  return !graph.types.contains(name) || is_floating(graph.types.at(name).type);
}

// Whether the elements of `data` reach the outputs unchanged. A Cast to integers would drop their
// fractions, which tags cannot show, so its result may only be an output of integers.
bool only_moves(const Graph& ending, Names data) {
  Names truncated;
  for (const Node& node : ending.nodes) {
    if (!reads_any(node, data) || graph::is_any(node, {"Shape", "Size"})) continue;
    if (!node.captures.empty()) return false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (data.contains(node.inputs[i]) && !only_moves(node, i)) return false;
    }
    const auto end = node.is("TopK") ? node.outputs.begin() + 1 : node.outputs.end();
    data.insert(node.outputs.begin(), end);
    const bool truncates = node.is("Cast") && holds_floats(ending, node.inputs[0]) &&
                           !holds_floats(ending, node.outputs[0]);
    if (truncates || reads_any(node, truncated)) truncated.insert(node.outputs.begin(), end);
  }
  return std::ranges::none_of(ending.outputs, [&](const std::string& name) {
    return truncated.contains(name) && holds_floats(ending, name);
  });
}

bool can_be_tagged(const Graph& graph, const Names& data) {
  std::int64_t tags = first_tag;
  for (const std::string& name : data) {
    const graph::ValueType* type = graph.fixed_type(name);
    if (type == nullptr || element_size(type->type) < 4) return false;
    tags += element_count(type->shape);
  }
  return tags <= last_tag;
}

double element_of(const Tensor& tensor, std::int64_t index) {
  const std::int64_t size = element_size(tensor.type);
  if (index < 0 || (index + 1) * size > std::ssize(tensor.bytes)) {
    fail(ErrorCode::unsupported, "'{}' has no element {}", tensor.name, index);
  }
  return load_element(tensor.type, &tensor.bytes[index * size]);
}

}  // namespace

std::optional<NmsEnding> NmsEnding::find(const Graph& graph, const Node& nms, std::int64_t rows,
                                         std::int64_t classes) {
  Names after = {nms.outputs[0]};
  Names data;
  for (const Node& node : graph.nodes) {
    if (!reads_any(node, after)) continue;
    for (const std::string& name : node.reads()) {
      if (!after.contains(name) && graph.constant(name) == nullptr) data.insert(name);
    }
    after.insert(node.outputs.begin(), node.outputs.end());
  }
  std::vector<std::string> inputs(data.begin(), data.end());
  inputs.push_back(nms.outputs[0]);
  std::vector<std::string> outputs = graph.outputs;
  std::erase_if(outputs, [&](const std::string& name) { return !after.contains(name); });
  if (data.empty() || outputs.empty() || !can_be_tagged(graph, data)) return std::nullopt;
  Graph cut = graph::cut_graph(graph, inputs, outputs);
  cut.types[nms.outputs[0]] = {ElementType::int64, {-1, 3}};
  NmsEnding ending(cut, nms.outputs[0], rows, classes);
  if (!ending.find_tables()) return std::nullopt;
  // An output that counts the detections is not read, so it may be computed in any way.
  cut.outputs.clear();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (ending.tables_[i].width > 0) cut.outputs.push_back(outputs[i]);
  }
  graph::remove_unused(cut);
  if (!only_moves(cut, data) || !ending.find_columns()) return std::nullopt;
  return ending;
}

NmsEnding::NmsEnding(const Graph& ending, const std::string& picks, std::int64_t rows,
                     std::int64_t classes)
    : session_(ending, {.optimize = false}),
      rows_(rows),
      classes_(classes),
      picks_name_(picks),
      output_names_(ending.outputs) {
  std::int64_t next_tag = first_tag;
  for (const std::string& name : ending.inputs) {
    const graph::ValueType& type = ending.types.at(name);
    const Shape shape = name == picks ? Shape{0, 3} : type.shape;
    std::vector<double> tags(element_count(shape));
    std::iota(tags.begin(), tags.end(), static_cast<double>(next_tag));
    inputs_.push_back(make_tensor(type.type, shape, tags));
    inputs_.back().name = name;
    first_tags_.push_back(next_tag);
    next_tag += std::ssize(tags);
  }
}

std::size_t NmsEnding::input_number(const std::string& name) const {
  return std::ranges::find(inputs_, name, &Tensor::name) - inputs_.begin();
}

std::vector<Tensor> NmsEnding::run(std::vector<Tensor> inputs, std::span<const Pick> picks) const {
  std::vector<double> numbers;
  for (const Pick pick : picks) {
    numbers.insert(numbers.end(),
                   {0, static_cast<double>(pick.label), static_cast<double>(pick.row)});
  }
  Tensor& selected = inputs.at(input_number(picks_name_));
  selected = make_tensor(ElementType::int64, {std::ssize(picks), 3}, numbers);
  selected.name = picks_name_;
  std::vector<Tensor> outputs;
  session_.run(inputs, outputs);
  return outputs;
}

// With two picks, a leading axis of 1 cannot be the rows.
bool NmsEnding::find_tables() {
  for (const Tensor& output : run(inputs_, std::array{Pick{0, 1}, Pick{0, 0}})) {
    Table& table = tables_.emplace_back();
    const Shape& shape = output.shape;
    if (element_count(shape) == 1) continue;
    table.has_batch = shape[0] == 1;
    const std::size_t axes = shape.size() - (table.has_batch ? 1 : 0);
    if (axes > 2) return false;
    table.has_columns = axes == 2;
    table.width = table.has_columns ? static_cast<int>(shape.back()) : 1;
  }
  return true;
}

// `at_first` is the column's value for row 0 and class 0. The steps say how it changes with each.
bool NmsEnding::identify(ResultColumn& column, double at_first, double row_step,
                         double class_step) const {
  if (at_first == 0) {
    column.kind = row_step == 1     ? Kind::row_index
                  : class_step == 1 ? Kind::class_index
                                    : Kind::zero;
    return true;
  }
  const auto is_tag = [](double number) { return number >= first_tag && number <= last_tag; };
  if (!is_tag(at_first) || !is_tag(at_first + row_step) || !is_tag(at_first + class_step)) {
    return false;
  }
  const auto tag = static_cast<std::int64_t>(at_first);
  const auto input = std::ranges::upper_bound(first_tags_, tag) - first_tags_.begin() - 1;
  column.copied = {inputs_[input].name, tag - first_tags_[input],
                   static_cast<std::int64_t>(row_step)};
  column.class_stride = static_cast<std::int64_t>(class_step);
  return true;
}

bool NmsEnding::find_columns() {
  const std::vector<Tensor> first = run(inputs_, std::array{Pick{0, 0}});
  const std::vector<Tensor> next_row = run(inputs_, std::array{Pick{0, 1}});
  const std::vector<Tensor> next_class = run(inputs_, std::array{Pick{classes_ > 1 ? 1 : 0, 0}});
  for (int output = 0; output < std::ssize(tables_); ++output) {
    for (int place = 0; place < tables_[output].width; ++place) {
      const double value = element_of(first[output], place);
      columns_.push_back({output, place, !is_floating(first[output].type)});
      if (!identify(columns_.back(), value, element_of(next_row[output], place) - value,
                    element_of(next_class[output], place) - value)) {
        return false;
      }
    }
  }
  return true;
}

std::string NmsEnding::selector(const ResultColumn& first, int count) const {
  const Table& table = tables_[first.output];
  const std::string range =
      count == 1 ? text(", {}", first.column) : text(", {}:{}", first.column, first.column + count);
  return text("{}[{}*{}]", output_names_[first.output], table.has_batch ? "0, " : "",
              table.has_columns ? range : "");
}

double NmsEnding::expected(const ResultColumn& column, Pick pick,
                           const std::vector<Tensor>& inputs) const {
  switch (column.kind) {
    case Kind::class_index:
      return static_cast<double>(pick.label);
    case Kind::row_index:
      return static_cast<double>(pick.row);
    case Kind::zero:
      return 0;
    case Kind::copy:
      break;
  }
  const TensorColumn& from = column.copied;
  return element_of(inputs[input_number(from.tensor)],
                    from.first + pick.row * from.stride + pick.label * column.class_stride);
}

std::optional<std::int64_t> NmsEnding::count_kept(const ResultColumn& score,
                                                  std::int64_t picks) const {
  // The pick of rank k gets the score `picks` - k. The classes take turns, from the last one down,
  // so the best scores are neither the first picks nor those with the highest tags.
  std::vector<Pick> by_rank;
  by_rank.reserve(picks);
  std::vector<Tensor> inputs = inputs_;
  Tensor& scores = inputs[input_number(score.copied.tensor)];
  for (std::int64_t rank = 0; rank < picks; ++rank) {
    const Pick pick = {classes_ - 1 - rank % classes_, rank / classes_ % rows_};
    by_rank.push_back(pick);
    const std::int64_t index =
        score.copied.first + pick.row * score.copied.stride + pick.label * score.class_stride;
    store_element(scores.type, static_cast<double>(picks - rank),
                  &scores.bytes.at(index * element_size(scores.type)));
  }
  std::vector<Pick> as_picked = by_rank;  // The NMS lists one class after another.
  std::ranges::stable_sort(as_picked, {}, &Pick::label);
  const std::vector<Tensor> outputs = run(inputs, as_picked);

  const auto cell = [&](std::int64_t row, const ResultColumn& column) {
    return element_of(outputs[column.output], row * tables_[column.output].width + column.column);
  };
  std::set<std::int64_t> ranks;
  const std::int64_t rows =
      element_count(outputs[score.output].shape) / tables_[score.output].width;
  for (std::int64_t row = 0; row < rows; ++row) {
    if (cell(row, score) <= 0) continue;
    const auto rank = picks - static_cast<std::int64_t>(cell(row, score));
    if (rank < 0 || rank >= picks || !ranks.insert(rank).second) return std::nullopt;
    for (const ResultColumn& column : columns_) {
      if (cell(row, column) != expected(column, by_rank[rank], inputs)) return std::nullopt;
    }
  }
  if (ranks.empty() || *ranks.rbegin() + 1 != std::ssize(ranks)) return std::nullopt;
  return std::ssize(ranks);
}

}  // namespace amble::infer
