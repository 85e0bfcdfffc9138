#include "host/binding/match.h"

#include <algorithm>
#include <functional>

#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"

namespace amble::host {
namespace {

constexpr int unmatched = -1;

bool is_open(const Shape& shape) {
  return std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; });
}

// Whether one sample of the tensor, or all of it, has as many elements as `shape`.
bool has_elements_of(const TensorSpec& tensor, const Shape& shape) {
  if (is_open(shape) || is_open(tensor.shape)) return true;
  const std::int64_t count = element_count(tensor.shape, tensor.name);
  const std::int64_t batch = tensor.shape.size() > 1 ? tensor.shape[0] : 1;
  return count == element_count(shape) || count == batch * element_count(shape);
}

std::vector<AxisOrder> orders_to_try(const Clues& clues) {
  if (clues.axes == AxisOrder::logical) return {AxisOrder::logical};
  if (clues.axes) return {*clues.axes, AxisOrder::logical};
  return {AxisOrder::logical, AxisOrder::channels_last, AxisOrder::channels_first,
          AxisOrder::channel_blocks};
}

class Matcher {
 public:
  Matcher(const std::vector<NamedShape>& wanted, const std::vector<TensorSpec>& offered,
          const Clues& clues)
      : wanted_(wanted),
        offered_(offered),
        clues_(clues),
        orders_(orders_to_try(clues)),
        worst_(clues.axes ? Likeness::exact : Likeness::padded),
        tensor_of_(wanted.size(), unmatched),
        taken_(offered.size()) {}

  std::vector<Match> match() {
    match_witnessed();
    match_choices();
    if (clues_.names) match_names();
    const AxisOrder usual = commonest_order();
    match_by([&](int w, int t) { return alike(w, t, usual) == Likeness::exact; });
    match_by([&](int w, int t) { return !orders_within(w, t, Likeness::exact).empty(); });
    match_by([&](int w, int t) { return !orders_within(w, t, worst_).empty(); });
    if (clues_.reshapes) {
      match_by([&](int w, int t) { return has_elements_of(offered_[t], wanted_[w].shape); });
    }
    std::vector<Match> matches;
    matches.reserve(wanted_.size());
    for (int w = 0; w < std::ssize(wanted_); ++w) {
      if (tensor_of_[w] == unmatched) fail_unmatched(w);
    }
    for (int w = 0; w < std::ssize(wanted_); ++w) matches.push_back({tensor_of_[w], axes_of(w)});
    return matches;
  }

 private:
  // Takes the places of a wanted and of an offered tensor.
  using Fits = std::function<bool(int, int)>;

  Likeness alike(int w, int t, AxisOrder order) const {
    return likeness(offered_[t].shape, wanted_[w].shape, order);
  }

  // The orders in which the shapes are most alike, unless that is worse than `worst`.
  std::vector<AxisOrder> orders_within(int w, int t, Likeness worst) const {
    std::vector<AxisOrder> best;
    for (const AxisOrder order : orders_) {
      const Likeness found = alike(w, t, order);
      if (found > worst) continue;
      if (found < worst) best.clear();
      worst = found;
      best.push_back(order);
    }
    return best;
  }

  void take(int w, int t) {
    tensor_of_[w] = t;
    taken_[t] = true;
  }

  void match_witnessed() {
    for (int w = 0; w < std::ssize(wanted_); ++w) {
      const auto seen = clues_.witnessed.find(wanted_[w].name);
      if (seen != clues_.witnessed.end()) take(w, seen->second.tensor);
    }
  }

  void match_choices() {
    for (const auto& [tensor, input] : clues_.chosen) {
      const auto t = std::ranges::find(offered_, tensor, &TensorSpec::name) - offered_.begin();
      const auto w = std::ranges::find(wanted_, input, &NamedShape::name) - wanted_.begin();
      if (t == std::ssize(offered_)) {
        fail(ErrorCode::invalid_argument, "--bind names '{}', but the device's outputs are {}",
             tensor, list_offered([](int) { return true; }));
      }
      if (w == std::ssize(wanted_)) {
        fail(ErrorCode::invalid_argument, "--bind names '{}', but the tail's inputs are {}", input,
             list_wanted([](int) { return true; }));
      }
      if (tensor_of_[w] != unmatched) {
        fail(ErrorCode::invalid_argument, "--bind gives '{}' to two outputs; give it to one",
             input);
      }
      take(static_cast<int>(w), static_cast<int>(t));
    }
  }

