#include "compile/repair/repair.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/strings.h"
#include "compile/repair/device_cost.h"
#include "compile/repair/layer_groups.h"
#include "compile/repair/search.h"

namespace amble::compiler {
namespace {

// Below these losses: nothing more is tried; the same where no samples are held out; no layer is
// looked at alone; no remedy slows the model much.
constexpr double slight_loss = 0.02;
constexpr double few_samples_loss = 0.04;
constexpr double small_loss = 0.06;
constexpr double bearable_loss = 0.1;

// The share by which the loss must fall for a technique to be kept, by what it costs.
constexpr double gain_if_free = 0.02;
constexpr double gain_if_cheap = 0.05;
constexpr double gain_if_costly = 0.12;

// A channel shows less of its range in few samples, or on a coarse plane, so more room is left.
constexpr float usual_widening = 0.75f;
constexpr float cautious_widening = 0.65f;
constexpr float coarse_widening = 0.5f;
constexpr std::array<float, 2> other_widenings = {0.5f, 0.95f};

constexpr std::size_t group_count = 12;
constexpr std::size_t groups_treated = 3;
constexpr std::size_t groups_narrowed = 3;

// The share of the multiply-adds that the device keeps. A model that would be refused may give up
// this part of those that the device had.
constexpr double least_device_share = 0.95;
constexpr double most_given_up = 0.25;

constexpr const char* corrected_biases = "corrected biases";
constexpr const char* balanced_kernels = "balanced the rounding of kernels";

struct Suspect {
  LayerGroup layers;
  double loss = 0;  // If only they are rounded.
};

class Repairer {
 public:
  explicit Repairer(Search& search)
      : search_(search),
        flow_(search.designer().source().graph),
        plain_share_(search.best().partition.device_share),
        layers_(device_layers(flow_, search.best().partition)),
        all_nodes_(flow_.graph().nodes.size()) {
    std::iota(all_nodes_.begin(), all_nodes_.end(), 0);
    std::ranges::set_difference(all_nodes_, coarse_nodes(), std::back_inserter(fine_nodes_));
  }

  void run() {
    try_general_techniques();
    // On the calibration's own samples, a closer fit may only seem better.
    if (search_.loss() <= (search_.held_out() ? small_loss : bearable_loss)) return;
    find_suspects();
    if (search_.held_out()) treat_suspects();
    if (search_.designer().target().quantization.wide_type) use_sixteen_bits();
    use_host();
  }

  /// The layers that lose most, for a message.
  std::string worst_layers() {
    if (suspects_.empty()) find_suspects();
    std::vector<std::string> names;
    for (const Suspect& suspect : narrowed_.empty() ? suspects_ : narrowed_) {
      if (names.size() == groups_narrowed) break;
      names.push_back(text("{} ({:.2f} alone)", describe(suspect.layers), suspect.loss));
    }
    return join(names);
  }

 private:
  const std::vector<int>& coarse_nodes() const { return search_.designer().coarse_nodes(); }
  Techniques current() const { return search_.best().techniques; }
  std::string describe(LayerGroup group) const { return describe_layers(flow_.graph(), group); }

  template <typename T>
  static Techniques with(Techniques techniques, const std::vector<int>& nodes, T Treatment::* field,
                         T value) {
    for (const int index : nodes) techniques.nodes[index].*field = value;
    return techniques;
  }

  bool is_good_enough() const {
    return search_.loss() <= (search_.held_out() ? slight_loss : few_samples_loss);
  }

  // Widening makes weights harder to round, so it is tried together with the remedies for those.
  void try_widening() {
    Techniques techniques = current();
    techniques.correct_biases = techniques.balance_kernels = true;
    std::vector<std::string> remedies = {corrected_biases, balanced_kernels};
    const auto attempt = [&](double gain) {
      if (!is_good_enough()) search_.try_techniques(techniques, gain, remedies);
    };
    attempt(gain_if_free);
    techniques = with(techniques, fine_nodes_, &Treatment::widening, usual_strength());
    techniques = with(techniques, coarse_nodes(), &Treatment::widening, coarse_widening);
    remedies.emplace_back("widened narrow channels");
    attempt(gain_if_free);
    const Techniques without_gates = techniques;
    techniques = with(techniques, all_nodes_, &Treatment::through_gates, true);
    remedies.emplace_back("widened channels through SiLUs and hard swishes");
    attempt(gain_if_cheap);
    if (search_.loss() <= small_loss) return;
    if (techniques != current()) {
      techniques = without_gates;
      remedies.pop_back();
    }
    techniques.widen_boundaries = true;
    remedies.emplace_back("gave each channel that crosses to or from the host its own scale");
    attempt(gain_if_cheap);
  }

