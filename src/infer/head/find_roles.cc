#include "infer/head/find_roles.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

namespace amble::infer {
namespace {

// Every column starts as a score, and each step takes away those that it can explain otherwise.
class RoleFinder {
 public:
  RoleFinder(const RawTable& table, const BoxCandidate& candidate)
      : table_(table),
        pairs_(thinned(candidate.pairs, 128)),
        roles_{candidate.box, std::vector(table.columns(), Role::scores)} {
    assign(candidate.box.first, candidate.box.count(), Role::box);
    firing_.reserve(pairs_.size());
    for (const Neighbours& pair : pairs_) firing_.push_back(pair.first);
  }

  std::optional<Roles> find(const std::vector<int>& mask_counts, int labels) {
    take_sum();
    take_keypoints();
    if (!mask_counts.empty() && !take_masks(mask_counts)) return std::nullopt;
    if (scores().empty()) return std::nullopt;
    const bool has_background = take_background();
    const bool has_objectness = !has_background && take_objectness(labels);
    const std::vector<int> classes = scores();
    if (!is_free(classes[0], static_cast<int>(classes.size()))) return std::nullopt;

    const auto bounded = [&](int column) { return table_.is_bounded(column); };
    const auto quiet = [&](int column) { return table_.is_quiet(column); };
    if (!has_background && !has_objectness && !std::ranges::all_of(classes, quiet)) return {};
    if (std::ranges::all_of(classes, bounded)) return roles_;
    if (std::ranges::any_of(classes, bounded)) return std::nullopt;
    const bool softmax = has_background || (has_objectness && sigmoids_add_up_to_many(classes));
    roles_.scores = softmax ? ScoreForm::softmax_logits : ScoreForm::logits;
    return roles_;
  }

 private:
  std::vector<int> scores() const { return roles_.columns_with(Role::scores); }

  void assign(int first, int count, Role role) {
    std::fill_n(roles_.of_column.begin() + first, count, role);
  }

  bool is_free(int first, int count) const {
    if (!table_.in_one_block(first, count)) return false;
    const auto start = roles_.of_column.begin() + first;
    return std::count(start, start + count, Role::scores) == count;
  }

  bool is_clipped_sum(int column, int first, int count) const {
    const auto agrees = [&](const RawRow& row) {
      double sum = 0;
      for (int i = first; i < first + count; ++i) sum += table_.at(row, i);
      return std::abs(std::min(sum, 1.0) - table_.at(row, column)) < 0.03;
    };
    return std::ranges::all_of(firing_, agrees) && std::ranges::all_of(table_.sample(), agrees);
  }

  // Some exports add an output with the sum of the scores, for a decoder to skip cells by.
  void take_sum() {
    for (const int column : scores()) {
      if (table_.blocks()[table_.block_of(column)].count != 1) continue;
      int first = 0;
      for (const ColumnBlock& block : table_.blocks()) {
        if (first != column && is_free(first, block.count) &&
            is_clipped_sum(column, first, block.count)) {
          return assign(column, 1, Role::unused);
        }
        first += block.count;
      }
    }
  }

  // Keypoints are the best run of pairs, two or three columns apart, that point at the object.
  void take_keypoints() {
    constexpr double least_cosine = 0.35;
    std::vector<double> gains(table_.columns());
    for (const int column : scores()) {
      if (!is_free(column, 2)) continue;
      gains[column] = pointing(table_, column, roles_.box.y_first, pairs_) - least_cosine;
    }
    // One point alone must be as clear as a box.
    double best = 0.45;
    std::pair<int, int> run;
    for (const int size : {2, 3}) {
      for (const int first : scores()) {
        double gain = 0;
        for (int count = size; gains[first] > 0 && is_free(first, count); count += size) {
          gain += gains[first + count - size];
          if (gain <= best) continue;
          best = gain;
          run = {first, count};
          roles_.keypoint_size = size;
        }
      }
    }
    assign(run.first, run.second, Role::keypoints);
  }