  void match_names() {
    std::multimap<std::string_view, int> by_name;
    for (int t = 0; t < std::ssize(offered_); ++t) by_name.emplace(offered_[t].name, t);
    for (int w = 0; w < std::ssize(wanted_); ++w) {
      const std::string& name = wanted_[w].name;
      if (tensor_of_[w] != unmatched || name.empty() || !by_name.contains(name)) continue;
      if (by_name.count(name) > 1) {
        fail(ErrorCode::invalid_argument, "several tensors are named '{}'; give each its own name",
             name);
      }
      if (const int t = by_name.find(name)->second; !taken_[t]) take(w, t);
    }
  }

  std::vector<int> candidates(int w, const Fits& fits) const {
    std::vector<int> found;
    for (int t = 0; tensor_of_[w] == unmatched && t < std::ssize(offered_); ++t) {
      if (!taken_[t] && fits(w, t)) found.push_back(t);
    }
    return found;
  }

  // The unmatched wanted tensors that the offered tensor `t` fits.
  std::vector<int> rivals(int t, const Fits& fits) const {
    std::vector<int> found;
    for (int w = 0; w < std::ssize(wanted_); ++w) {
      if (tensor_of_[w] == unmatched && fits(w, t)) found.push_back(w);
    }
    return found;
  }

  // The order in which the most tensors find a shape. A runtime uses one for all of them.
  AxisOrder commonest_order() const {
    return std::ranges::max(orders_, {}, [&](AxisOrder order) {
      const Fits fits = [&](int w, int t) { return alike(w, t, order) <= worst_; };
      int count = 0;
      for (int w = 0; w < std::ssize(wanted_); ++w) {
        count += tensor_of_[w] != unmatched ? fits(w, tensor_of_[w]) : !candidates(w, fits).empty();
      }
      return count;
    });
  }

  Content content(int t) const {
    return clues_.contents.empty() ? content_of(offered_[t]) : clues_.contents[t];
  }

  bool is_scores(int w) const { return clues_.scores.contains(wanted_[w].name); }

  // Matches one tensor that has a single candidate, which no other tensor needs as much.
  bool match_forced(const Fits& fits) {
    for (int w = 0; w < std::ssize(wanted_); ++w) {
      const std::vector<int> found = candidates(w, fits);
      if (found.size() != 1) continue;
      const auto needs_it = [&](int other) { return candidates(other, fits).size() == 1; };
      if (std::ranges::count_if(rivals(found[0], fits), needs_it) > 1) continue;
      take(w, found[0]);
      return true;
    }
    return false;
  }

  void match_by(const Fits& fits) {
    const Fits probabilities_to_scores = [&](int w, int t) {
      return is_scores(w) && fits(w, t) && content(t) == Content::probabilities;
    };
    while (match_forced(fits) || match_forced(probabilities_to_scores)) {
    }
    for (int w = 0; w < std::ssize(wanted_); ++w) {
      const std::vector<int> found = candidates(w, fits);
      if (found.empty()) continue;
      if (!clues_.order || ranges_contradict(w, found, fits)) fail_tie(w, found, fits);
      take(w, found[0]);
    }
  }

  // Objects are rare, so the logits of scores are mostly negative. Taking the first candidate is
  // contradicted if that leaves the scores with another kind of range, when they could have had it.
  bool ranges_contradict(int w, const std::vector<int>& found, const Fits& fits) const {
    const auto negative = [&](int t) { return leans_negative(offered_[t]); };
    const auto others_negative = std::count_if(found.begin() + 1, found.end(), negative);
    if (is_scores(w)) return !negative(found[0]) && others_negative > 0;
    const auto scores = [&](int other) { return is_scores(other); };
    return negative(found[0]) &&
           others_negative < std::ranges::count_if(rivals(found[0], fits), scores);
  }

