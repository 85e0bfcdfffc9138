#include "infer/head/find_grids.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/shape.h"

namespace amble::infer {
namespace {

constexpr int finest_stride = 2;
constexpr int coarsest_stride = 512;
constexpr std::size_t most_grids = 7;
constexpr int most_uneven_boxes = 6;
constexpr std::size_t most_outputs = 64;
constexpr std::size_t most_grid_sets = 2000;

using GridSets = std::vector<std::vector<Grid>>;

// Adds every choice of boxes for the grids from `next` on that gives just `rows` more rows.
void share_rows(std::vector<Grid>& grids, std::size_t next, std::int64_t rows, GridSets& sets) {
  std::int64_t cells = 0;
  for (std::size_t g = next; g < grids.size(); ++g) cells += grids[g].cells();
  if (rows < cells || rows > cells * most_uneven_boxes || sets.size() >= most_grid_sets) return;
  if (next == grids.size()) {
    const auto differs = [&](const Grid& grid) { return grid.boxes != grids[0].boxes; };
    if (std::ranges::any_of(grids, differs)) sets.push_back(grids);
    return;
  }
  for (int boxes = 1; boxes <= most_uneven_boxes; ++boxes) {
    grids[next].boxes = boxes;
    share_rows(grids, next + 1, rows - boxes * grids[next].cells(), sets);
  }
}

// Adds every choice of boxes for the grids from `next` on under which each grid's rows are an axis.
void match_rows(std::vector<Grid>& grids, std::size_t next, const std::set<std::int64_t>& extents,
                GridSets& sets) {
  if (next == grids.size()) return share_rows(grids, next, 0, sets);
  for (int boxes = 1; boxes <= most_boxes_per_cell && sets.size() < most_grid_sets; ++boxes) {
    grids[next].boxes = boxes;
    if (extents.contains(boxes * grids[next].cells())) match_rows(grids, next + 1, extents, sets);
  }
}

// Those with as many boxes on each grid come first, so that they win a tie.
GridSets possible_grids(const std::vector<TensorSpec>& outputs, Size input_size) {
  std::set<std::int64_t> extents;
  for (const TensorSpec& output : outputs) extents.insert(output.shape.begin(), output.shape.end());
  GridSets even;
  GridSets uneven;
  for (int finest = finest_stride; finest <= coarsest_stride; finest *= 2) {
    if (grid_at(finest, input_size).cells() < 9) break;
    std::vector<Grid> grids;
    for (int stride = finest; stride <= coarsest_stride && grids.size() < most_grids; stride *= 2) {
      if (!grids.empty() && grids.back().cells() == 1) break;
      grids.push_back(grid_at(stride, input_size));
      for (int boxes = 1; boxes <= most_boxes_per_cell; ++boxes) {
        for (Grid& grid : grids) grid.boxes = boxes;
        even.push_back(grids);
        if (grids.size() > 1) even.emplace_back(grids.rbegin(), grids.rend());
      }
      for (const std::int64_t rows : extents) share_rows(grids, 0, rows, uneven);
      match_rows(grids, 0, extents, uneven);
    }
  }
  even.insert(even.end(), uneven.begin(), uneven.end());
  return even;
}

// How much the values of neighbouring cells differ, as a logarithm. A convolution's output is
// smooth, so this is lowest when the cells are read from the right places.
double roughness(const PartsByGrid& parts, const std::vector<Grid>& grids,
                 const std::vector<View>& views) {
  constexpr std::int64_t sampled_rows = 1500;
  constexpr std::int64_t sampled_columns = 8;
  double total = 1e-9;
  int count = 1;
  for (const auto& [g, part] : parts) {
    const Grid& grid = grids[g];
    const std::int64_t length = part.axis.row_length();
    const std::int64_t step = (part.axis.rows / sampled_rows) | 1;
    for (std::int64_t row = 0; row < grid.cells() * part.rows_per_cell; row += step) {
      const std::int64_t cell = row / part.rows_per_cell;
      const std::int64_t beside = cell % grid.width + 1 < grid.width ? cell + 1 : cell - 1;
      const std::int64_t below = cell + (cell / grid.width + 1 < grid.height ? 1 : -1) * grid.width;
      if (beside < 0 || below < 0) continue;
      const std::vector<float>& values = views[row / step % views.size()].outputs[part.output];
      const std::int64_t skip = divide_up(length, sampled_columns);
      for (std::int64_t column = row / step % skip; column < length; column += skip) {
        const std::int64_t value = row % part.rows_per_cell * length + column;
        const double own = values[part.index(grid, cell, value)];
        total += std::sqrt(std::abs(values[part.index(grid, beside, value)] - own)) +
                 std::sqrt(std::abs(values[part.index(grid, below, value)] - own));
        ++count;
      }
    }
  }
  return std::log(total / count);
}

// The ways to read one output on these grids.
std::vector<PartsByGrid> readings(const GridPart& whole, const std::vector<RowAxis>& axes,
                                  const std::vector<Grid>& grids) {
  std::vector<PartsByGrid> found;
  for (const RowAxis& axis : axes) {
    GridPart part = whole;
    part.axis = axis;
    for (PartsByGrid& parts : cut_into_grids(part, grids)) found.push_back(std::move(parts));
  }
  const auto is_plane = [](const PartsByGrid& parts) {
    return parts.begin()->second.axis.is_plane();
  };
  if (std::ranges::any_of(found, is_plane)) std::erase_if(found, std::not_fn(is_plane));
  return found;
}

// Orders the parts of a grid alike on every grid: by width, and then by their typical value.
void sort_kinds(std::vector<GridPart>& parts, const std::vector<View>& views) {
  const auto key = [&](const GridPart& part) {
    double mean = 0;
    if (!views.empty()) {
      const std::vector<float>& values = views[0].outputs[part.output];
      const std::size_t count = std::min<std::size_t>(values.size(), 997);
      for (std::size_t i = 0; i < count; ++i) mean += values[i * values.size() / count];
      mean /= static_cast<double>(count);
    }
    return std::pair(part.values_per_cell(), mean);
  };
  std::ranges::stable_sort(parts, {}, key);
}

// Nothing unless every grid has the same kinds of output, in proportion to its boxes.
std::optional<Arrangement> by_kind(std::vector<Grid> grids,
                                   const std::vector<std::vector<GridPart>>& on_grid) {
  const bool boxes_known = anchor_count(grids) > std::ssize(grids);
  std::int64_t unit = 0;
  for (const std::vector<GridPart>& parts : on_grid) {
    if (parts.empty() || parts.size() != on_grid[0].size()) return std::nullopt;
    unit = std::gcd(unit, parts[0].values_per_cell());
  }
  Arrangement arrangement;
  arrangement.parts.resize(on_grid[0].size());
  for (std::size_t g = 0; g < grids.size(); ++g) {
    const std::int64_t boxes =
        boxes_known ? grids[g].boxes : on_grid[g][0].values_per_cell() / unit;
    if (boxes > most_boxes_per_cell) return std::nullopt;
    grids[g].boxes = static_cast<int>(boxes);
    for (std::size_t kind = 0; kind < on_grid[g].size(); ++kind) {
      const GridPart& part = on_grid[g][kind];
      if (boxes_known && part.rows_per_cell != boxes) return std::nullopt;
      if (part.values_per_cell() % boxes != 0 ||
          part.values_per_cell() / boxes != on_grid[0][kind].values_per_cell() / grids[0].boxes) {
        return std::nullopt;
      }
      arrangement.parts[kind].push_back(part);
    }
  }
  std::int64_t columns = 0;
  for (const GridPart& part : on_grid[0]) columns += part.values_per_cell() / grids[0].boxes;
  if (columns < 5) return std::nullopt;  // A box and a score.
  arrangement.grids = std::move(grids);
  return arrangement;
}

// Prototypes are an image that is at least as fine as the finest grid.
bool could_be_prototypes(const Shape& shape, const std::vector<Grid>& grids) {
  const Grid finest = std::ranges::min(grids, {}, &Grid::stride);
  const auto covers = [&](int axis) {
    return shape[axis] >= finest.height && shape[axis + 1] >= finest.width;
  };
  return shape.size() == 4 && (covers(1) || covers(2));
}

struct Candidate {
  Arrangement arrangement;
  bool all_planes = true;
  std::map<int, double> roughness;  // By output.
  double excess = 0;                // Over the lowest roughness that each output can have.
};

std::optional<Candidate> arranged(const std::vector<Grid>& grids, HeadRows order,
                                  const std::vector<TensorSpec>& outputs,
                                  const std::vector<std::vector<RowAxis>>& axes,
                                  const std::vector<View>& views) {
  std::map<int, std::vector<PartsByGrid>> options;
  std::optional<int> image;
  for (int output = 0; output < std::ssize(outputs); ++output) {
    std::vector<PartsByGrid> found =
        readings({.output = output, .order = order}, axes[output], grids);
    if (found.empty() && (image || !could_be_prototypes(outputs[output].shape, grids))) {
      return std::nullopt;
    }
    if (found.empty()) image = output;
    if (!found.empty()) options[output] = std::move(found);
  }
  Candidate candidate;
  std::vector<std::vector<GridPart>> on_grid(grids.size());
  bool grids_in_turn = false;
  for (const auto& [output, found] : options) {
    std::vector<double> costs(found.size());
    for (std::size_t i = 0; i < found.size() && !views.empty(); ++i) {
      costs[i] = roughness(found[i], grids, views);
    }
    const auto best = std::ranges::min_element(costs);
    candidate.roughness[output] = *best;
    const PartsByGrid& parts = found[best - costs.begin()];
    for (const auto& [g, part] : parts) on_grid[g].push_back(part);
    grids_in_turn = grids_in_turn || parts.size() > 1;
    candidate.all_planes = candidate.all_planes && parts.begin()->second.axis.is_plane();
  }
  // The order of the grids matters only inside an output.
  if (!grids_in_turn && grids.front().stride > grids.back().stride) return std::nullopt;
  for (std::vector<GridPart>& parts : on_grid) sort_kinds(parts, views);
  std::optional<Arrangement> arrangement = by_kind(grids, on_grid);
  if (!arrangement) return std::nullopt;
  candidate.arrangement = std::move(*arrangement);
  candidate.arrangement.image = image;
  return candidate;
}

void keep_smoothest(std::vector<Candidate>& candidates) {
  constexpr std::size_t most_kept = 4;
  constexpr double near_tie = 0.1;
  // Axes that have the extents of a grid are hardly there by chance.
  const auto all_planes = [](const Candidate& candidate) { return candidate.all_planes; };
  if (std::ranges::any_of(candidates, all_planes)) {
    std::erase_if(candidates, std::not_fn(all_planes));
  }
  std::map<int, double> lowest;
  for (const Candidate& candidate : candidates) {
    for (const auto& [output, value] : candidate.roughness) {
      lowest[output] = lowest.contains(output) ? std::min(lowest[output], value) : value;
    }
  }
  for (Candidate& candidate : candidates) {
    // There are so many uneven ways to share out rows that one may be a little smoother by chance.
    const auto [fewest, most] = std::ranges::minmax(candidate.arrangement.grids, {}, &Grid::boxes);
    const double handicap = candidate.arrangement.rows() && fewest.boxes != most.boxes ? 0.05 : 0;
    for (const auto& [output, value] : candidate.roughness) {
      candidate.excess += value - lowest[output] + handicap;
    }
  }
  std::ranges::stable_sort(candidates, {}, &Candidate::excess);
  while (candidates.size() > most_kept ||
         (!candidates.empty() && candidates.back().excess > candidates[0].excess + near_tie)) {
    candidates.pop_back();
  }
}

}  // namespace

std::optional<HeadRows> Arrangement::rows() const {
  for (const GridPart& part : parts[0]) {
    if (part.rows_per_cell > 1) return part.order;
  }
  return std::nullopt;
}

std::vector<Arrangement> find_arrangements(const std::vector<TensorSpec>& outputs, Size input_size,
                                           const std::vector<View>& views) {
  if (outputs.size() > most_outputs || input_size.width < 1 || input_size.height < 1) return {};
  std::vector<std::vector<RowAxis>> axes;
  axes.reserve(outputs.size());
  for (const TensorSpec& output : outputs) {
    axes.push_back(row_axes(output.shape));
    if (axes.back().empty()) return {};
  }
  std::vector<Candidate> candidates;
  for (const std::vector<Grid>& grids : possible_grids(outputs, input_size)) {
    for (const HeadRows order : {HeadRows::by_cell, HeadRows::by_anchor}) {
      std::optional<Candidate> candidate = arranged(grids, order, outputs, axes, views);
      if (!candidate) break;
      candidates.push_back(std::move(*candidate));
      if (!candidates.back().arrangement.rows()) break;
    }
  }
  if (!views.empty()) keep_smoothest(candidates);
  std::vector<Arrangement> arrangements;
  arrangements.reserve(candidates.size());
  for (Candidate& candidate : candidates) arrangements.push_back(std::move(candidate.arrangement));
  return arrangements;
}

}  // namespace amble::infer