  // Coefficients take both signs, so they are the run that looks least like scores.
  bool take_masks(const std::vector<int>& counts) {
    std::pair<int, int> run;
    double best = 0.5;
    for (const int count : counts) {
      for (const int first : scores()) {
        const bool at_an_end = !is_free(first - 1, 2) || !is_free(first + count - 1, 2);
        if (!is_free(first, count) || !at_an_end) continue;
        double share = 0;
        for (int i = first; i < first + count; ++i) {
          if (!table_.is_bounded(i) && table_.resting(i) > 0.1) share += 1.0 / count;
        }
        if (share <= best) continue;
        best = share;
        run = {first, count};
      }
    }
    assign(run.first, run.second, Role::masks);
    return run.second > 0;
  }

  // A background is the highest score nearly everywhere, but gives way where cells fire.
  bool take_background() {
    const std::vector<int> all = scores();
    const auto count = static_cast<int>(all.size());
    if (count < 2 || !is_free(all[0], count)) return false;
    for (const int column : {all.front(), all.back()}) {
      if (!is_dominant(table_, column, all[0], count)) continue;
      const bool bounded = table_.is_bounded(column);
      std::vector<double> firing_shares;
      std::vector<double> sums;
      for (const RawRow& row : firing_) {
        double sum = 0;
        for (const int i : all) {
          sum += bounded ? table_.at(row, i) : std::exp(table_.at(row, i) - table_.at(row, column));
        }
        sums.push_back(sum);
        firing_shares.push_back(bounded ? table_.at(row, column) : 1 / sum);
      }
      if (bounded ? std::abs(median(sums) - 1) > 0.02 : !gives_way(column)) continue;
      if (median(firing_shares) > 0.8) continue;
      assign(column, 1, Role::background);
      return true;
    }
    return false;
  }

  // The one class beside an objectness is dominant too, but it does not fall where cells fire.
  bool gives_way(int column) const {
    std::vector<double> resting;
    std::vector<double> firing;
    resting.reserve(table_.sample().size());
    firing.reserve(firing_.size());
    for (const RawRow& row : table_.sample()) resting.push_back(table_.at(row, column));
    for (const RawRow& row : firing_) firing.push_back(table_.at(row, column));
    return !table_.is_quiet(column) && median(firing) < median(resting) - 0.5;
  }

  // The share of the rows that fire in this column in which another score is high too. That is
  // nearly all of them for an objectness, and few for a class.
  double accompanied(int column, const std::vector<int>& all) const {
    std::vector<RawRow> rows = table_.rows_above(column, sure_probability);
    if (rows.size() < 3) rows = table_.rows_above(column, firing_probability);
    rows = thinned(std::move(rows), 200);
    if (!table_.is_quiet(column) || rows.size() < 3) return 0;
    const auto has_class = [&](const RawRow& row) {
      return std::ranges::any_of(
          all, [&](int other) { return other != column && table_.probability(row, other) > 0.4; });
    };
    return static_cast<double>(std::ranges::count_if(rows, has_class)) / std::ssize(rows);
  }

  bool take_objectness(int labels) {
    const std::vector<int> all = scores();
    const auto count = static_cast<int>(all.size());
    const auto quiet = [&](int column) { return table_.is_quiet(column); };
    if (count < 2) return false;
    if (count == labels && is_free(all[0], count) && std::ranges::all_of(all, quiet)) return false;
    const double first = is_free(all[1], count - 1) ? accompanied(all.front(), all) : 0;
    const double last = is_free(all[0], count - 1) ? accompanied(all.back(), all) : 0;
    if (std::max(first, last) < 0.7) return false;
    // If the photos show only the first class, that class is as well accompanied as a last column
    // of objectness. The objectness is then the quieter of the two.
    const bool tie = std::abs(first - last) < 0.05;
    const bool is_first =
        tie ? table_.resting(all.front()) <= table_.resting(all.back()) : first > last;
    assign(is_first ? all.front() : all.back(), 1, Role::objectness);
    return true;
  }

  // Logits that were trained with a sigmoid are high for about one class of an object.
  bool sigmoids_add_up_to_many(const std::vector<int>& classes) const {
    std::vector<double> sums(firing_.size());
    for (std::size_t i = 0; i < firing_.size(); ++i) {
      for (const int column : classes) sums[i] += table_.probability(firing_[i], column);
    }
    return median(sums) > 2;
  }