  std::optional<AxisOrder> axes_of(int w) const {
    const auto seen = clues_.witnessed.find(wanted_[w].name);
    if (seen != clues_.witnessed.end() && seen->second.view) return std::nullopt;
    const TensorSpec& tensor = offered_[tensor_of_[w]];
    const std::vector<AxisOrder> orders = orders_within(w, tensor_of_[w], worst_);
    if (orders.empty()) {
      if (has_elements_of(tensor, wanted_[w].shape)) return std::nullopt;
      fail(ErrorCode::invalid_argument,
           "tensor {} does not fit '{}' of shape {}; use the buffers of this model, and describe "
           "each by the graph's shape or by the shape that the runtime reports",
           describe(tensor), wanted_[w].name, shape_text(wanted_[w].shape));
    }
    if (orders.size() == 1) return orders[0];
    if (layout_shows_channels(tensor) && std::ranges::count(orders, AxisOrder::logical) > 0) {
      return AxisOrder::logical;
    }
    return order_of_the_others(w, orders);
  }

  AxisOrder order_of_the_others(int w, const std::vector<AxisOrder>& possible) const {
    std::set<AxisOrder> shown;
    for (int other = 0; other < std::ssize(wanted_); ++other) {
      const std::vector<AxisOrder> orders = orders_within(other, tensor_of_[other], worst_);
      const bool comparable = wanted_[other].shape.size() == wanted_[w].shape.size();
      if (comparable && orders.size() == 1 && std::ranges::count(possible, orders[0]) > 0) {
        shown.insert(orders[0]);
      }
    }
    if (shown.size() <= 1) return shown.empty() ? possible[0] : *shown.begin();
    fail(ErrorCode::invalid_argument,
         "tensor {} may have its channels first or last, and the other tensors come in both ways; "
         "give each the graph's shape, and say with `order` how it lies in memory",
         describe(offered_[tensor_of_[w]]));
  }

  std::string list_offered(const std::function<bool(int)>& include) const {
    std::vector<std::string> parts;
    for (int t = 0; t < std::ssize(offered_); ++t) {
      if (include(t)) parts.push_back(describe(offered_[t]));
    }
    return parts.empty() ? "none" : join(parts);
  }

  std::string list_wanted(const std::function<bool(int)>& include) const {
    std::vector<std::string> parts;
    for (int w = 0; w < std::ssize(wanted_); ++w) {
      if (include(w)) parts.push_back(text("'{}'", wanted_[w].name));
    }
    return join(parts);
  }

  [[noreturn]] void fail_tie(int w, const std::vector<int>& found, const Fits& fits) const {
    const std::vector<int> inputs = rivals(found[0], fits);
    fail(ErrorCode::invalid_argument,
         "it is ambiguous which of {} holds which of {}{}; give the tensors those names or, for a "
         "vendor's build, use --bind {}={} or the like",
         list_offered([&](int t) { return std::ranges::count(found, t) > 0; }),
         list_wanted([&](int other) { return std::ranges::count(inputs, other) > 0; }),
         clues_.order ? ", as their ranges contradict their order" : "",
         offered_[found.back()].name, wanted_[w].name);
  }

  [[noreturn]] void fail_unmatched(int w) const {
    fail(ErrorCode::invalid_argument,
         "no tensor has the name or the shape of the input '{}' ({}); the unused tensors are {}. "
         "Use the tensors of this model, or give one that name",
         wanted_[w].name, shape_text(wanted_[w].shape),
         list_offered([&](int t) { return !taken_[t]; }));
  }

  const std::vector<NamedShape>& wanted_;
  const std::vector<TensorSpec>& offered_;
  const Clues& clues_;
  std::vector<AxisOrder> orders_;  // From the likeliest.
  Likeness worst_;                 // The least likeness that still counts as a match.
  std::vector<int> tensor_of_;
  std::vector<bool> taken_;
};

}  // namespace

std::vector<Match> match_tensors(const std::vector<NamedShape>& wanted,
                                 const std::vector<TensorSpec>& offered, const Clues& clues) {
  return Matcher(wanted, offered, clues).match();
}

}  // namespace amble::host
