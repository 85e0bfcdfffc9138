#include "infer/head/find_box.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace amble::infer {
namespace {

constexpr int fewest_bins = 4;
constexpr int most_bins = 33;
constexpr std::size_t pairs_for_each_signal = 32;
constexpr std::size_t most_signals = 24;

// A column that may be a score, with the neighbours that both fire in it.
struct Signal {
  int column = 0;
  std::vector<Neighbours> pairs;
};

double cosine(const Neighbours& pair, double fall_x, double fall_y) {
  const bool sideways = pair.second.cell == pair.first.cell + 1;
  return (sideways ? fall_x : fall_y) / (std::hypot(fall_x, fall_y) + 1e-12);
}

double mean_bin(const RawTable& table, const RawRow& row, int first, int bins, bool probabilities) {
  const double reference = table.at(row, first);
  double total = 1e-30;
  double moment = 0;
  for (int bin = 0; bin < bins; ++bin) {
    const double value = table.at(row, first + bin);
    const double weight = probabilities ? value : std::exp(std::min(value - reference, 300.0));
    total += weight;
    moment += weight * bin;
  }
  return moment / total;
}

double highest_other(const RawTable& table, const RawRow& row, int column, int first, int count) {
  float highest = std::numeric_limits<float>::lowest();
  for (int other = first; other < first + count; ++other) {
    if (other != column) highest = std::max(highest, table.at(row, other));
  }
  return highest;
}

// The logits of a softmax need not be low on the background, only lower than its own column.
void add_softmax_signals(const RawTable& table, int first, int count,
                         std::vector<Signal>& signals) {
  if (count < 2 || table.is_bounded(first)) return;
  for (const int column : {first, first + count - 1}) {
    if (!is_dominant(table, column, first, count)) continue;
    std::vector<RawRow> rows = table.all_rows();
    std::erase_if(rows, [&](const RawRow& row) {
      return highest_other(table, row, column, first, count) < table.at(row, column) - 1;
    });
    signals.push_back({column, table.neighbours(rows, pairs_for_each_signal)});
  }
}

std::vector<Neighbours> firing_neighbours(const RawTable& table, int column) {
  const std::vector<RawRow> rows = table.rows_above(column, firing_probability);
  std::vector<RawRow> sure = rows;
  std::erase_if(
      sure, [&](const RawRow& row) { return table.probability(row, column) < sure_probability; });
  if (table.are_solitary(rows)) {
    std::set<RawRow> wider;
    for (const RawRow& row : sure) {
      for (const RawRow& beside : table.around(row)) wider.insert(beside);
    }
    sure.assign(wider.begin(), wider.end());
  }
  std::vector<Neighbours> pairs = table.neighbours(sure, pairs_for_each_signal);
  if (pairs.size() * 4 >= pairs_for_each_signal) return pairs;
  return table.neighbours(rows, pairs_for_each_signal);
}

std::vector<Signal> find_signals(const RawTable& table) {
  std::vector<Signal> signals;
  int first = 0;
  for (const ColumnBlock& block : table.blocks()) {
    add_softmax_signals(table, first, block.count, signals);
    if (table.blocks().size() == 1) {
      add_softmax_signals(table, 0, block.count - 4, signals);
      add_softmax_signals(table, 4, block.count - 4, signals);
    }
    first += block.count;
  }
  // The quietest columns come first: an objectness is quieter than the classes that it multiplies.
  std::vector<int> columns(table.columns());
  std::iota(columns.begin(), columns.end(), 0);
  std::ranges::stable_sort(columns, {}, [&](int column) { return table.resting(column); });
  for (const int column : columns) {
    if (!table.is_quiet(column) || signals.size() >= most_signals) continue;
    Signal signal{column, firing_neighbours(table, column)};
    if (is_convincing(1, signal.pairs.size())) signals.push_back(std::move(signal));
  }
  return signals;
}

std::vector<BoxColumns> possible_boxes(const RawTable& table) {
  std::vector<BoxColumns> boxes;
  int start = 0;
  for (const ColumnBlock& block : table.blocks()) {
    const int end = start + block.count;
    for (int first = start; first + 4 <= end && block.step > 0; ++first) {
      boxes.insert(boxes.end(), {{first, false}, {first, true}});
      boxes.insert(boxes.end(), {{first, false, 1, true}, {first, true, 1, true}});
    }
    for (int bins = fewest_bins; bins <= most_bins && 4 * bins <= block.count; ++bins) {
      boxes.push_back({start, true, bins});
      if (4 * bins < block.count) boxes.push_back({end - 4 * bins, true, bins});
    }
    start = end;
  }
  return boxes;
}

// Under a wrong number of boxes to a cell, the "box" of one of them is some other box's scores.
bool is_alike_for_each_box(const RawTable& table, const BoxColumns& box) {
  const Grid finest = std::ranges::min(table.grids(), {}, &Grid::stride);
  const auto g = static_cast<int>(std::ranges::find(table.grids(), finest.stride, &Grid::stride) -
                                  table.grids().begin());
  std::vector<double> middles;
  std::vector<double> spreads;
  for (int b = 0; b < finest.boxes; ++b) {
    std::vector<double> values;
    values.reserve(table.sample().size());
    for (const RawRow& row : table.sample()) {
      const auto cell = static_cast<int>(row.cell % finest.cells());
      values.push_back(table.at({row.view, g, b, cell}, box.first));
    }
    middles.push_back(median(values));
    spreads.push_back(quantile(values, 0.9) - quantile(values, 0.1));
  }
  const auto [narrowest, widest] = std::ranges::minmax(spreads);
  const auto [lowest, highest] = std::ranges::minmax(middles);
  return widest <= 10 * narrowest && highest - lowest <= 2 * widest;
}

BoxCandidate tried(const RawTable& table, const BoxColumns& box,
                   const std::vector<Signal>& signals) {
  constexpr std::size_t first_look = 8;
  std::map<const Signal*, double> strengths;
  BoxCandidate candidate{box};

  for (const Signal& signal : signals) {
    if (box.contains(signal.column)) continue;

    if (pointing(table, box, thinned(signal.pairs, first_look)) < 0.4) continue;
    const double mean = pointing(table, box, signal.pairs);
    if (!is_convincing(mean, signal.pairs.size())) continue;
    strengths[&signal] = mean;
    candidate.strength = std::max(candidate.strength, mean);
  }
  for (const auto& [signal, mean] : strengths) {
    if (mean < 0.85 * candidate.strength) continue;
    candidate.pairs.insert(candidate.pairs.end(), signal->pairs.begin(), signal->pairs.end());
  }
  return candidate;
}

}  // namespace

