#include "graph/grid.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"

namespace amble {
namespace {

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

  constexpr std::int64_t most_rows = limits::folded_bytes / 64;
  std::vector<double> cells;
  std::vector<double> cell_strides;
  for (std::size_t level = 0; level < levels; ++level) {
    const std::int64_t columns = divide_up(size[1], strides[level]);
    const std::int64_t count = divide_up(size[0], strides[level]) * columns * repeats[level];
    if (std::ssize(cell_strides) + count > most_rows) {
      fail(ErrorCode::limit, "amble.Grid is past the limit of {} cells", most_rows);
    }
    for (std::int64_t row = 0; row < count; ++row) {
      const auto [y, x] = std::div(row / repeats[level], columns);
      cells.push_back(static_cast<double>(x) + offset);
      cells.push_back(static_cast<double>(y) + offset);
      cell_strides.push_back(static_cast<double>(strides[level]));
    }
  }
  const std::int64_t rows = std::ssize(cell_strides);
  return {make_tensor(ElementType::float32, {rows, 2}, cells),
          make_tensor(ElementType::float32, {rows, 1}, cell_strides)};
}

}  // namespace amble