  const RawTable& table_;
  std::vector<Neighbours> pairs_;
  std::vector<RawRow> firing_;
  Roles roles_;
};

Firing best_class(const RawTable& table, const Roles& roles, const std::vector<int>& classes,
                  const std::vector<int>& background, const RawRow& row) {
  const int best = std::ranges::max(classes, {}, [&](int column) { return table.at(row, column); });
  if (roles.scores != ScoreForm::softmax_logits) return {row, best, table.probability(row, best)};
  double sum = 0;
  for (const std::vector<int>* columns : {&classes, &background}) {
    for (const int column : *columns) sum += std::exp(table.at(row, column) - table.at(row, best));
  }
  return {row, best, 1 / sum};
}

std::vector<RawRow> rows_that_may_fire(const RawTable& table, const Roles& roles) {
  std::vector<int> gates = roles.columns_with(Role::objectness);
  if (gates.empty() && roles.scores == ScoreForm::softmax_logits) return table.all_rows();
  if (gates.empty()) gates = roles.columns_with(Role::scores);
  std::vector<RawRow> rows;
  for (const int column : gates) {
    const std::vector<RawRow> more = table.rows_above(column, firing_probability);
    rows.insert(rows.end(), more.begin(), more.end());
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
}

// Where cells fire alone, those beside a sure one count as firing with it.
std::vector<Firing> with_company(const RawTable& table, std::vector<Firing> firing) {
  std::vector<RawRow> rows(firing.size());
  std::ranges::transform(firing, rows.begin(), &Firing::row);
  if (!table.are_solitary(rows)) return firing;
  std::map<RawRow, Firing> wider;
  for (const Firing& one : firing) {
    if (one.score < sure_probability) continue;
    for (const RawRow& row : table.around(one.row)) wider[row] = {row, one.label, one.score};
  }
  firing.clear();
  for (const auto& [row, one] : wider) firing.push_back(one);
  return firing;
}

}  // namespace

std::vector<int> Roles::columns_with(Role role) const {
  std::vector<int> columns;
  for (int column = 0; column < std::ssize(of_column); ++column) {
    if (of_column[column] == role) columns.push_back(column);
  }
  return columns;
}

std::optional<Roles> find_roles(const RawTable& table, const BoxCandidate& candidate,
                                const std::vector<int>& mask_counts, int labels) {
  std::optional<Roles> roles = RoleFinder(table, candidate).find(mask_counts, labels);
  for (int column = 0; roles && column < table.columns(); ++column) {
    const bool shared = table.blocks()[table.block_of(column)].step == 0;
    if (shared && roles->of_column[column] != Role::scores) return std::nullopt;
  }
  return roles;
}

std::vector<Firing> firing_rows(const RawTable& table, const Roles& roles) {
  constexpr std::size_t most_for_each_view = 100;
  const std::vector<int> classes = roles.columns_with(Role::scores);
  const std::vector<int> background = roles.columns_with(Role::background);
  const std::vector<int> objectness = roles.columns_with(Role::objectness);
  std::map<int, std::vector<Firing>> by_view;
  for (const RawRow& row : rows_that_may_fire(table, roles)) {
    Firing firing = best_class(table, roles, classes, background, row);
    if (!objectness.empty()) firing.score *= table.probability(row, objectness[0]);
    if (firing.score > firing_probability) by_view[row.view].push_back(firing);
  }
  std::vector<Firing> all;
  for (auto& [view, rows] : by_view) {
    std::ranges::stable_sort(rows, std::greater(), &Firing::score);
    rows.resize(std::min(rows.size(), most_for_each_view));
    all.insert(all.end(), rows.begin(), rows.end());
  }
  std::ranges::sort(all, {}, &Firing::row);
  return with_company(table, std::move(all));
}

std::vector<std::string> columns_of(const RawTable& table, const Roles& roles) {
  std::map<int, Columns> kinds;
  for (int column = 0; column < table.columns(); ++column) {
    const ColumnBlock& block = table.blocks()[table.block_of(column)];
    const bool back_to_back =
        block.step > 0 && std::ranges::count(table.blocks(), block.kind, &ColumnBlock::kind) > 1;
    Columns& runs = kinds[block.kind];
    if (runs.empty() || runs.back().role != roles.of_column[column]) {
      runs.push_back({roles.of_column[column], 0, back_to_back ? table.grids()[0].boxes : 1});
    }
    ++runs.back().count;
  }
  std::vector<std::string> texts;
  texts.reserve(kinds.size());
  for (const auto& [kind, runs] : kinds) texts.push_back(columns_text(runs));
  return texts;
}

}  // namespace amble::infer
