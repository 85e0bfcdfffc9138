#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "fuse/trace/rules.h"

// Operators that only say where an element comes from. They rewrite the index and vanish.
namespace amble::fuse {
namespace {

using host::Index;
using host::Tap;
using host::Value;
using kernels::Op;

Value same_element(const Site& site) {
  if (site.output != 0) return site.block("only its first output can be traced");
  return site.input_at(0, site.element);
}

Value dropout(const Site& site) {
  const Shape training = site.integers(2);
  if (!training.empty() && training[0] != 0) return site.block("it is in training mode");
  return same_element(site);
}

// The coordinates before a transposition, from those after it.
Coordinates unpermuted(const Coordinates& coordinates, const Shape& order) {
  Coordinates result(coordinates.size());
  for (std::size_t i = 0; i < order.size(); ++i) result.at(order[i]) = coordinates.at(i);
  return result;
}

Value transpose(const Site& site) {
  Shape reversed(site.input_shape(0).size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return site.input_at(0, unpermuted(site.coordinates(), site.node.attribute("perm", reversed)));
}

Value slice(const Site& site) {
  const Shape starts = site.integers(1);
  const Shape axes = site.integers(3);
  const Shape steps = site.integers(4);
  Coordinates coordinates = site.coordinates();
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::size_t axis = site.axis(axes.empty() ? static_cast<std::int64_t>(i) : axes.at(i));
    const std::int64_t extent = site.input_shape(0)[axis];
    const std::int64_t step =
        std::clamp<std::int64_t>(steps.empty() ? 1 : steps.at(i), -extent, extent);
    const std::int64_t start = starts[i] < 0 ? starts[i] + extent : starts[i];
    coordinates[axis] = site.indices().scaled(coordinates[axis], step) +
                        std::clamp<std::int64_t>(start, 0, extent - 1);
  }
  return site.input_at(0, coordinates);
}

Value split(const Site& site) {
  const std::size_t axis = site.axis(site.integer("axis", 0));
  Coordinates coordinates = site.coordinates();
  for (int before = 0; before < site.output; ++before) {
    const Site sibling(site.tracer, site.node, before, {});
    coordinates[axis].offset += sibling.output_type().shape[axis];
  }
  return site.input_at(0, coordinates);
}

Value concat(const Site& site) {
  const std::size_t axis = site.axis(site.integer("axis", 0));
  Shape starts = {0};
  for (std::size_t i = 0; i < site.node.inputs.size(); ++i) {
    starts.push_back(starts.back() + site.input_shape(i).at(axis));
  }
  const auto input_of = [&](std::int64_t position) {
    return std::ranges::upper_bound(starts, position) - starts.begin() - 1;
  };
  Coordinates coordinates = site.coordinates();
  Index& position = coordinates[axis];
  std::int64_t input = input_of(position.offset);
  if (input != input_of(site.indices().highest(position))) {
    input = site.tracer.common(site.node, site.tracer.mapped(position, input_of));
  }
  position.offset -= starts[input];
  return site.input_at(input, coordinates);
}

Value tile(const Site& site) {
  Coordinates coordinates = site.coordinates();
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    coordinates[axis] =
        site.indices().divided(coordinates[axis], site.input_shape(0)[axis]).remainder;
  }
  return site.input_at(0, coordinates);
}

std::int64_t padded_origin(std::int64_t position, std::int64_t extent, const std::string& mode) {
  const auto wrapped = [&](std::int64_t period) { return (position % period + period) % period; };
  if (mode == "wrap") return wrapped(extent);
  if (mode != "reflect" || extent == 1) return std::clamp<std::int64_t>(position, 0, extent - 1);
  const std::int64_t phase = wrapped(2 * extent - 2);
  return std::min(phase, 2 * extent - 2 - phase);
}

Value pad(const Site& site) {
  const auto mode = site.node.attribute<std::string>("mode", "constant");
  const Shape pads = site.integers(1);
  const Shape axes = site.integers(3);
  Coordinates coordinates = site.coordinates();
  Value inside = site.constant(1);
  for (std::size_t i = 0; i < pads.size() / 2; ++i) {
    const std::size_t axis = site.axis(axes.empty() ? static_cast<std::int64_t>(i) : axes.at(i));
    const std::int64_t extent = site.input_shape(0)[axis];
    const Index position = coordinates[axis] + -pads[i];
    const auto origin = [&](std::int64_t p) { return padded_origin(p, extent, mode); };
    coordinates[axis] = site.tracer.mapped(position, origin);
    const Index within =
        site.tracer.mapped(position, [&](std::int64_t p) { return origin(p) == p; });
    inside = site.apply(Op::min, inside, site.tracer.builder().table(within));
  }
  const Value element = site.input_at(0, coordinates);
  if (mode != "constant") return element;
  const Value fill = site.node.has_input(2) ? site.input_at(2, Index{}) : site.constant(0);
  return site.apply(Op::select, inside, element, fill);
}

// The input is reshaped to `view`, transposed by `order`, and reshaped again.
Value rearranged(const Site& site, const Shape& view, const Shape& order) {
  Shape turned;
  for (const std::int64_t axis : order) turned.push_back(view[axis]);
  const Coordinates coordinates = site.indices().coordinates(site.element, turned);
  return site.input_at(0, site.indices().flat(unpermuted(coordinates, order), view));
}

Value depth_to_space(const Site& site) {
  const std::int64_t block = site.integer("blocksize", 1);
  const Shape& in = site.input_shape(0);
  const std::int64_t depth = site.output_type().shape.at(1);
  if (site.node.attribute<std::string>("mode", "DCR") == "DCR") {
    return rearranged(site, {in[0], block, block, depth, in.at(2), in.at(3)}, {0, 3, 4, 1, 5, 2});
  }
  return rearranged(site, {in[0], depth, block, block, in.at(2), in.at(3)}, {0, 1, 4, 2, 5, 3});
}

Value space_to_depth(const Site& site) {
  const std::int64_t block = site.integer("blocksize", 1);
  const Shape& out = site.output_type().shape;
  const Shape view = {out[0], site.input_shape(0).at(1), out.at(2), block, out.at(3), block};
  return rearranged(site, view, {0, 3, 5, 1, 2, 4});
}

// Interpolates along `axis` and those after it. `coordinates` are the input's before `axis`.
Value resized_from(const Site& site, std::size_t axis, Coordinates coordinates) {
  if (axis == coordinates.size()) return site.input_at(0, coordinates);
  const std::vector<Tap> taps = resize_taps(site, axis);
  if (site.tracer.stopped()) return site.tracer.placeholder();
  const Index position = coordinates[axis];
  const auto from = [&](std::int32_t Tap::* side) {
    coordinates[axis] = site.tracer.mapped(position, [&](std::int64_t p) { return taps[p].*side; });
    return resized_from(site, axis + 1, coordinates);
  };
  const Value first = from(&Tap::first);
  if (std::ranges::all_of(taps, [](const Tap& tap) { return tap.weight == 0; })) return first;
  std::vector<float> weights;
  for (const std::int32_t p :
       position.uniform() ? host::Pattern{0} : site.indices().pattern(position.pattern)) {
    weights.push_back(taps[p + position.offset].weight);
  }
  const Value weight =
      site.tracer.builder().table(std::move(weights), site.indices().domain(position));
  return site.apply(Op::mul_add, site.apply(Op::sub, from(&Tap::second), first), weight, first);
}

Value resize(const Site& site) {
  const bool blends = site.node.attribute<std::string>("mode", "nearest") != "nearest";
  if (blends && site.tracer.is_repeated(site.node, site.element)) return site.block(repeated_work);
  return resized_from(site, 0, site.coordinates());
}

float resize_factor(const Site& site, std::size_t axis) {
  const std::vector<double> scales = site.numbers(2);
  const Shape axes = site.node.attribute("axes", Shape{});
  for (std::size_t i = 0; i < scales.size(); ++i) {
    if ((axes.empty() ? i : site.axis(axes.at(i))) == axis) return static_cast<float>(scales[i]);
  }
  return static_cast<float>(site.output_type().shape[axis]) / site.input_shape(0)[axis];
}

// Where index `i` of the result lies in the input.
float resize_position(const Site& site, const std::string& mode, float i, float factor, float from,
                      float to) {
  if (mode == "asymmetric") return i / factor;
  if (mode == "align_corners") return to > 1 ? i * (from - 1) / (to - 1) : 0;
  const float centred = (i + 0.5f) / factor - 0.5f;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return to > 1 ? centred : 0;
  if (mode == "half_pixel_symmetric") return centred + from / 2 * (1 - to / (factor * from));
  site.block(text("it places pixels by '{}'", mode));
  return 0;
}

float nearest(const std::string& mode, float position) {
  if (mode == "floor") return std::floor(position);
  if (mode == "ceil") return std::ceil(position);
  return mode == "round_prefer_ceil" ? std::floor(position + 0.5f) : std::ceil(position - 0.5f);
}

}  // namespace

