#include "compile/repair/design.h"

#include <algorithm>
#include <utility>

#include "base/shape.h"
#include "compile/quantize/channel_factors.h"
#include "compile/quantize/scales.h"

namespace amble::compiler {
namespace {

// A plane is coarse if the photo has this many pixels for each of its positions, which takes in
// strides from 16 up, however their sizes are rounded.
constexpr std::int64_t coarse_pixels = 192;

std::vector<int> find_coarse_nodes(const SourceModel& source) {
  const Size photo = source.input_size();
  std::vector<int> nodes;
  for (int index = 0; index < std::ssize(source.graph.nodes); ++index) {
    const graph::ValueType* type = source.graph.fixed_type(source.graph.nodes[index].outputs[0]);
    if (type == nullptr || type->shape.size() < 2) continue;
    const std::int64_t positions = element_count(Shape(type->shape.begin() + 2, type->shape.end()));
    if (positions * coarse_pixels <= std::int64_t{photo.width} * photo.height) {
      nodes.push_back(index);
    }
  }
  return nodes;
}

Rounding rounding_of(const Design& design, const Scales& scales,
                     const std::vector<Treatment>& treatments) {
  const Flow flow(design.source.graph);
  Rounding rounding{.correct_biases = design.techniques.correct_biases,
                    .balance_kernels = design.techniques.balance_kernels};
  // A value has the precision of the first node of the device that touches it, unless that node
  // only moves a value that has been rounded already.
  std::map<std::string, Precision> precisions;
  for (int index = 0; index < std::ssize(treatments); ++index) {
    if (!design.partition.on_device(index)) continue;
    const graph::Node& node = flow.graph().nodes[index];
    const Precision own = treatments[index].precision;
    if (own == Precision::exact) rounding.exact_layers.insert(node.outputs[0]);
    for (const std::string& value : node.inputs) precisions.emplace(value, own);
    for (const std::string& value : node.outputs) {
      precisions[value] = graph::selects(node) ? precisions.at(node.inputs[0]) : own;
    }
  }
  for (const auto& [value, scale] : scales) {
    // A clamp on the host has a scale only to lend it to the value that the device sends there.
    if (!precisions.contains(value)) continue;
    const Precision precision = precisions.at(value);
    if (precision == Precision::exact) continue;
    const bool wide =
        precision == Precision::sixteen_bits && !crosses_stages(flow, design.partition, value);
    (wide ? rounding.wide_scales : rounding.scales)[value] = scale;
  }
  return rounding;
}

}  // namespace

Designer::Designer(const SourceModel& source, const Target& target, const Calibration& calibration,
                   PartitionOptions options)
    : source_(source), target_(target), calibration_(calibration), options_(std::move(options)) {
  if (calibration.has_few_samples && !target.quantization.symmetric) {
    coarse_nodes_ = find_coarse_nodes(source);
  }
}

Techniques Designer::plain() const {
  Techniques techniques{std::vector<Treatment>(source_.graph.nodes.size())};
  for (const int index : coarse_nodes_) techniques.nodes[index].ranges = RangeMethod::roomy;
  return techniques;
}

const Partition& Designer::partition_for(const Techniques& techniques) {
  std::vector<int>& on_host = options_.too_sensitive;
  on_host.clear();
  for (int index = 0; index < std::ssize(techniques.nodes); ++index) {
    if (techniques.nodes[index].precision == Precision::host) on_host.push_back(index);
  }
  if (!partitions_.contains(on_host)) {
    partitions_[on_host] = partition(Flow(source_.graph), target_, options_);
  }
  return partitions_.at(on_host);
}

Design Designer::design(const Techniques& techniques) {
  const Partition& stages = partition_for(techniques);
  Design design{
      .techniques = techniques,
      .factors = choose_channel_factors(source_.graph, stages, calibration_, target_, techniques),
      .source = source_,
      .partition = stages,
      .calibration = calibration_};
  std::vector<Treatment> treatments = techniques.nodes;
  if (!design.factors.empty()) {
    const Equalization changes = equalize_channels(design.source.graph, design.factors);
    design.calibration = equalized(calibration_, changes);
    design.partition.stages.clear();
    design.partition.reasons.clear();
    treatments.clear();
    for (const int origin : changes.origins) {
      design.partition.stages.push_back(origin < 0 ? stages.last_stage : stages.stages[origin]);
      design.partition.reasons.push_back(origin < 0 ? "it undoes the scales of channels"
                                                    : stages.reasons[origin]);
      treatments.push_back(origin < 0 ? Treatment{} : techniques.nodes[origin]);
    }
  }
  const Scales scales = choose_scales(design.source, design.partition, design.calibration,
                                      target_.quantization, treatments);
  design.rounding = rounding_of(design, scales, treatments);
  return design;
}

void round_parts(std::vector<Part>& parts, const std::vector<std::string>& inputs,
                 const Design& design, const QuantizationStyle& style) {
  for (Part& part : parts) {
    if (part.on_device) {
      quantize_graph(part.graph, design.rounding, design.source.given, design.calibration, style);
      continue;
    }
    // The host keeps a quantized model's own rounding, which an earlier part has done for its
    // inputs.
    Scales own = design.source.given.activations;
    for (const std::string& name : part.graph.inputs) {
      const bool computed = std::ranges::count(inputs, name) == 0;
      if (computed || design.rounding.scales.contains(name)) own.erase(name);
    }
    insert_rounding(part.graph, own);
  }
}

std::vector<Part> rounded_parts(const Design& design, const QuantizationStyle& style) {
  std::vector<Part> parts = split(Flow(design.source.graph), design.partition);
  round_parts(parts, design.source.graph.inputs, design, style);
  return parts;
}

}  // namespace amble::compiler