bool bins_are_probabilities(const RawTable& table, const BoxColumns& box) {
  return table.is_bounded(box.first) && table.is_bounded(box.first + 1);
}

std::array<double, 4> raw_box(const RawTable& table, const BoxColumns& box, const RawRow& row) {
  std::array<double, 4> values{};
  for (int i = 0; i < 4; ++i) {
    const int first = box.first + i * box.bins;
    values[box.y_first ? i ^ 1 : i] =
        box.bins == 1 ? table.at(row, first)
                      : mean_bin(table, row, first, box.bins, bins_are_probabilities(table, box));
  }
  return values;
}

double pointing(const RawTable& table, int first, bool y_first,
                const std::vector<Neighbours>& pairs) {
  double total = 0;
  for (const Neighbours& pair : pairs) {
    const auto fall = [&](int column) {
      return table.at(pair.first, column) - table.at(pair.second, column);
    };
    total += cosine(pair, fall(y_first ? first + 1 : first), fall(y_first ? first : first + 1));
  }
  return pairs.empty() ? 0 : total / static_cast<double>(pairs.size());
}

double pointing(const RawTable& table, const BoxColumns& box,
                const std::vector<Neighbours>& pairs) {
  if (!box.sides) {
    const double centre = pointing(table, box.first, box.y_first, pairs);
    // A size stays as it is. If it points too, these columns are two keypoints.
    const bool keypoints = centre > 0.4 && pointing(table, box.first + 2, box.y_first, pairs) > 0.5;
    return keypoints ? 0 : centre;
  }
  // The distances to the left and top grow with the step, and those to the right and bottom fall.
  double before = 0;
  double after = 0;
  for (const Neighbours& pair : pairs) {
    const std::array<double, 4> a = raw_box(table, box, pair.first);
    const std::array<double, 4> b = raw_box(table, box, pair.second);
    before += cosine(pair, b[0] - a[0], b[1] - a[1]);
    after += cosine(pair, a[2] - b[2], a[3] - b[3]);
  }
  return pairs.empty() ? 0 : std::min(before, after) / static_cast<double>(pairs.size());
}

bool is_convincing(double cosine, std::size_t pairs) {
  // By chance the mean has a standard deviation of 0.7 / sqrt(pairs).
  return cosine > 0.6 && cosine * std::sqrt(pairs) > 2.2;
}

bool is_dominant(const RawTable& table, int column, int first, int count) {
  std::size_t others_win = 0;
  for (const RawRow& row : table.sample()) {
    if (highest_other(table, row, column, first, count) >= table.at(row, column)) ++others_win;
    if (others_win * 10 > table.sample().size()) return false;
  }
  return true;
}

std::vector<BoxCandidate> find_boxes(const RawTable& table) {
  const std::vector<Signal> signals = find_signals(table);
  std::vector<BoxCandidate> candidates;
  for (const BoxColumns& box : possible_boxes(table)) {
    BoxCandidate candidate = tried(table, box, signals);
    if (!candidate.pairs.empty() && is_alike_for_each_box(table, box)) {
      candidates.push_back(std::move(candidate));
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &BoxCandidate::strength);
  return candidates;
}

}  // namespace amble::infer
