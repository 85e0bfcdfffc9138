#include <algorithm>

#include "base/shape.h"
#include "fuse/trace/rules.h"

// Operators that take indices from a tensor. Constant indices, and those that follow from a TopK,
// are known for every row when tracing, so these too only rewrite the index.
namespace amble::fuse {
namespace {

using host::Index;
using host::Pattern;
using host::Value;
using kernels::Op;

// A computed index over an axis of at most this length becomes a chain of selects.
constexpr std::int64_t longest_computed_axis = 256;

std::optional<Index> known_position(const Site& site, Value chosen, std::int64_t extent) {
  std::optional<Index> position = site.tracer.builder().as_index(chosen);
  if (!position) return std::nullopt;
  if (position->offset < -extent || site.indices().highest(*position) >= extent) {
    site.block("an index lies outside its input");
    return Index{};
  }
  if (position->offset >= 0) return position;
  return site.tracer.mapped(*position, [&](std::int64_t p) { return p < 0 ? p + extent : p; });
}

// The element of the first input at `coordinates`, with `chosen` as the one along `axis`.
Value pick(const Site& site, Coordinates coordinates, std::size_t axis, Value chosen) {
  if (coordinates.size() != site.input_shape(0).size()) {
    return site.block("its shapes do not fit together");
  }
  const std::int64_t extent = site.input_shape(0)[axis];
  if (const std::optional<Index> position = known_position(site, chosen, extent)) {
    coordinates[axis] = *position;
    return site.input_at(0, coordinates);
  }
  if (extent > longest_computed_axis) return site.block("its indices are computed from the data");
  const Value from_end = site.apply(Op::add, chosen, site.constant(static_cast<float>(extent)));
  chosen = site.apply(Op::select, site.apply(Op::less, chosen, site.constant(0)), from_end, chosen);
  Value result = 0;
  for (std::int64_t i = 0; i < extent; ++i) {
    coordinates[axis] = {0, i};
    const Value element = site.input_at(0, coordinates);
    const Value is_it = site.apply(Op::equal, chosen, site.constant(static_cast<float>(i)));
    result = i == 0 ? element : site.apply(Op::select, is_it, element, result);
  }
  return result;
}

Value gather(const Site& site) {
  const std::size_t axis = site.axis(site.integer("axis", 0));
  Coordinates coordinates = site.coordinates();
  const auto first = coordinates.begin() + static_cast<std::ptrdiff_t>(axis);
  const auto end = first + std::ssize(site.input_shape(1));
  const Value chosen = site.input_at(1, Coordinates(first, end));
  coordinates.insert(coordinates.erase(first, end), Index{});
  return pick(site, coordinates, axis, chosen);
}

Value gather_elements(const Site& site) {
  const Value chosen = site.input_at(1, site.element);
  return pick(site, site.coordinates(), site.axis(site.integer("axis", 0)), chosen);
}

Value gather_nd(const Site& site) {
  const Shape& index_shape = site.input_shape(1);
  const Coordinates own = site.coordinates();
  const auto lookup_end = own.begin() + std::ssize(index_shape) - 1;
  Coordinates coordinates(own.begin(), own.begin() + site.integer("batch_dims", 0));
  for (std::int64_t part = 0; part < index_shape.back(); ++part) {
    Coordinates lookup(own.begin(), lookup_end);
    lookup.push_back({0, part});
    const std::int64_t extent = site.input_shape(0).at(coordinates.size());
    const std::optional<Index> position = known_position(site, site.input_at(1, lookup), extent);
    if (!position) return site.block("its indices are computed from the data");
    coordinates.push_back(*position);
  }
  coordinates.insert(coordinates.end(), lookup_end, own.end());
  return site.input_at(0, coordinates);
}

// For each slice of the data, the number of the update that replaces it, or -1.
Pattern scattered_slices(const Site& site, const Shape& slices) {
  const Shape targets = site.integers(1);
  const Shape strides = dense_strides(slices);
  Pattern updates(element_count(slices), -1);
  for (std::size_t update = 0; update * slices.size() < targets.size(); ++update) {
    std::int64_t slice = 0;
    for (std::size_t axis = 0; axis < slices.size(); ++axis) {
      const std::int64_t target = targets[update * slices.size() + axis];
      if (target < -slices[axis] || target >= slices[axis]) {
        site.block("an index lies outside its input");
        return updates;
      }
      slice += (target < 0 ? target + slices[axis] : target) * strides[axis];
    }
    updates[slice] = static_cast<std::int32_t>(update);
  }
  return updates;
}

// PyTorch writes an assignment to a slice this way.
Value scatter_nd(const Site& site) {
  if (site.node.attribute<std::string>("reduction", "none") != "none") {
    return site.block("it accumulates");
  }
  const Shape& shape = site.input_shape(0);
  const std::int64_t depth = site.input_shape(1).back();
  if (depth < 1 || depth > std::ssize(shape)) return site.block("its shapes do not fit together");
  const std::int64_t slice_size = element_count(Shape(shape.begin() + depth, shape.end()));
  Pattern& updates = site.tracer.context().scattered[&site.node];
  if (updates.empty()) {
    updates = scattered_slices(site, Shape(shape.begin(), shape.begin() + depth));
  }

  host::IndexSpace& indices = site.indices();
  const auto [slice, within] = indices.divided(site.element, slice_size);
  const Index update = site.tracer.mapped(slice, [&](std::int64_t s) { return updates[s]; });
  const Index is_updated = site.tracer.mapped(update, [](std::int64_t u) { return u >= 0; });
  if (site.tracer.common(site.node, is_updated) == 0) return site.input_at(0, site.element);
  return site.input_at(2, indices.sum(indices.scaled(update, slice_size), within));
}

Value top_k(const Site& site) {
  const std::size_t axis = site.axis(site.integer("axis", -1));
  const Coordinates coordinates = site.coordinates();
  if (site.integer("largest", 1) == 0) return site.block("it keeps the smallest values");
  // Indices are computed as floats, which count exactly up to 2^24.
  if (site.input_shape(0)[axis] > 1 << 24) return site.block("its input is too long");
  if (site.element != coordinates[axis] || dense_strides(site.input_shape(0))[axis] != 1) {
    return site.block("it makes several choices, not one for the frame");
  }
  const Index element = site.tracer.chosen_element(site.node, coordinates[axis]);
  return site.output == 0 ? site.input_at(0, element) : site.tracer.builder().table(element);
}

}  // namespace

RuleTable indexing_rules() {
  return {
      {"Gather", gather},      {"GatherElements", gather_elements},
      {"GatherND", gather_nd}, {"ScatterND", scatter_nd},
      {"TopK", top_k},
  };
}

}  // namespace amble::fuse
