#include "base/layout.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/shape.h"
#include "base/strings.h"

namespace amble {
namespace {

void check_order(const Shape& shape, std::string_view order, const LayoutOptions& options) {
  const std::string_view letters = axis_letters(shape);
  const auto in_order = [&](char letter) { return order.find(letter) != std::string_view::npos; };
  const std::size_t repeats = options.block > 0 ? 1 : 0;
  if (!std::ranges::all_of(letters, in_order) || order.size() != letters.size() + repeats ||
      order.find_first_not_of(letters) != std::string_view::npos) {
    fail(ErrorCode::invalid_argument,
         "the order '{}' does not fit the shape {} and block {}; use each letter of '{}' once, "
         "and repeat one if there is a block",
         order, shape_text(shape), options.block, letters);
  }
}

void check_options(const Shape& shape, const LayoutOptions& options) {
  const auto sane = [](std::int64_t n) { return n >= 0 && n <= limits::tensor_elements; };
  const auto sane_padding = [&](Padding p) { return sane(p.before) && sane(p.after); };
  const bool padding_fits = options.padding.empty() || options.padding.size() == shape.size();
  if (!padding_fits || !std::ranges::all_of(options.padding, sane_padding) ||
      !sane(options.block) || options.plane_alignment < 1 || !sane(options.plane_alignment)) {
    fail(ErrorCode::invalid_argument,
         "the layout of the shape {} has a padding, block or alignment out of range; give one "
         "padding for each axis, and no negative amount",
         shape_text(shape));
  }
}

}  // namespace

std::string_view axis_letters(const Shape& shape) {
  constexpr std::array<std::string_view, 6> letters = {"", "n", "nc", "ncw", "nchw", "ncdhw"};
  if (shape.size() >= letters.size()) {
    fail(ErrorCode::invalid_argument,
         "the shape {} has too many axes for an order in letters; describe it by regions",
         shape_text(shape));
  }
  return letters[shape.size()];
}

Layout dense_layout(ElementType type, const Shape& shape) {
  const std::int64_t bytes = element_count(shape) * element_size(type);
  const Shape strides = dense_strides(shape);
  Region region;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    region.axes.push_back({.extent = shape[axis], .stride = strides[axis] * element_size(type)});
  }
  return {.regions = {std::move(region)}, .bytes = bytes};
}

Layout make_layout(ElementType type, const Shape& shape, std::string_view spelled_order,
                   const LayoutOptions& options) {
  const std::string order = lower_case(std::string(spelled_order));
  element_count(shape);
  check_order(shape, order, options);
  check_options(shape, options);
  Region region{.axes = std::vector<RegionAxis>(shape.size())};
  std::int64_t step = element_size(type);
  std::int64_t pixel_step = step;
  for (std::size_t place = order.size(); place-- > 0;) {
    const char letter = order[place];
    const std::size_t index = axis_letters(shape).find(letter);
    const Padding padding = options.padding.empty() ? Padding{} : options.padding[index];
    const std::int64_t padded = padding.before + shape[index] + padding.after;
    RegionAxis& axis = region.axes[index];
    axis.extent = shape[index];
    if (letter == 'w') pixel_step = step;
    if (order.find(letter) < place) {
      axis.stride = step;
      axis.block = options.block;
      axis.phase = padding.before;
      step *= options.block;
    } else if (axis.block > 0) {
      axis.block_stride = step;
      step *= divide_up(padded, axis.block);
    } else {
      axis.stride = step;
      region.offset += padding.before * step;
      step *= padded;
    }
    if (letter == 'h' && step > 0 && options.plane_alignment > 1) {
      step = round_up(step, pixel_step * options.plane_alignment);
    }
    if (step > limits::bytes) {
      fail(ErrorCode::limit, "the shape {} with its padding is past the limit of {} bytes",
           shape_text(shape), limits::bytes);
    }
  }
  return {.regions = {std::move(region)}, .bytes = step};
}

const Region& region_of(const Layout& layout, const Shape& coordinates) {
  const auto within = [](const RegionAxis& axis, std::int64_t index) {
    return index >= axis.begin && index < axis.begin + axis.extent;
  };
  const auto found = std::ranges::find_if(layout.regions, [&](const Region& region) {
    return std::ranges::equal(region.axes, coordinates, within);
  });
  ensure(found != layout.regions.end());
  return *found;
}

std::int64_t address_of(const Layout& layout, const Shape& coordinates, int byte) {
  const Region& region = region_of(layout, coordinates);
  std::int64_t address = region.offset + byte * region.plane_stride;
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    address += axis_offset(region.axes[axis], coordinates[axis]);
  }
  return address;
}

}  // namespace amble
