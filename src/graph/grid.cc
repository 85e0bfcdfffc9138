#include "graph/grid.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"

namespace amble::graph {
namespace {

constexpr std::int64_t most_cells = limits::folded_bytes / 64;

[[noreturn]] void fail_grid(std::string_view cause) {
  fail(ErrorCode::bad_model,
       "amble.Grid {}; write it as cell, stride = amble.Grid<strides=[8,16,32], size=[384,640], "
       "repeats=1, offset=0.5>()",
       cause);
}

// `count` positive integers, from as many or from one for all.
Shape integers(const Node& node, const char* key, std::size_t count, Shape fallback) {
  if (node.attributes.contains(key)) {
    fallback = node.attribute(key, Shape{node.attribute<std::int64_t>(key, 0)});
  }
  if (fallback.size() == 1) fallback.resize(count, fallback[0]);
  const auto usable = [](std::int64_t value) { return value > 0 && value <= limits::image_side; };
  if (count == 0 || fallback.size() != count || !std::ranges::all_of(fallback, usable)) {
    fail_grid(text("needs '{}' as whole numbers from 1 to {}", key, limits::image_side));
  }
  return fallback;
}

float offset_of(const Node& node) {
  if (!node.attributes.contains("offset")) return 0;
  const Attribute& value = node.attributes.at("offset");
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<float>(*whole);
  const float offset = node.attribute("offset", NAN);
  if (!std::isfinite(offset)) fail_grid("needs 'offset' as one number");
  return offset;
}

}  // namespace

std::vector<Tensor> evaluate_grid(const Node& node, Size input_size) {
  if (!node.inputs.empty() || node.outputs.size() != 2) fail_grid("has no inputs and two outputs");
  for (const auto& [key, value] : node.attributes) {
    if (key != "strides" && key != "size" && key != "repeats" && key != "offset") {
      fail_grid(text("has no attribute '{}'", key));
    }
  }
  const std::size_t levels = node.attribute("strides", Shape{1}).size();
  const Shape strides = integers(node, "strides", levels, {});
  const Shape repeats = integers(node, "repeats", levels, {1});
  const Shape size = integers(node, "size", 2, {input_size.height, input_size.width});
  const float offset = offset_of(node);

  const auto cells_across = [&](std::size_t axis, std::size_t level) {
    return divide_up(size[axis], strides[level]);
  };
  const auto rows_of = [&](std::size_t level) {
    return cells_across(0, level) * cells_across(1, level) * repeats[level];
  };
  std::int64_t rows = 0;
  for (std::size_t level = 0; level < levels; ++level) {
    rows += rows_of(level);
    if (rows <= most_cells) continue;
    fail(ErrorCode::limit, "amble.Grid is past the limit of {} cells; check its size and strides",
         most_cells);
  }
  std::vector<Tensor> grid;
  for (const std::int64_t width : {2, 1}) {
    const std::size_t bytes = rows * width * sizeof(float);
    grid.push_back({"", ElementType::float32, {rows, width}, std::vector<std::byte>(bytes)});
  }
  auto cell = elements<float>(grid[0]).begin();
  auto stride = elements<float>(grid[1]).begin();
  for (std::size_t level = 0; level < levels; ++level) {
    const std::int64_t columns = cells_across(1, level);
    const std::int64_t count = rows_of(level);
    for (std::int64_t row = 0; row < count; ++row) {
      const auto [y, x] = std::div(row / repeats[level], columns);
      *cell++ = static_cast<float>(x) + offset;
      *cell++ = static_cast<float>(y) + offset;
    }
    stride = std::fill_n(stride, count, static_cast<float>(strides[level]));
  }
  return grid;
}

}  // namespace amble::graph
