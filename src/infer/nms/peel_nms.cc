#include "infer/nms/peel_nms.h"

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/edit.h"
#include "graph/normalise.h"
#include "infer/nms/nms_ending.h"
#include "infer/nms/nms_roles.h"
#include "infer/nms/row_tables.h"
#include "infer/nms/score_filters.h"

namespace amble::infer {
namespace {

using graph::Graph;
using graph::Node;

// The nodes after the NMS are tried with up to this many picks, to see how many they keep.
constexpr std::int64_t most_picks = 1 << 17;

std::ptrdiff_t count_nodes(const Graph& graph, std::string_view op) {
  return std::ranges::count_if(graph.nodes, [&](const Node& node) { return node.is(op); });
}

std::optional<NmsNode> only_nms(const Graph& graph) {
  if (count_nodes(graph, "NonMaxSuppression") != 1) return std::nullopt;
  const Node& node = *std::ranges::find(graph.nodes, "NonMaxSuppression", &Node::op);
  const auto setting = [&](std::size_t input) {
    return node.has_input(input) ? scalar_constant(graph, node.inputs[input]) : 0.0;
  };
  const std::optional<double> most = setting(2);
  const std::optional<double> iou = setting(3);
  const std::optional<double> conf = setting(4);
  if (!node.has_input(1) || !most || !iou || !conf) return std::nullopt;
  const graph::ValueType* boxes = graph.fixed_type(node.inputs[0]);
  const graph::ValueType* scores = graph.fixed_type(node.inputs[1]);
  if (boxes == nullptr || scores == nullptr || scores->shape.size() != 3) return std::nullopt;
  const std::int64_t rows = scores->shape[2];
  const bool usable = boxes->shape == Shape{1, rows, 4} && scores->shape[0] == 1 && rows > 1 &&
                      scores->shape[1] > 0 && *most >= 1 && *iou >= 0 && *iou <= 1;
  if (!usable) return std::nullopt;
  return NmsNode{.node = &node,
                 .rows = rows,
                 .classes = scores->shape[1],
                 .max_per_class = static_cast<std::int64_t>(std::min<double>(*most, rows)),
                 .conf = static_cast<float>(std::max(*conf, 0.0)),
                 .iou = static_cast<float>(*iou)};
}

std::optional<GraphNms> settings_of(const NmsNode& nms, const std::vector<ScoreFilter>& filters,
                                    const NmsEnding& ending, const ColumnRoles& roles) {
  const bool mixes_classes =
      roles.label && !roles.keeps_classes_apart && roles.class_scores.size() != 1;
  GraphNms settings = {.conf = nms.conf,
                       .iou = nms.iou,
                       .multi_label = nms.classes > 1,
                       .class_agnostic = mixes_classes};
  for (const ScoreFilter& filter : filters) {
    settings.conf = std::max(settings.conf, filter.threshold);
  }
  const ResultColumn& score = ending.columns()[roles.score];
  const std::int64_t picks = std::min(nms.classes * nms.max_per_class, most_picks);
  const std::optional<std::int64_t> kept = ending.count_kept(score, picks);
  // One pick leaves the most rows to be padded.
  if (!(settings.conf <= 1) || !kept || ending.count_kept(score, 1) != 1) return std::nullopt;
  if (nms.max_per_class < nms.rows) {
    int& limit = nms.classes > 1 ? settings.max_per_class : settings.max_detections;
    limit = static_cast<int>(nms.max_per_class);
  }
  if (*kept < picks) settings.max_detections = static_cast<int>(*kept);
  return settings;
}

// Makes the graph and the tasks, once the meaning of every column is known.
class Peeler {
 public:
  Peeler(const Graph& graph, const NmsNode& nms, const NmsEnding& ending, const ColumnRoles& roles)
      : nms_(nms), ending_(ending), roles_(roles), names_(graph), peeled_{.graph = graph} {
    peeled_.graph.outputs.clear();
    peeled_.task = {.kind = TaskKind::detect, .box_format = roles.box_format, .nms = false};
    peeled_.whole_task = peeled_.task;
  }

  // `untouched` are the graph's outputs that do not depend on the NMS.
  std::optional<PeeledNms> peel(const GraphNms& settings,
                                const std::vector<std::string>& untouched) && {
    select(&Task::boxes, "boxes", roles_.first_box_column, 4);
    peeled_.whole_task.scores = ending_.selector(ending_.columns()[roles_.score], 1);
    const bool chosen = !roles_.class_scores.empty();
    peeled_.task.scores = add_output("scores", chosen ? roles_.class_scores : nms_.scores());
    if (roles_.label && !chosen && nms_.classes == 1) {
      select(&Task::classes, "classes", *roles_.label, 1);
    } else if (roles_.label) {
      peeled_.whole_task.classes = ending_.selector(ending_.columns()[*roles_.label], 1);
    }
    if (!select_others(untouched)) return std::nullopt;
    peeled_.task.graph_nms = settings;
    graph::remove_unused(peeled_.graph);
    peeled_.graph = graph::normalised(peeled_.graph);
    return std::move(peeled_);
  }

