#include <algorithm>
#include <cmath>
#include <map>

#include "base/shape.h"
#include "fuse/trace/rules.h"

// Small products and windows, unrolled.
namespace amble::fuse {
namespace {

using host::Index;
using host::Value;
using kernels::Op;

// A larger product is the work of a real convolution kernel.
constexpr std::int64_t most_weights = 16384;
constexpr std::int64_t most_terms = 1024;
constexpr const char* too_large = "it is too large to unroll";

bool is_small(const Site& site, std::int64_t terms) {
  const auto& context = site.tracer.context();
  const std::int64_t weights = std::min(element_count(site.input_shape(1)),
                                        context.info(site.node.inputs[0]).constant != nullptr
                                            ? element_count(site.input_shape(0))
                                            : most_weights + 1);
  return terms > 0 && terms <= most_terms && weights <= most_weights;
}

Value matrix_product(const Site& site) {
  const Shape& left = site.input_shape(0);
  const Shape& right = site.input_shape(1);
  if (!is_small(site, left.back())) return site.block(too_large);
  Coordinates batch = site.coordinates();
  const auto take_last = [&](bool present) {
    const Index last = present ? batch.back() : Index{};
    if (present) batch.pop_back();
    return last;
  };
  const Index column = take_last(right.size() > 1);
  const Index row = take_last(left.size() > 1);
  const auto element = [&](std::size_t input, Index second_last, Index last) {
    Coordinates coordinates = batch;
    coordinates.insert(coordinates.end(), {second_last, last});
    return site.input_at(input, broadcast_from(coordinates, site.input_shape(input)));
  };
  Terms terms;
  for (Index k; k.offset < left.back(); ++k.offset) {
    terms.emplace_back(element(0, row, k),
                       right.size() > 1 ? element(1, k, column) : element(1, {}, k));
  }
  return dot(site, terms);
}

Value gemm(const Site& site) {
  const Coordinates own = site.coordinates();
  const bool left_turned = site.integer("transA", 0) != 0;
  const bool right_turned = site.integer("transB", 0) != 0;
  const std::int64_t length = site.input_shape(0).at(left_turned ? 0 : 1);
  if (!is_small(site, length)) return site.block(too_large);
  Terms terms;
  for (Index k; k.offset < length; ++k.offset) {
    const Value x = site.input_at(0, left_turned ? Coordinates{k, own[0]} : Coordinates{own[0], k});
    const Value y =
        site.input_at(1, right_turned ? Coordinates{own[1], k} : Coordinates{k, own[1]});
    terms.emplace_back(x, y);
  }
  const auto factor = [&](std::string_view name) {
    return site.constant(site.node.attribute(name, 1.0f));
  };
  const Value product = site.apply(Op::mul, dot(site, terms), factor("alpha"));
  if (!site.node.has_input(2)) return product;
  return site.apply(Op::mul_add, site.operand(2), factor("beta"), product);
}

// The window of a convolution or pool over the spatial axes.
class Window {
 public:
  Window(const Site& site, Shape kernel) : site_(site), kernel_(std::move(kernel)) {}

  std::int64_t size() const { return element_count(kernel_); }

  // Null if the window can be traced.
  const char* refusal() const {
    const Shape ones(kernel_.size(), 1);
    const bool pointwise = kernel_ == ones && site_.node.attribute("strides", ones) == ones;
    if (site_.node.attribute<std::string>("auto_pad", "").starts_with("SAME") && !pointwise) {
      return "it pads automatically";
    }
    if (size() > most_terms) return too_large;
    return size() > 1 && site_.tracer.is_repeated(site_.node, site_.element) ? repeated_work
                                                                             : nullptr;
  }

  // Element `tap` of the window in a channel, or `outside` where it hangs over the edge.
  Value at(Index channel, std::int64_t tap, float outside) {
    if (!places_.contains(tap)) places_[tap] = place_of(tap);
    auto [coordinates, inside] = places_[tap];
    coordinates.at(1) = channel;
    return site_.apply(Op::select, inside, site_.input_at(0, coordinates), site_.constant(outside));
  }

 private:
  struct Place {
    Coordinates nearest;  // In the input.
    Value inside = 0;
  };

