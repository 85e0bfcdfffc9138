#include "infer/head/choose_formulas.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "infer/head/encodings.h"
#include "infer/head/formula.h"

namespace amble::infer {
namespace {

using Point = std::array<double, 2>;

// A rival is ruled out if one of its errors passes the best one's by this factor and this margin.
constexpr double clear_factor = 1.25;
constexpr Errors clear_margins = {0.02, 0.25, 0.01, 0.01};

// What a formula's names stand for in each firing row, along x and y.
using Places = std::vector<std::array<FormulaValues, 2>>;

Places places_of(const RawTable& table, const std::vector<Firing>& firing, Size input,
                 const std::vector<float>& anchors) {
  Places places(firing.size());
  for (std::size_t i = 0; i < firing.size(); ++i) {
    const RawRow& row = firing[i].row;
    const Grid& grid = table.grids()[row.grid];
    const int line = row.cell / grid.width;
    auto& [x, y] = places[i];
    x.cell = row.cell % grid.width;
    y.cell = line;
    x.stride = y.stride = grid.stride;
    x.grid = grid.width;
    y.grid = grid.height;
    x.input = input.width;
    y.input = input.height;
    if (anchors.empty()) continue;
    const int anchor = 2 * (first_anchor(table.grids(), grid) + row.box);
    x.anchor = anchors[anchor];
    y.anchor = anchors[anchor + 1];
  }
  return places;
}

// One formula with its results for each firing row.
struct Applied {
  std::string spelling;
  bool uses_anchors = false;
  std::vector<Point> points;
  bool is_squashed = false;
  bool is_linear = false;
};

std::vector<Applied> apply_each(std::span<const std::string_view> spellings, const Places& places,
                                const std::vector<Point>& raw, bool have_anchors) {
  std::vector<Applied> results;
  for (const std::string_view spelling : spellings) {
    const Formula formula = parse_formula(spelling, "formula");
    Applied applied{std::string(spelling), formula.uses(Formula::Kind::anchor), raw};
    if (applied.uses_anchors && !have_anchors) continue;
    using enum Formula::Kind;
    applied.is_squashed = formula.uses(sigmoid) || formula.uses(tanh);
    applied.is_linear = !applied.is_squashed && !formula.uses(exp) && !formula.uses(square);
    for (std::size_t i = 0; i < raw.size(); ++i) {
      for (const int axis : {0, 1}) {
        FormulaValues values = places[i][axis];
        values.p = raw[i][axis];
        applied.points[i][axis] = formula.evaluate(values);
      }
    }
    results.push_back(std::move(applied));
  }
  return results;
}

TriedFormulas from_centre_and_size(const Applied& centre, const Applied& size) {
  TriedFormulas tried{{{"centre", centre.spelling}, {"size", size.spelling}},
                      centre.uses_anchors || size.uses_anchors};
  tried.boxes.reserve(centre.points.size());
  for (std::size_t i = 0; i < centre.points.size(); ++i) {
    tried.boxes.push_back(
        {centre.points[i][0], centre.points[i][1], size.points[i][0], size.points[i][1]});
  }
  return tried;
}

TriedFormulas from_sides(const Applied& origin, const Applied& before, const Applied& after) {
  TriedFormulas tried{{{"centre", origin.spelling}, {"sides", before.spelling}},
                      before.uses_anchors};
  tried.boxes.reserve(origin.points.size());
  for (std::size_t i = 0; i < origin.points.size(); ++i) {
    const auto [left, top] = before.points[i];
    const auto [right, bottom] = after.points[i];
    tried.boxes.push_back({origin.points[i][0] + (right - left) / 2,
                           origin.points[i][1] + (bottom - top) / 2, left + right, top + bottom});
  }
  return tried;
}

bool within(const Errors& errors, double slack) {
  for (std::size_t test = 0; test < test_count; ++test) {
    if (errors[test] > slack * credible_errors[test]) return false;
  }
  return true;
}

bool is_clearly_worse(const Errors& rival, const Errors& best) {
  for (std::size_t test = 0; test < test_count; ++test) {
    if (rival[test] > clear_factor * best[test] + clear_margins[test]) return true;
  }
  return false;
}

void rank(std::vector<TriedFormulas>& tried) {
  std::ranges::stable_sort(
      tried, {}, [](const TriedFormulas& one) { return std::pair(!one.credible, one.cost()); });
}

}  // namespace

double TriedFormulas::cost() const {
  double total = 0;
  for (std::size_t test = 0; test < test_count; ++test) {
    // A wrong origin costs a whole cell in the mirror, so a small bias there is only noise.
    const double noise = test == mirror_test ? clear_margins[test] : 0;
    total += std::max(errors[test] - noise, 0.0) / credible_errors[test];
  }
  return total;
}

std::vector<TriedFormulas> FormulaTrial::boxes(const std::vector<float>& anchors) const {
  const Places places = places_of(table_, agreement_.firing(), input_size_, anchors);
  std::vector<Point> first(places.size());
  std::vector<Point> second(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::array<double, 4> raw = raw_box(table_, roles_.box, agreement_.firing()[i].row);
    first[i] = {raw[0], raw[1]};
    second[i] = {raw[2], raw[3]};
  }
  const auto apply = [&](std::span<const std::string_view> spellings,
                         const std::vector<Point>& raw) {
    return apply_each(spellings, places, raw, !anchors.empty());
  };
  std::vector<TriedFormulas> tried;
  if (roles_.box.sides) {
    const std::vector<Applied> before = apply(encodings::sides, first);
    const std::vector<Applied> after = apply(encodings::sides, second);
    for (const Applied& origin : apply(encodings::origins, first)) {
      for (std::size_t i = 0; i < before.size(); ++i) {
        tried.push_back(from_sides(origin, before[i], after[i]));
      }
    }
  } else {
    const std::vector<Applied> sizes = apply(encodings::sizes, second);
    for (const Applied& centre : apply(encodings::positions, first)) {
      for (const Applied& size : sizes) {
        // Offsets in pixels saturate a sigmoid, which then passes for the side of the cell that
        // the object is on. A head that squashes its centres has a curve for its sizes too.
        if (!centre.is_squashed || !size.is_linear) {
          tried.push_back(from_centre_and_size(centre, size));
        }
      }
    }
  }
  for (TriedFormulas& one : tried) {
    one.errors = agreement_.errors(one.boxes);
    one.credible = within(one.errors, 1) && agreement_.is_sensible(one.boxes);
  }
  rank(tried);
  return tried;
}

std::vector<TriedFormulas> FormulaTrial::keypoints(const std::vector<float>& anchors) const {
  // Keypoints are less sharply defined than a box's centre, and some are hidden.
  constexpr double slack = 1.5;
  const std::vector<Firing>& firing = agreement_.firing();
  const Places places = places_of(table_, firing, input_size_, anchors);
  const std::vector<int> columns = roles_.columns_with(Role::keypoints);
  const std::size_t count = columns.size() / roles_.keypoint_size;
  const int x = roles_.box.y_first ? 1 : 0;
  std::vector<TriedFormulas> tried;
  for (std::size_t point = 0; point < count; ++point) {
    const int column = columns[point * roles_.keypoint_size];
    std::vector<Point> raw(firing.size());
    for (std::size_t i = 0; i < raw.size(); ++i) {
      raw[i] = {table_.at(firing[i].row, column + x), table_.at(firing[i].row, column + 1 - x)};
    }
    const std::vector<Applied> all =
        apply_each(encodings::positions, places, raw, !anchors.empty());
    tried.resize(all.size());
    for (std::size_t f = 0; f < all.size(); ++f) {
      tried[f].formulas["keypoints"] = all[f].spelling;
      tried[f].uses_anchors = all[f].uses_anchors;
      tried[f].boxes.resize(raw.size(), {.width = 1, .height = 1});
      for (std::size_t i = 0; i < raw.size(); ++i) {
        tried[f].boxes[i].x += all[f].points[i][0] / static_cast<double>(count);
        tried[f].boxes[i].y += all[f].points[i][1] / static_cast<double>(count);
      }
    }
  }
  for (TriedFormulas& one : tried) {
    one.errors = agreement_.errors(one.boxes);
    one.errors[zoom_test] = one.errors[unit_test] = 0;
    one.credible = within(one.errors, slack);
  }
  rank(tried);
  return tried;
}

std::vector<TriedFormulas> FormulaTrial::contenders(const std::vector<TriedFormulas>& tried) const {
  std::vector<TriedFormulas> kept;
  for (const TriedFormulas& one : tried) {
    if (!one.credible) break;
    if (kept.empty() || (!is_clearly_worse(one.errors, kept[0].errors) &&
                         !agreement_.are_alike(one.boxes, kept[0].boxes))) {
      kept.push_back(one);
    }
  }
  return kept;
}

}  // namespace amble::infer
