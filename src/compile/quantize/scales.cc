#include "compile/quantize/scales.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "compile/quantize/disjoint_sets.h"
#include "compile/quantize/logits.h"

namespace amble::compiler {
namespace {

using graph::Node;

// Past this, a Sigmoid is within 0.0004 of its limit, which is below any useful threshold.
constexpr float widest_logit = 8;
// Past this, a Sigmoid whose result has 8 bits gives its first or its last code.
constexpr float widest_rounded_logit = 6.4f;
// A class may be sure in other photos, though it never was in those of the calibration.
constexpr float sure_logit = 4;
// The factor of RangeMethod::roomy.
constexpr float room = 1.3f;
// The parts of a Concat share its scale, and so are not rounded a second time, if that makes no
// step larger than this many times its own.
constexpr float most_shared_growth = 1.3f;
// Added to the highest logit seen, since other photos will give higher ones than the calibration
// did.
constexpr float logit_headroom = 1;
// The error from clipping counts this many times, since the few largest activations matter more to
// a network's result than their number suggests.
constexpr double clipping_weight = 8;
constexpr int search_steps = 48;
// How many clamps in a row are looked through.
constexpr int most_clamps = 8;

double identity(double x) {
  return x;
}

double swish(double x) {
  return x / (1 + std::exp(-x));
}

// The range that gives the least squared error, from rounding and clipping, after `activation`.
Range best_range(const Observed& observed, double (*activation)(double),
                 const QuantizationStyle& style) {
  struct Bin {
    float value;
    double count;
    double result;
    double slope;
  };
  std::vector<Bin> bins;
  for (const auto& [value, count] : observed.histogram()) {
    const double slope = (activation(value + 0.01) - activation(value - 0.01)) / 0.02;
    // Zero has a code of its own.
    if (std::isnormal(value)) bins.push_back({value, count, activation(value), slope});
  }
  const auto error_of = [&](Range range) {
    const Scale scale = scale_for(range, style);
    const auto [low, high] = scale.range();
    const std::array<double, 2> limits = {activation(low), activation(high)};
    double error = 0;
    for (const Bin& bin : bins) {
      const double clipped = bin.result - limits[bin.value < low ? 0 : 1];
      const double rounded = bin.slope * scale.step;
      const bool inside = bin.value >= low && bin.value <= high;
      error += bin.count * (inside ? rounded * rounded / 12 : clipping_weight * clipped * clipped);
    }
    return error;
  };
  const Range whole = observed.range();
  Range best = whole;
  double least = error_of(best);
  for (float Range::* end : {&Range::low, &Range::high, &Range::low}) {
    Range trial = best;
    for (int step = 0; step < search_steps; ++step) {
      trial.*end = whole.*end * std::exp2(static_cast<float>(-step) / 12);
      const double error = error_of(trial);
      if (error >= least) continue;
      least = error;
      best = trial;
    }
  }
  return best;
}

Range pixel_range(const Preprocessing& settings) {
  Range range;
  for (std::size_t c = 0; c < (settings.color == ColorOrder::grey ? 1 : 3); ++c) {
    for (const float pixel : {0.0f, 255.0f}) {
      const float value = (pixel - settings.mean[c]) / settings.std[c];
      range = {std::min(range.low, value), std::max(range.high, value)};
    }
  }
  return range;
}

// The inputs for which a gate's result is not yet constant.
std::optional<Range> gate_reach(const Node& node) {
  if (node.is("Sigmoid")) return Range{-widest_rounded_logit, widest_rounded_logit};
  const float alpha = node.attribute("alpha", 0.2f);
  const float beta = node.attribute("beta", 0.5f);
  if (!node.is("HardSigmoid") || alpha <= 0 || beta < 0 || beta > 1) return std::nullopt;
  return Range{-beta / alpha, (1 - beta) / alpha};
}

// Values that have one scale, with the ranges of all of them.
struct SharedRange {
  Range range;
  float narrowest = 0;  // The least width that one of them would have had alone.
};

class ScaleChooser {
 public:
  ScaleChooser(const SourceModel& source, const Partition& partition,
               const Calibration& calibration, const QuantizationStyle& style,
               const std::vector<Treatment>& treatments)
      : source_(source),
        flow_(source.graph),
        partition_(partition),
        calibration_(calibration),
        style_(style),
        treatments_(treatments) {}

