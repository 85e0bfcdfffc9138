#include <algorithm>
#include <numeric>

#include "base/shape.h"
#include "fuse/trace/rules.h"

namespace amble::fuse {
namespace {

using host::Index;
using host::Value;
using kernels::Op;

// Tracing a group takes time and memory for each member.
constexpr std::int64_t largest_group = 1 << 22;
constexpr std::int64_t most_bins = 31;  // A longer sum may be shared by all rows.
constexpr const char* too_many = "it reduces over too many elements";

// The elements of the first input that one element of the result is computed from.
class Group {
 public:
  // `coordinates` are those of any element of the group.
  Group(const Site& site, std::vector<std::size_t> axes, Coordinates coordinates)
      : site_(site), axes_(std::move(axes)) {
    for (const std::size_t axis : axes_) coordinates[axis] = {};
    first_ = site.indices().flat(coordinates, site.input_shape(0));
  }

  std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::size_t axis : axes_) count *= site_.input_shape(0)[axis];
    return count;
  }

  Value member(std::int64_t index) const { return site_.input_at(0, first_ + offset(index)); }

  // A term may be traced by another Tracer, so it gets a Site of its own, at the member.
  Value fold(Op op, const std::function<Value(const Site&, Value)>& term) const {
    if (size() > largest_group) return site_.block(too_many);
    const auto offsets = [&] {
      host::Pattern all(size());
      for (std::int64_t i = 0; i < std::ssize(all); ++i) {
        all[i] = static_cast<std::int32_t>(offset(i));
      }
      return all;
    };
    return site_.tracer.fold(site_.node, op, first_, offsets, [&](Tracer& tracer, Index element) {
      const Site at(tracer, site_.node, site_.output, element);
      return term(at, at.input_at(0, element));
    });
  }

  Value fold(Op op) const {
    return fold(op, [](const Site&, Value x) { return x; });
  }

  Value sum_of(Op op) const {
    return fold(Op::add,
                [op](const Site& at, Value x) { return at.apply(op, x, op == Op::mul ? x : 0); });
  }

  Value mean() const {
    return site_.apply(Op::div, fold(Op::add), site_.constant(static_cast<float>(size())));
  }

  // The same group, for the Tracer of a term.
  Group seen_from(const Site& at) const { return {at, axes_, first_}; }

  // Any shift that keeps exp in range gives the same softmax, but a logarithm needs the maximum
  // itself to stay precise.
  Value shift() const {
    const Value highest = fold(Op::max);
    return site_.node.op == "Softmax" ? site_.apply(Op::softmax_shift, highest) : highest;
  }

  // The sum of exp(x - shift), which cannot overflow.
  Value shifted_exponentials() const {
    return fold(Op::add, [&](const Site& at, Value x) {
      return at.apply(Op::exp, at.apply(Op::sub, x, seen_from(at).shift()));
    });
  }

 private:
  Group(const Site& site, std::vector<std::size_t> axes, Index first)
      : site_(site), axes_(std::move(axes)), first_(first) {}

  std::int64_t offset(std::int64_t index) const {
    const Shape& shape = site_.input_shape(0);
    const Shape strides = dense_strides(shape);
    std::int64_t result = 0;
    for (std::size_t i = axes_.size(); i-- > 0;) {
      result += index % shape[axes_[i]] * strides[axes_[i]];
      index /= shape[axes_[i]];
    }
    return result;
  }

  const Site& site_;
  std::vector<std::size_t> axes_;
  Index first_;
};

std::vector<std::size_t> axes_from(const Site& site, std::size_t first) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = first; axis < site.input_shape(0).size(); ++axis) axes.push_back(axis);
  return axes;
}

// For a node whose result has one element for each group, whether or not it keeps the axes.
Group reduced_group(const Site& site, const std::vector<std::size_t>& axes) {
  Shape kept = site.input_shape(0);
  for (const std::size_t axis : axes) kept[axis] = 1;
  return {site, axes, site.indices().coordinates(site.element, kept)};
}

using Reducer = Value (*)(const Site&, const Group&);

Rule over_axes(Reducer reducer) {
  return [reducer](const Site& site) {
    std::vector<std::size_t> axes;
    for (const std::int64_t axis : site.integers(1)) axes.push_back(site.axis(axis));
    if (site.tracer.stopped()) return site.tracer.placeholder();
    if (axes.empty() && site.integer("noop_with_empty_axes", 0) == 0) axes = axes_from(site, 0);
    const Value result = reducer(site, reduced_group(site, axes));
    const bool integral = site.output_type().type == ElementType::int32 ||
                          site.output_type().type == ElementType::int64;
    return integral ? site.apply(Op::trunc, result) : result;
  };
}