  Place place_of(std::int64_t tap) const {
    const Shape ones(kernel_.size(), 1);
    const Shape strides = site_.node.attribute("strides", ones);
    const Shape dilations = site_.node.attribute("dilations", ones);
    const Shape pads = site_.node.attribute("pads", Shape(kernel_.size()));
    const Shape steps = unravel(tap, kernel_);
    host::IndexSpace& indices = site_.indices();
    Place place = {site_.coordinates(), site_.constant(1)};
    for (std::size_t i = 0; i < kernel_.size(); ++i) {
      const std::int64_t last = site_.input_shape(0).at(i + 2) - 1;
      Index& position = place.nearest.at(i + 2);
      position =
          indices.scaled(position, strides.at(i)) + (steps[i] * dilations.at(i) - pads.at(i));
      if (position.offset >= 0 && indices.highest(position) <= last) continue;
      const Index within =
          site_.tracer.mapped(position, [&](std::int64_t p) { return p >= 0 && p <= last; });
      place.inside = site_.apply(Op::min, place.inside, site_.tracer.builder().table(within));
      position = site_.tracer.mapped(
          position, [&](std::int64_t p) { return std::clamp<std::int64_t>(p, 0, last); });
    }
    return place;
  }

  const Site& site_;
  Shape kernel_;
  std::map<std::int64_t, Place> places_;  // By tap. Every channel has the same.
};

Value convolution(const Site& site) {
  const Shape& weights = site.input_shape(1);
  if (weights.size() < 3) return site.block("its shapes do not fit together");
  Window window(site, Shape(weights.begin() + 2, weights.end()));
  if (const char* reason = window.refusal()) return site.block(reason);
  const std::int64_t length = weights[1] * window.size();
  if (!is_small(site, length)) return site.block(too_large);
  host::IndexSpace& indices = site.indices();
  const Index filter = site.coordinates()[1];
  const std::int64_t groups = std::clamp<std::int64_t>(site.integer("group", 1), 1, weights[0]);
  const Index group = indices.divided(filter, weights[0] / groups).quotient;
  Terms terms;
  for (std::int64_t term = 0; term < length; ++term) {
    const Index channel = indices.scaled(group, weights[1]) + term / window.size();
    const Value x = window.at(channel, term % window.size(), 0);
    terms.emplace_back(x, site.input_at(1, indices.scaled(filter, length) + term));
  }
  const Value sum = dot(site, terms);
  return site.node.has_input(2) ? site.apply(Op::add, sum, site.input_at(2, filter)) : sum;
}

Value max_pool(const Site& site) {
  if (site.output != 0) return site.block("only its first output can be traced");
  Window window(site, site.node.attribute("kernel_shape", Shape{}));
  if (const char* reason = window.refusal()) return site.block(reason);

  const Index channel = site.coordinates().at(1);
  Value highest = window.at(channel, 0, -INFINITY);
  for (std::int64_t tap = 1; tap < window.size(); ++tap) {
    highest = site.apply(Op::max, highest, window.at(channel, tap, -INFINITY));
  }
  return highest;
}

}  // namespace

bool weighs_a_softmax(const Site& site, const Terms& terms) {
  const std::vector<host::Instruction>& code = site.tracer.builder().code();
  const Value divisor = code[terms[0].first].arguments[1];
  return terms.size() > 1 && std::ranges::all_of(terms, [&](const auto& term) {
           const auto [op, arguments] = code[term.first];
           return op == Op::div && arguments[1] == divisor && code[arguments[0]].op == Op::exp;
         });
}

Value dot(const Site& site, Terms terms) {
  const std::vector<host::Instruction>& code = site.tracer.builder().code();
  const Value divisor = code[terms[0].first].arguments[1];
  const bool shared = weighs_a_softmax(site, terms);
  if (shared) {
    for (auto& term : terms) term.first = code[term.first].arguments[0];
  }
  Value sum = site.apply(Op::mul, terms[0].first, terms[0].second);
  for (const auto& [x, weight] : std::span(terms).subspan(1)) {
    sum = site.apply(Op::mul_add, x, weight, sum);
  }
  return shared ? site.apply(Op::div, sum, divisor) : sum;
}

RuleTable linear_rules() {
  return {{"Conv", convolution}, {"Gemm", gemm}, {"MatMul", matrix_product}, {"MaxPool", max_pool}};
}

}  // namespace amble::fuse