  Scales run() {
    std::vector<std::string> values;
    std::vector<std::string> leaving;
    for (int index = 0; index < std::ssize(source_.graph.nodes); ++index) {
      if (!partition_.on_device(index)) continue;
      const Node& node = source_.graph.nodes[index];
      for (const std::string& value : flow_.operands(node)) values.push_back(value);
      for (const std::string& value : node.outputs) {
        values.push_back(value);
        if (leaves(value)) leaving.push_back(value);
      }
    }
    logits_ = find_logits(flow_, leaving);
    for (const std::string& value : values) {
      if (!scales_.contains(value) && !members_.contains(value)) choose(value);
    }
    for (int index = 0; index < std::ssize(source_.graph.nodes); ++index) {
      const Node& node = source_.graph.nodes[index];
      if (!partition_.on_device(index) || !graph::is_any(node, {"Concat", "Pad"})) continue;
      for (const std::string& part : node.inputs) share_if_alike(node.outputs[0], part);
    }
    for (const auto& [value, member] : members_) {
      scales_[value] = scale_for(shared_[sets_.root(member)].range, style_);
    }
    if (!changed_.empty()) {
      warn(
          "the target cannot use {} of the model's own scales, so they are rounded to its style; "
          "compiling the float model would lose less",
          changed_.size());
    }
    return scales_;
  }

 private:
  bool leaves(const std::string& value) const { return crosses_stages(flow_, partition_, value); }

  void choose(const std::string& value) {
    if (const auto given = source_.given.activations.find(value);
        given != source_.given.activations.end()) {
      const bool usable = usable_scale(given->second, style_);
      if (!usable) changed_.emplace(given->second.step, given->second.zero);
      scales_[value] = usable ? given->second : scale_for(given->second.range(), style_);
      return;
    }
    const bool computed = partition_.on_device(flow_.writer(value));
    if (computed && graph::selects(*flow_.producer(value))) {
      const std::string& origin = flow_.producer(value)->inputs[0];
      if (scales_.contains(origin)) scales_[value] = scales_.at(origin);
      if (members_.contains(origin)) members_[value] = members_.at(origin);
      if (scales_.contains(value) || members_.contains(value)) return;
    }
    const std::optional<Range> range = computed ? computed_range(value) : entering_range(value);
    if (!range) return;
    // A value takes the scale of a clamp that is all that reads it, and keeps it when that changes.
    std::string last = computed ? clamped(value) : value;
    if (source_.given.activations.contains(last)) last = value;
    if (!members_.contains(last)) {
      members_[last] = sets_.add();
      shared_.push_back({*range, range->width()});
    }
    members_[value] = members_.at(last);
  }

  void share_if_alike(const std::string& whole, const std::string& part) {
    if (!members_.contains(whole) || !members_.contains(part)) return;
    if (flow_.writer(part) < 0 || leaves(part) || leaves(whole)) return;
    SharedRange& own = shared_[sets_.root(members_.at(whole))];
    const SharedRange& other = shared_[sets_.root(members_.at(part))];
    const SharedRange both = {
        {std::min(own.range.low, other.range.low), std::max(own.range.high, other.range.high)},
        std::min(own.narrowest, other.narrowest)};
    if (both.range.width() > most_shared_growth * both.narrowest) return;
    own = both;
    sets_.join(members_.at(whole), members_.at(part));
  }

  const Observed* observed(const std::string& value) const {
    const auto found = calibration_.values.find(value);
    return found == calibration_.values.end() ? nullptr : &found->second;
  }

  std::optional<Range> entering_range(const std::string& value) const {
    if (value == source_.graph.inputs[0] && source_.preprocessing && calibration_.from_photos) {
      return pixel_range(*source_.preprocessing);
    }
    const Observed* seen = observed(value);
    return seen != nullptr ? std::optional(seen->range()) : std::nullopt;
  }