  float usual_strength() const { return search_.held_out() ? usual_widening : cautious_widening; }

  void try_general_techniques() {
    try_widening();
    // On the calibration's own samples, clipping cannot show all of its harm.
    if (!is_good_enough()) {
      search_.try_techniques(
          with(current(), fine_nodes_, &Treatment::ranges, RangeMethod::least_error),
          search_.held_out() ? gain_if_free : gain_if_costly, {"clipped rare values"});
    }
    // A few held-out photos may all happen to need no room, so the gain has to be large.
    if (!is_good_enough() && search_.held_out() && !coarse_nodes().empty()) {
      Techniques tight = current();
      for (const int index : coarse_nodes()) {
        Treatment& treatment = tight.nodes[index];
        treatment.ranges = RangeMethod::whole;
        if (treatment.widening > 0) treatment.widening = usual_widening;
      }
      search_.try_techniques(tight, gain_if_costly, {"left no room in the ranges of late layers"});
    }
    for (const auto& [flag, remedy] : {std::pair{&Techniques::correct_biases, corrected_biases},
                                       {&Techniques::balance_kernels, balanced_kernels}}) {
      if (is_good_enough() || !search_.held_out()) break;
      Techniques without = current();
      without.*flag = false;
      search_.try_without(without, gain_if_cheap, remedy);
    }
  }

  void find_suspects() {
    const std::vector<LayerGroup> groups = divide_layers(layers_, group_count);
    note("the loss is {:.3f}, so each of {} groups of layers is rounded alone, to find the cause",
         search_.loss(), groups.size());
    for (const LayerGroup group : groups) {
      // A refusal has to name layers, so this is done whatever it costs.
      if (!search_.can_measure() && search_.loss() <= default_tolerance) break;
      suspects_.push_back({group, search_.loss_alone(current(), nodes_of(group))});
    }
    sort_suspects();
  }

  void sort_suspects() { std::ranges::stable_sort(suspects_, std::greater(), &Suspect::loss); }

  // Tries other ranges for each of the worst groups. Alone, a group shows small gains clearly.
  void treat_suspects() {
    for (Suspect& suspect :
         std::span(suspects_).first(std::min(groups_treated, suspects_.size()))) {
      if (search_.loss() <= small_loss || suspect.loss < search_.loss() / 3) break;
      const std::vector<int> nodes = nodes_of(suspect.layers);
      Techniques best = current();
      double least = suspect.loss;
      const auto attempt = [&](const Techniques& techniques) {
        if (!search_.can_measure() || techniques == best) return;
        const double loss = search_.loss_alone(techniques, nodes);
        if (loss > (1 - gain_if_costly) * least) return;
        best = techniques;
        least = loss;
      };
      for (const float widening : other_widenings) {
        attempt(with(with(best, nodes, &Treatment::through_gates, true), nodes,
                     &Treatment::widening, widening));
      }
      attempt(with(best, nodes, &Treatment::ranges, RangeMethod::roomy));
      attempt(with(best, nodes, &Treatment::ranges, RangeMethod::least_error));
      const std::string remedy = "chose other ranges for " + describe(suspect.layers);
      if (search_.try_techniques(best, gain_if_free, {remedy})) suspect.loss = least;
    }
    sort_suspects();
  }

  // The nodes and the names of as many of the worst groups as it takes for the rest to lose no more
  // than `goal`. They are cured at once, as each may hide what curing another one gains.
  std::pair<std::vector<int>, std::string> worst_suspects(double goal) const {
    // The losses of different groups are independent, so their squares add up.
    double squares = 0;
    std::size_t count = suspects_.size();
    for (; count > 1; --count) {
      squares += std::pow(suspects_[count - 1].loss, 2);
      if (squares > goal * goal) break;
    }
    std::vector<LayerGroup> groups;
    std::vector<int> nodes;
    for (const Suspect& suspect : std::span(suspects_).first(count)) {
      groups.push_back(suspect.layers);
      std::ranges::copy(nodes_of(suspect.layers), std::back_inserter(nodes));
    }
    return {nodes, describe_groups(flow_.graph(), groups)};
  }