Rule position_of_best(Op keep) {
  return [keep](const Site& site) {
    const Group group = reduced_group(site, {site.axis(site.integer("axis", 0))});
    if (group.size() > largest_group) return site.block(too_many);
    const Op beats = site.integer("select_last_index", 0) != 0 ? Op::less_equal : Op::less;
    Value best = group.member(0);
    Value position = site.constant(0);
    for (std::int64_t i = 1; i < group.size(); ++i) {
      const Value x = group.member(i);
      const Value wins = keep == Op::max ? site.apply(beats, best, x) : site.apply(beats, x, best);
      position = site.apply(Op::select, wins, site.constant(static_cast<float>(i)), position);
      best = site.apply(Op::select, wins, x, best);
    }
    return position;
  };
}

// For a node whose result has the shape of its input.
Group group_along_axis(const Site& site) {
  return {site, {site.axis(site.integer("axis", -1))}, site.coordinates()};
}

Value softmax(const Site& site) {
  const Group group = group_along_axis(site);
  const Value x = site.input_at(0, site.element);
  const Index position = site.coordinates()[site.axis(site.integer("axis", -1))];
  if (group.size() == 2 && position.uniform()) {
    return site.apply(Op::sigmoid, site.apply(Op::sub, x, group.member(1 - position.offset)));
  }
  const Value share = site.apply(Op::exp, site.apply(Op::sub, x, group.shift()));
  return site.apply(Op::div, share, group.shifted_exponentials());
}

Value log_softmax(const Site& site) {
  const Group group = group_along_axis(site);
  const Value shifted = site.apply(Op::sub, site.input_at(0, site.element), group.fold(Op::max));
  return site.apply(Op::sub, shifted, site.apply(Op::log, group.shifted_exponentials()));
}

// The mean of a distribution over a few bins takes one division, and not one for each bin.
Value reduce_sum(const Site& site, const Group& group) {
  if (group.size() == 0 || group.size() > most_bins) return group.fold(Op::add);
  Terms terms;
  for (std::int64_t i = 0; i < group.size(); ++i) {
    const Value member = group.member(i);
    auto [op, arguments] = site.tracer.builder().code()[member];
    if (op != Op::mul) arguments = {member, site.constant(1)};
    if (site.tracer.builder().as_constant(arguments[0])) std::swap(arguments[0], arguments[1]);
    terms.emplace_back(arguments[0], arguments[1]);
  }
  return weighs_a_softmax(site, terms) ? dot(site, terms) : group.fold(Op::add);
}

Value log_sum_exp(const Site& site, const Group& group) {
  return site.apply(Op::add, site.apply(Op::log, group.shifted_exponentials()),
                    group.fold(Op::max));
}

Value lp_normalization(const Site& site) {
  const Group group = group_along_axis(site);
  const Value norm = site.integer("p", 2) == 1 ? group.sum_of(Op::abs)
                                               : site.apply(Op::sqrt, group.sum_of(Op::mul));
  const Value scaled = site.apply(Op::div, site.input_at(0, site.element), norm);
  return site.apply(Op::select, norm, scaled, site.constant(0));
}

Value cumulative_sum(const Site& site) {
  const std::size_t axis = site.axis(site.integers(1).at(0));
  const Coordinates coordinates = site.coordinates();
  const Group group(site, {axis}, coordinates);
  const std::int64_t position = site.tracer.common(site.node, coordinates[axis]);
  const std::int64_t step = site.integer("reverse", 0) != 0 ? -1 : 1;
  const std::int64_t end = site.integer("exclusive", 0) != 0 ? position : position + step;
  Value sum = site.constant(0);
  for (std::int64_t i = step > 0 ? 0 : group.size() - 1; i != end; i += step) {
    sum = site.apply(Op::add, sum, group.member(i));
  }
  return sum;
}

}  // namespace

RuleTable reduction_rules() {
  using S = const Site&;
  using G = const Group&;
  return {
      {"ArgMax", position_of_best(Op::max)},
      {"ArgMin", position_of_best(Op::min)},
      {"CumSum", cumulative_sum},
      {"GlobalAveragePool", [](S s) { return reduced_group(s, axes_from(s, 2)).mean(); }},
      {"GlobalMaxPool", [](S s) { return reduced_group(s, axes_from(s, 2)).fold(Op::max); }},
      {"LogSoftmax", log_softmax},
      {"LpNormalization", lp_normalization},
      {"ReduceL1", over_axes([](S, G g) { return g.sum_of(Op::abs); })},
      {"ReduceL2", over_axes([](S s, G g) { return s.apply(Op::sqrt, g.sum_of(Op::mul)); })},
      {"ReduceLogSum", over_axes([](S s, G g) { return s.apply(Op::log, g.fold(Op::add)); })},
      {"ReduceLogSumExp", over_axes(log_sum_exp)},
      {"ReduceMax", over_axes([](S, G g) { return g.fold(Op::max); })},
      {"ReduceMean", over_axes([](S, G g) { return g.mean(); })},
      {"ReduceMin", over_axes([](S, G g) { return g.fold(Op::min); })},
      {"ReduceProd", over_axes([](S, G g) { return g.fold(Op::mul); })},
      {"ReduceSum", over_axes(reduce_sum)},
      {"ReduceSumSquare", over_axes([](S, G g) { return g.sum_of(Op::mul); })},
      {"Softmax", softmax},
  };
}

}  // namespace amble::fuse