  // What a clamp removes needs no codes, so a value takes the range of the clamp's output.
  std::string clamped(std::string value) const {
    for (int step = 0; step < most_clamps && observed(value) != nullptr; ++step) {
      const Node* reader = flow_.only_reader(value);
      const bool clamps = reader != nullptr && graph::clamps(*reader);
      if (!clamps || observed(reader->outputs[0]) == nullptr) break;
      value = reader->outputs[0];
    }
    return value;
  }

  std::optional<Range> computed_range(const std::string& computed) const {
    const Node& producer = *flow_.producer(computed);
    if (producer.is("Sigmoid") && flow_.in_swish(producer)) return std::nullopt;
    if (gate_reach(producer) && calibration_.calls > 0) return Range{0, 1};
    const std::string value = clamped(computed);
    const Observed* seen = observed(value);
    if (seen == nullptr) return std::nullopt;
    const Range whole = seen->range();
    if (logits_.contains(value)) {
      return Range{std::max(whole.low, -widest_logit),
                   std::clamp(whole.high + logit_headroom, sure_logit, widest_logit)};
    }
    const Node* reader = flow_.only_reader(value);
    if (const std::optional<Range> reach = reader ? gate_reach(*reader) : std::nullopt) {
      return Range{std::max(whole.low - logit_headroom, reach->low),
                   std::min(whole.high + logit_headroom, reach->high)};
    }
    const RangeMethod method = treatments_[flow_.writer(computed)].ranges;
    const bool bounded = graph::is_any(*flow_.producer(value), {"Clip", "Softmax", "Tanh"});
    if (method == RangeMethod::roomy && !bounded) return Range{room * whole.low, room * whole.high};
    if (method != RangeMethod::least_error || leaves(value)) return whole;
    const auto in_swish = [&](int index) { return flow_.in_swish(source_.graph.nodes[index]); };
    const bool activated = std::ranges::all_of(flow_.readers(value), in_swish);
    return best_range(*seen, activated ? swish : identity, style_);
  }

  const SourceModel& source_;
  Flow flow_;
  const Partition& partition_;
  const Calibration& calibration_;
  const QuantizationStyle& style_;
  const std::vector<Treatment>& treatments_;
  std::set<std::string> logits_;
  Scales scales_;                       // At first only those that follow from given ones.
  std::map<std::string, int> members_;  // For every other value, its number in sets_.
  DisjointSets sets_;
  std::vector<SharedRange> shared_;  // By the root of a set.
  std::set<std::pair<float, int>> changed_;
};

}  // namespace

float allowed_step(float step, const QuantizationStyle& style) {
  // A tensor that is always 0 would otherwise get a step of 0.
  const float usable = std::clamp(step, 1e-12f, 1e30f);
  return style.power_of_two ? std::exp2(std::ceil(std::log2(usable))) : usable;
}

bool usable_scale(Scale scale, const QuantizationStyle& style) {
  return allowed_step(scale.step, style) == scale.step && (!style.symmetric || scale.zero == 128);
}

Scale scale_for(Range range, const QuantizationStyle& style) {
  if (range.width() == 0) range.high = 1;
  if (style.symmetric) {
    // A power of two gives up the top code, so as not to double the step for a range such as 0
    // to 1.
    const float steps_up = style.power_of_two ? 128 : 127;
    return {allowed_step(std::max(-range.low / 128, range.high / steps_up), style), 128};
  }
  const float step = allowed_step(range.width() / 255, style);
  return {step, static_cast<int>(std::lround(std::min(-range.low / step, 255.0f)))};
}

Scales choose_scales(const SourceModel& source, const Partition& partition,
                     const Calibration& calibration, const QuantizationStyle& style,
                     const std::vector<Treatment>& treatments) {
  return ScaleChooser(source, partition, calibration, style, treatments).run();
}

}  // namespace amble::compiler