  void use_sixteen_bits() {
    if (search_.loss() <= bearable_loss) return;
    const auto [nodes, names] = worst_suspects(small_loss);
    const Techniques wide = with(current(), nodes, &Treatment::precision, Precision::sixteen_bits);
    if (!search_.try_techniques(wide, gain_if_costly, {"gave 16-bit activations to " + names})) {
      return;
    }
    // Weights, and what enters and leaves the device, still have 8 bits.
    for (Suspect& suspect : suspects_) {
      if (search_.loss() <= bearable_loss || !search_.can_measure()) break;
      const std::vector<int> own = nodes_of(suspect.layers);
      if (std::ranges::count(nodes, own[0]) > 0) suspect.loss = search_.loss_alone(wide, own);
    }
    sort_suspects();
  }

  double device_share(const Techniques& techniques) {
    try {
      return search_.designer().partition_for(techniques).device_share;
    } catch (const Error& error) {
      // --cut may ask for these nodes on the device.
      if (error.code() != ErrorCode::unsupported) throw;
      return 0;
    }
  }

  // Halves a group for as long as one half has most of its loss.
  Suspect narrow(Suspect suspect) {
    while (suspect.layers.size() > 1 && search_.can_measure()) {
      Suspect worse;
      for (const LayerGroup half : divide_layers(suspect.layers, 2)) {
        const double loss = search_.loss_alone(current(), nodes_of(half));
        if (loss >= worse.loss) worse = {half, loss};
        if (loss >= suspect.loss * (1 - gain_if_costly)) break;
      }
      if (worse.loss < suspect.loss * std::sqrt(0.5)) break;
      suspect = worse;
    }
    return suspect;
  }

  bool try_host(const std::vector<int>& nodes, double least_share, const std::string& what) {
    Techniques techniques = with(current(), nodes, &Treatment::precision, Precision::host);
    techniques.widen_boundaries = true;
    techniques = with(techniques, nodes, &Treatment::widening, usual_strength());
    return device_share(techniques) >= least_share &&
           search_.try_techniques(techniques, gain_if_costly, {"left to the host " + what});
  }

  // Takes little or none of the device's arithmetic.
  bool spare(LayerGroup layers) {
    const double share = std::min(least_device_share, search_.best().partition.device_share);
    const LayerNodes& last = layers.back();
    if (ends_stage(flow_, search_.designer().partition_for(current()), last) &&
        try_host({last.begin() + 1, last.end()}, share,
                 "what follows " + describe(layers.last(1)))) {
      return true;
    }
    // A layer's result is spared only if its readers are on the host too.
    return try_host(nodes_with_readers(flow_, layers_, layers), share,
                    describe(layers) + " and what reads it");
  }

  void use_host() {
    for (Suspect& suspect :
         std::span(suspects_).first(std::min(groups_narrowed, suspects_.size()))) {
      // Without a group that has less than half of the loss, the rest would gain too little.
      const bool worst = &suspect == &suspects_.front();
      if (search_.loss() <= bearable_loss || (!worst && suspect.loss < search_.loss() / 2)) break;
      const Suspect cause = narrow(suspect);
      if (spare(cause.layers)) {
        suspect.loss = 0;
      } else {
        narrowed_.push_back(cause);
      }
    }
    if (search_.loss() <= default_tolerance) return;
    sort_suspects();
    const auto [nodes, names] = worst_suspects(bearable_loss);
    if (try_host(nodes, (1 - most_given_up) * plain_share_, names)) narrowed_.clear();
  }

  Search& search_;
  const Flow flow_;
  const double plain_share_;
  const std::vector<LayerNodes> layers_;
  std::vector<int> all_nodes_;
  std::vector<int> fine_nodes_;    // Those that are not coarse.
  std::vector<Suspect> suspects_;  // From the worst.
  std::vector<Suspect> narrowed_;  // The causes within the worst, where no remedy helped.
};

}  // namespace

Design repaired_design(Designer& designer, const Judge& judge, std::optional<double> tolerance) {
  Search search(designer, judge);
  std::string advice = "compile the float model that it was made from";
  // A model that is quantized already keeps its own scales.
  if (designer.source().given_ranges.empty()) {
    Repairer repairer(search);
    repairer.run();
    if (search.loss() > tolerance.value_or(default_tolerance)) {
      advice = text(
          "the most sensitive layers are {}; calibrate with more typical photos, --cut before "
          "those "
          "layers, choose another --target",
          repairer.worst_layers());
    }
  }
  if (!search.remedies().empty()) {
    note("to lower the loss from {:.3f}, Amble {}. {}", search.plain_loss(),
         join(search.remedies(), "; "), describe_cost(designer, search.best()));
  }
  judge.pronounce(search.verdict(), tolerance, "the quantized model", advice);
  return search.best();
}

}  // namespace amble::compiler