std::vector<Tap> resize_taps(const Site& site, std::size_t axis) {
  const auto attribute = [&](std::string_view name, const char* fallback) {
    return site.node.attribute<std::string>(name, fallback);
  };
  const std::string mode = attribute("mode", "nearest");
  if (mode == "cubic" || site.integer("antialias", 0) != 0 ||
      attribute("keep_aspect_ratio_policy", "stretch") != "stretch") {
    site.block("only plain nearest and linear resizing can be traced");
  }
  const std::string placing = attribute("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = attribute("nearest_mode", "round_prefer_floor");
  const auto from = static_cast<float>(site.input_shape(0)[axis]);
  const std::int64_t to = site.output_type().shape[axis];
  const float factor = resize_factor(site, axis);
  std::vector<Tap> taps;
  for (std::int64_t i = 0; i < to; ++i) {
    float position = resize_position(site, placing, i, factor, from, to);
    if (mode == "nearest") position = nearest(rounding, position);
    position = position > 0 ? std::min(position, from - 1) : 0;
    const auto first = static_cast<std::int32_t>(position);
    const float weight = position - static_cast<float>(first);
    taps.push_back({first, weight > 0 ? first + 1 : first, weight});
  }
  return taps;
}

RuleTable movement_rules() {
  return {
      {"Concat", concat},
      {"DepthToSpace", depth_to_space},
      {"Dropout", dropout},
      {"Expand", [](const Site& site) { return site.operand(0); }},
      {"Flatten", same_element},
      {"Identity", same_element},
      {"Pad", pad},
      {"Reshape", same_element},
      {"Resize", resize},
      {"Slice", slice},
      {"SpaceToDepth", space_to_depth},
      {"Split", split},
      {"Squeeze", same_element},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", same_element},
  };
}

}  // namespace amble::fuse
