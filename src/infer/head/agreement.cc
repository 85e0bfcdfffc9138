#include "infer/head/agreement.h"

#include <algorithm>
#include <cmath>

namespace amble::infer {
namespace {

// Stands for the error of a box that is not finite or has no area.
constexpr double hopeless = 1e6;

// Logarithms of the ratio of two zooms: the least that says anything, and the one that errors are
// scaled to.
constexpr double least_zoom = 0.22;
constexpr double usual_zoom = 0.36;

double finite(double error) {
  return std::isfinite(error) ? error : hopeless;
}

double size_error(const TrialBox& a, const TrialBox& b) {
  return finite((std::abs(std::log(a.width / b.width)) + std::abs(std::log(a.height / b.height))) /
                2);
}

double share_inside(double centre, double extent, int limit) {
  return (std::min<double>(centre + extent / 2, limit) - std::max(centre - extent / 2, 0.0)) /
         extent;
}

}  // namespace

Agreement::Agreement(const RawTable& table, std::vector<Firing> firing, Size input_size)
    : table_(table), firing_(std::move(firing)), input_size_(input_size) {
  cells_.reserve(firing_.size());
  for (std::size_t i = 0; i < firing_.size(); ++i) cells_.push_back(cell_in_photo(i));
  for (std::size_t a = 0; a < firing_.size(); ++a) {
    for (std::size_t b = a + 1; b < firing_.size(); ++b) {
      if (firing_[a].label == firing_[b].label) add_pair(a, b);
    }
  }
  for (const Pair& pair : pairs_[neighbours_test]) {
    evidence_[table_.views()[firing_[pair.first].row.view].photo] += std::pow(score_of(pair), 3);
  }
  // Cells that fire weakly are unsure of their boxes too, so only the surer pairs are kept.
  constexpr std::size_t fewest_pairs = 16;
  constexpr std::size_t most_pairs = 200;
  for (std::vector<Pair>& pairs : pairs_) {
    std::ranges::stable_sort(pairs, {}, [&](const Pair& pair) { return -score_of(pair); });
    const auto is_sure = [&](const Pair& pair) {
      return score_of(pair) > 0.7 * score_of(pairs[0]);
    };
    const auto sure = static_cast<std::size_t>(std::ranges::count_if(pairs, is_sure));
    pairs.resize(std::min(pairs.size(), std::max(sure, fewest_pairs)));
    pairs = thinned(std::move(pairs), most_pairs);
  }
}

double Agreement::score_of(const Pair& pair) const {
  return std::min(firing_[pair.first].score, firing_[pair.second].score);
}

double Agreement::zoom_between(const Pair& pair) const {
  const auto zoom = [&](std::size_t i) {
    return table_.views()[firing_[i].row.view].alteration.zoom;
  };
  return std::abs(std::log(zoom(pair.first) / zoom(pair.second)));
}

void Agreement::add_pair(std::size_t a, std::size_t b) {
  const RawRow& first = firing_[a].row;
  const RawRow& second = firing_[b].row;
  const View& one = table_.views()[first.view];
  const View& other = table_.views()[second.view];
  if (one.photo != other.photo) return;
  const double cell = std::max(cells_[a].width, cells_[b].width);
  const double across = std::abs(cells_[a].x - cells_[b].x) / cell;
  const double down = std::abs(cells_[a].y - cells_[b].y) / cell;
  const bool same_lane = first.grid == second.grid && first.box == second.box;
  if (first.view == second.view && same_lane) {
    if (across + down < 1.01) pairs_[neighbours_test].emplace_back(a, b);
    return;
  }
  if (std::max(across, down) > 0.6) return;
  if (!same_lane) {
    pairs_[unit_test].emplace_back(a, b);
  } else if (one.alteration.zoom != other.alteration.zoom) {
    if (zoom_between({a, b}) > least_zoom) pairs_[zoom_test].emplace_back(a, b);
  } else {
    pairs_[mirror_test].push_back(one.alteration.mirrored ? Pair(b, a) : Pair(a, b));
  }
}

TrialBox Agreement::in_photo(std::size_t index, const TrialBox& box) const {
  const Alteration& alteration = table_.views()[firing_[index].row.view].alteration;
  return {alteration.photo_x(box.x, input_size_), alteration.photo_y(box.y, input_size_),
          box.width / alteration.zoom, box.height / alteration.zoom};
}

TrialBox Agreement::cell_in_photo(std::size_t index) const {
  const RawRow& row = firing_[index].row;
  const Grid& grid = table_.grids()[row.grid];
  const double stride = grid.stride;
  const int line = row.cell / grid.width;
  return in_photo(index,
                  {(row.cell % grid.width + 0.5) * stride, (line + 0.5) * stride, stride, stride});
}

std::vector<Neighbours> Agreement::neighbours() const {
  std::vector<Neighbours> rows;
  rows.reserve(pairs_[neighbours_test].size());
  for (const auto& [a, b] : pairs_[neighbours_test]) {
    rows.emplace_back(firing_[a].row, firing_[b].row);
  }
  return rows;
}

double Agreement::error(Test test, const Pair& pair, const std::vector<TrialBox>& boxes) const {
  const TrialBox a = in_photo(pair.first, boxes[pair.first]);
  const TrialBox b = in_photo(pair.second, boxes[pair.second]);
  const double cell = cells_[pair.first].width;
  if (test == neighbours_test) return finite(std::hypot(a.x - b.x, a.y - b.y) / cell);
  if (test == mirror_test) return finite((a.x - b.x) / cell);
  return size_error(a, b) * (test == zoom_test ? usual_zoom / zoom_between(pair) : 1);
}

Errors Agreement::errors(const std::vector<TrialBox>& boxes) const {
  Errors errors{};
  for (const Test test : {neighbours_test, mirror_test, zoom_test, unit_test}) {
    if (!can_run(test)) continue;
    std::vector<double> each;
    each.reserve(pairs_[test].size());
    for (const Pair& pair : pairs_[test]) each.push_back(error(test, pair, boxes));
    errors[test] = std::abs(median(std::move(each)));
  }
  return errors;
}

bool Agreement::is_sensible(const std::vector<TrialBox>& boxes) const {
  std::size_t large = 0;
  std::size_t inside = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const TrialBox& box = boxes[i];
    const bool has_area = box.width > 0 && box.height > 0;
    if (!has_area) continue;
    const double cell = table_.grids()[firing_[i].row.grid].stride;
    if (std::max(box.width, box.height) > 1.6 * cell) ++large;
    const double across = share_inside(box.x, box.width, input_size_.width);
    if (across > 0 && across * share_inside(box.y, box.height, input_size_.height) > 0.6) ++inside;
  }
  return large * 3 > boxes.size() && inside * 4 > boxes.size() * 3;
}

bool Agreement::are_alike(const std::vector<TrialBox>& a, const std::vector<TrialBox>& b) const {
  std::vector<double> shifts(a.size());
  std::vector<double> ratios(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double cell = table_.grids()[firing_[i].row.grid].stride;
    shifts[i] = finite(std::hypot(a[i].x - b[i].x, a[i].y - b[i].y) / cell);
    ratios[i] = size_error(a[i], b[i]);
  }
  return quantile(shifts, 0.8) < 0.1 && quantile(ratios, 0.8) < 0.03;
}

}  // namespace amble::infer
