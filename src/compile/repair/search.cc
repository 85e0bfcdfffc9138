#include "compile/repair/search.h"

#include <algorithm>
#include <utility>

#include "fuse/fuse.h"

namespace amble::compiler {
namespace {

// Work is counted in multiply-adds. One core does all that a search may in about two minutes.
constexpr double most_work = 4e12;
constexpr double work_per_element = 30;
constexpr double work_to_load_a_node = 3e7;
constexpr double work_to_load_a_weight = 3e3;
constexpr int fewest_measurements = 8;
constexpr int most_measurements = 80;

int affordable_measurements(const graph::Graph& graph, std::size_t calls) {
  const Flow flow(graph);
  double work = 1;
  for (const graph::Node& node : graph.nodes) {
    const auto elements = static_cast<double>(flow.elements(node.outputs[0]));
    work += work_to_load_a_node +
            static_cast<double>(calls) * (flow.multiply_adds(node) + work_per_element * elements);
  }
  for (const auto& [name, tensor] : graph.constants) {
    work += work_to_load_a_weight * static_cast<double>(flow.elements(name));
  }
  return static_cast<int>(
      std::clamp<double>(most_work / work, fewest_measurements, most_measurements));
}

// Whether two designs give the same package, though their techniques may differ.
bool same_outcome(const Design& a, const Design& b) {
  const auto same_scale = [](const auto& p, const auto& q) {
    return p.first == q.first && p.second.step == q.second.step && p.second.zero == q.second.zero;
  };
  return a.factors == b.factors && a.partition.stages == b.partition.stages &&
         std::ranges::equal(a.rounding.scales, b.rounding.scales, same_scale) &&
         a.rounding.correct_biases == b.rounding.correct_biases &&
         a.rounding.balance_kernels == b.rounding.balance_kernels;
}

bool has_fused_tail(const Design& design) {
  if (!design.source.task) return false;
  const graph::Graph tail = split(Flow(design.source.graph), design.partition).back().graph;
  return fuse::stored_row_program(tail, *design.source.task).has_value();
}

}  // namespace

Search::Search(Designer& designer, const Judge& judge)
    : designer_(designer),
      judge_(judge),
      measurements_left_(affordable_measurements(designer.source().graph, judge.probes().size())),
      best_(designer.design(designer.plain())),
      verdict_(judge.judge(runner_of(best_))),
      plain_loss_(verdict_.loss) {}

Runner Search::runner_of(const Design& design) {
  --measurements_left_;
  std::vector<Part> parts = rounded_parts(design, designer_.target().quantization);
  return naming_model(design.source, [&] { return judge_.runner(std::move(parts)); });
}

bool Search::try_techniques(const Techniques& techniques, double least_gain,
                            const std::vector<std::string>& remedies) {
  if (!can_measure() || techniques == best_.techniques) return false;
  Design design = designer_.design(techniques);
  if (same_outcome(design, best_)) return false;
  const Verdict verdict = judge_.judge(runner_of(design));
  if (!(verdict.loss <= (1 - least_gain) * loss())) return false;
  // No repair is worth a decoder that has to compute every row.
  if (techniques.widen_boundaries && !has_fused_tail(design) && has_fused_tail(best_)) return false;
  best_ = std::move(design);
  verdict_ = verdict;
  for (const std::string& remedy : remedies) {
    if (std::ranges::count(remedies_, remedy) == 0) remedies_.push_back(remedy);
  }
  return true;
}

void Search::try_without(const Techniques& techniques, double least_gain,
                         const std::string& remedy) {
  if (try_techniques(techniques, least_gain, {})) std::erase(remedies_, remedy);
}

double Search::loss_alone(Techniques techniques, const std::vector<int>& nodes) {
  std::vector<bool> rounded(techniques.nodes.size());
  for (const int index : nodes) rounded[index] = true;
  for (std::size_t index = 0; index < rounded.size(); ++index) {
    Precision& precision = techniques.nodes[index].precision;
    if (!rounded[index] && precision != Precision::host) precision = Precision::exact;
  }
  return judge_.judge_quickly(runner_of(designer_.design(techniques))).loss;
}

}  // namespace amble::compiler