 private:
  // Returns the selector of the new output.
  std::string add_output(const std::string& name, const std::vector<TensorColumn>& columns) {
    Graph& graph = peeled_.graph;
    graph.outputs.push_back(append_table(graph, names_, "nms_" + name, columns, nms_.rows));
    return graph.outputs.back() + "[0, *, :]";
  }

  // Gives a field of both tasks the result's columns from `first` on.
  void select(std::string Task::* field, const std::string& name, int first, int count) {
    const auto columns = std::span(ending_.columns()).subspan(first, count);
    std::vector<TensorColumn> copied(count);
    std::ranges::transform(columns, copied.begin(), &ResultColumn::copied);
    peeled_.task.*field = add_output(name, copied);
    peeled_.whole_task.*field = ending_.selector(columns[0], count);
  }

  bool select_others(const std::vector<std::string>& untouched) {
    const std::vector<int>& others = roles_.others;
    if (others.empty()) return untouched.empty();
    const auto count = static_cast<int>(others.size());
    const std::vector<ResultColumn>& columns = ending_.columns();
    if (others.back() - others.front() + 1 != count ||
        columns[others.front()].output != columns[others.back()].output) {
      return false;
    }
    if (untouched.empty()) {
      select(&Task::keypoints, "keypoints", others.front(), count);
      peeled_.task.keypoint_size = peeled_.whole_task.keypoint_size = count % 3 == 0 ? 3 : 2;
      return count % peeled_.task.keypoint_size == 0;
    }
    const graph::ValueType* image = peeled_.graph.fixed_type(untouched[0]);
    if (untouched.size() > 1 || image == nullptr || image->shape.size() != 4) return false;
    select(&Task::mask_coefficients, "mask_coefficients", others.front(), count);
    peeled_.graph.outputs.push_back(untouched[0]);
    const bool channels_first = image->shape[1] == count;
    peeled_.task.mask_prototypes = untouched[0] + (channels_first ? "" : "[0, *, *, :]");
    peeled_.whole_task.mask_prototypes = peeled_.task.mask_prototypes;
    return channels_first || image->shape[3] == count;
  }

  const NmsNode& nms_;
  const NmsEnding& ending_;
  const ColumnRoles& roles_;
  graph::NameSet names_;
  PeeledNms peeled_;
};

std::optional<PeeledNms> try_to_peel(const Graph& graph, Size input_size) {
  const UnfilteredGraph unfiltered = without_score_filters(graph);
  const std::optional<NmsNode> nms = only_nms(unfiltered.graph);
  if (!nms) return std::nullopt;
  const std::optional<NmsEnding> ending =
      NmsEnding::find(unfiltered.graph, *nms->node, nms->rows, nms->classes);
  if (!ending) return std::nullopt;
  const std::optional<ColumnRoles> roles =
      find_column_roles(unfiltered, *nms, ending->columns(), input_size);
  if (!roles) return std::nullopt;
  const std::optional<GraphNms> settings = settings_of(*nms, unfiltered.filters, *ending, *roles);
  if (!settings) return std::nullopt;
  std::vector<std::string> untouched = graph.outputs;
  std::erase_if(untouched, [&](const std::string& name) {
    return std::ranges::count(ending->outputs(), name) > 0;
  });
  return Peeler(unfiltered.graph, *nms, *ending, *roles).peel(*settings, untouched);
}

}  // namespace

std::optional<PeeledNms> peel_nms(const Graph& graph, Size input_size) {
  // Some exporters put the NMS in an If that skips it when the filter leaves no row. That If is
  // folded once the filter keeps every row.
  const bool may_hide_one = count_nodes(graph, "If") > 0 && count_nodes(graph, "NonZero") > 0;
  if (count_nodes(graph, "NonMaxSuppression") == 0 && !may_hide_one) return std::nullopt;
  try {
    return try_to_peel(graph, input_size);
  } catch (const Error& error) {
    // Nodes that fail on all rows, or on the picks that they are tried with, are not understood.
    if (error.code() == ErrorCode::internal) throw;
    return std::nullopt;
  }
}

std::optional<PeeledNms> peel_nms_as_stated(const Graph& graph, Size input_size,
                                            const Task& stated) {
  std::optional<PeeledNms> peeled = peel_nms(graph, input_size);
  if (!peeled) return peeled;
  for (Task* task : {&peeled->task, &peeled->whole_task}) {
    task->box_units = stated.box_units;
    task->nms = stated.nms;
    task->labels = stated.labels;
  }
  if (peeled->whole_task != stated) return std::nullopt;
  return peeled;
}

}  // namespace amble::infer
