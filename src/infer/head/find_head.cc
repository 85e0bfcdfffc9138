#include "infer/head/find_head.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>

#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "infer/head/choose_formulas.h"
#include "infer/head/state_head.h"

namespace amble::infer {
namespace {

constexpr int photos_in_a_round = 4;
constexpr double enough_evidence = 12;
constexpr std::size_t most_readings = 4;
constexpr std::size_t most_suggestions = 3;

// In the order of their worth. A trial makes as many of them for each photo as it can afford. None
// enlarges the photo, as that would cut objects off and so change their sizes.
constexpr std::array<Alteration, 7> alterations = {{{1, true},
                                                    {0.7, false},
                                                    {0.7, true},
                                                    {0.55, false},
                                                    {0.88, false},
                                                    {0.55, true},
                                                    {0.88, true}}};
constexpr std::size_t most_altered_photos = 4;
constexpr std::size_t usual_altered_views = 8;
constexpr std::size_t most_altered_views = most_altered_photos * alterations.size();

// A role for every column, under which the box points at the objects that the scores fire on.
struct Reading {
  const Arrangement* arrangement = nullptr;
  Slicing slicing;
  Roles roles;
  std::map<int, double> evidence;  // By photo.
  double strength = 0;
};

std::vector<int> mask_counts(const HeadTrial& trial, const Arrangement& arrangement) {
  if (!arrangement.image) return {};
  // The prototypes' plane has the proportions of the input.
  const Shape& shape = trial.outputs[*arrangement.image].shape;
  const auto is_plane = [&](int axis) {
    return shape[axis] * trial.input_size.width == shape[axis + 1] * trial.input_size.height;
  };
  return {static_cast<int>(shape[is_plane(1) && !is_plane(2) ? 3 : 1])};
}

// If a grid is read with the wrong width, only the cells in a line are truly neighbours.
bool run_both_ways(const std::vector<Neighbours>& pairs) {
  const auto sideways = std::ranges::count_if(
      pairs, [](const Neighbours& pair) { return pair.second.cell == pair.first.cell + 1; });
  return std::min(sideways, std::ssize(pairs) - sideways) * 12 > std::ssize(pairs);
}

void add_readings(const HeadTrial& trial, const Arrangement& arrangement, const Slicing& slicing,
                  const std::vector<View>& views, std::vector<Reading>& readings) {
  const RawTable table(arrangement, slicing, views);
  for (const BoxCandidate& candidate : find_boxes(table)) {
    std::optional<Roles> roles = find_roles(table, candidate, mask_counts(trial, arrangement),
                                            static_cast<int>(trial.labels.size()));
    if (!roles) continue;
    const Agreement agreement(table, firing_rows(table, *roles), trial.input_size);
    const std::vector<Neighbours> pairs = agreement.neighbours();
    const double cosine = pointing(table, roles->box, pairs);
    if (!is_convincing(cosine, pairs.size()) || !run_both_ways(pairs)) continue;
    readings.push_back({&arrangement, slicing, std::move(*roles), agreement.evidence(), cosine});
  }
}

double total_evidence(const Reading& reading) {
  double total = 0;
  for (const auto& [photo, evidence] : reading.evidence) total += evidence;
  return total;
}

// The readings with as many boxes to a cell as possible, strongest first. A reading with fewer
// boxes may point too, by taking the other boxes for classes.
std::vector<Reading> readings_of(const HeadTrial& trial, const Arrangement& arrangement,
                                 const std::vector<View>& views) {
  std::vector<Reading> readings;
  for (const Slicing& slicing : possible_slicings(arrangement)) {
    if (!readings.empty() && slicing.grids[0].boxes < readings[0].slicing.grids[0].boxes) break;
    add_readings(trial, arrangement, slicing, views, readings);
  }
  std::ranges::stable_sort(readings, std::greater(), &Reading::strength);
  readings.resize(std::min(readings.size(), most_readings));
  return readings;
}

// Of arrangements that are about as smooth, the right one makes the most firing cells neighbours.
std::vector<Reading> find_readings(const HeadTrial& trial,
                                   const std::vector<Arrangement>& arrangements,
                                   const std::vector<View>& views) {
  std::vector<Reading> best;
  for (const Arrangement& arrangement : arrangements) {
    if (!best.empty() && !best[0].arrangement->rows()) break;
    std::vector<Reading> readings = readings_of(trial, arrangement, views);
    if (readings.empty()) continue;
    if (best.empty() || total_evidence(readings[0]) > 1.02 * total_evidence(best[0])) {
      best = std::move(readings);
    }
  }
  return best;
}

// The photos on which cells fire, best first.
std::vector<int> best_photos(const Reading& reading) {
  std::vector<int> photos;
  photos.reserve(reading.evidence.size());
  for (const auto& [photo, evidence] : reading.evidence) photos.push_back(photo);
  std::ranges::stable_sort(photos, {}, [&](int photo) { return -reading.evidence.at(photo); });
  return photos;
}

// Adds views until there are `most` altered ones, or each of the best photos has every alteration.
// Returns whether it added any.
bool add_altered_views(const HeadTrial& trial, std::vector<int> photos, std::size_t most,
                       std::vector<View>& views) {
  const std::size_t before = views.size();
  photos.resize(std::min(photos.size(), most_altered_photos));
  const std::size_t each = std::min(most / photos.size(), alterations.size());
  for (const int photo : photos) {
    const std::size_t made = std::ranges::count(views, photo, &View::photo) - 1;
    for (std::size_t i = made; i < each; ++i) {
      views.push_back(run_view(trial, photo, alterations[i]));
    }
  }
  return views.size() > before;
}

// Chooses the formulas for one reading of the columns.
class Judge {
 public:
  Judge(const HeadTrial& trial, const Reading& reading, const std::vector<View>& views)
      : trial_(trial),
        reading_(reading),
        table_(*reading.arrangement, reading.slicing, views),
        agreement_(table_, firing_rows(table_, reading.roles), trial.input_size),
        formulas_(table_, reading.roles, agreement_, trial.input_size) {}

  HeadFinding finding() const {
    const bool anchors_fit = std::ssize(trial_.anchors) == 2 * anchor_count(table_.grids());
    const std::vector<float> anchors = anchors_fit ? trial_.anchors : std::vector<float>();
    std::vector<TriedFormulas> tried = formulas_.boxes(anchors);
    // Anchors that are one multiple of the strides agree as well as the strides themselves.
    const auto anchored = [](const TriedFormulas& one) { return one.credible && one.uses_anchors; };
    if (std::ranges::any_of(tried, anchored)) std::erase_if(tried, std::not_fn(anchored));

    const std::vector<TriedFormulas> boxes = formulas_.contenders(tried);
    if (!anchors_fit && lacks_anchors(boxes)) return ask_for_anchors();
    const bool has_keypoints = !reading_.roles.columns_with(Role::keypoints).empty();
    std::vector<TriedFormulas> points(1);
    if (has_keypoints) points = formulas_.keypoints(anchors);
    if (boxes.empty()) {
      return undecided(anchors_fit ? "no known formula makes them agree on a box with these "
                                     "anchors, so check those and their order"
                                   : "no known formula makes them agree on a box",
                       tried, {points[0]});
    }
    if (boxes.size() > 1 || !has_all_tests()) {
      return undecided("the photos do not decide between formulas for the box", boxes, {points[0]});
    }
    if (has_keypoints) {
      const std::vector<TriedFormulas> left = formulas_.contenders(points);
      if (left.size() != 1) {
        return undecided("the photos do not settle the formula for its keypoints", boxes,
                         left.empty() ? points : left);
      }
    }
    return found(boxes[0], points[0]);
  }

 private:
  bool has_all_tests() const {
    const bool several_boxes = anchor_count(table_.grids()) > std::ssize(table_.grids());
    return agreement_.can_run(mirror_test) && agreement_.can_run(zoom_test) &&
           (!several_boxes || agreement_.can_run(unit_test));
  }

  // Whether the sizes are near enough to the picture's for other anchors to make them right.
  bool is_moderate(const std::vector<TrialBox>& boxes) const {
    std::vector<double> widths(boxes.size());
    std::ranges::transform(boxes, widths.begin(), &TrialBox::width);
    return median(std::move(widths)) < 8.0 * trial_.input_size.width;
  }

  // The zoom test does not depend on the anchors' sizes, so any sizes show whether some would fit.
  // They must fit clearly better than the best of the formulas that need none.
  bool lacks_anchors(const std::vector<TriedFormulas>& without) const {
    const double to_beat =
        without.empty() ? credible_errors[zoom_test] : without[0].errors[zoom_test] / 2 - 0.02;
    std::vector<Grid> grids = table_.grids();
    std::ranges::sort(grids, {}, &Grid::stride);
    std::vector<float> anchors;
    for (const Grid& grid : grids) {
      anchors.insert(anchors.end(), std::size_t{2} * grid.boxes, 4.0F * grid.stride);
    }
    const bool several_boxes = anchor_count(grids) > std::ssize(grids);
    return agreement_.can_run(zoom_test) &&
           std::ranges::any_of(formulas_.boxes(anchors), [&](const TriedFormulas& one) {
             const bool agrees = one.errors[neighbours_test] <= credible_errors[neighbours_test];
             return one.uses_anchors && one.errors[zoom_test] <= to_beat &&
                    (several_boxes ? is_moderate(one.boxes)
                                   : agrees && agreement_.is_sensible(one.boxes));
           });
  }

  Task task_with(const TriedFormulas& box, const TriedFormulas& points) const {
    std::map<std::string, std::string> formulas = box.formulas;
    formulas.insert(points.formulas.begin(), points.formulas.end());
    return state_head(trial_, *reading_.arrangement, table_, reading_.roles, std::move(formulas));
  }

  HeadFinding with_verdict(HeadVerdict verdict, std::string words) const {
    return {.verdict = verdict,
            .words = std::move(words),
            .pairs = static_cast<int>(agreement_.neighbours().size())};
  }

  HeadFinding ask_for_anchors() const {
    std::vector<Grid> grids = table_.grids();
    std::ranges::sort(grids, {}, &Grid::stride);
    std::vector<std::string> shares;
    shares.reserve(grids.size());
    for (const Grid& grid : grids) {
      shares.push_back(text("{} for stride {}", grid.boxes, grid.stride));
    }
    const std::string given =
        trial_.anchors.empty() ? "" : text(", not {} numbers", trial_.anchors.size());
    return with_verdict(
        HeadVerdict::needs_anchors,
        text("the model's boxes are relative to anchors, whose sizes are not in its file; give "
             "--anchors W,H,... with {} pairs in input pixels ({}){}",
             anchor_count(grids), join(shares), given));
  }

  HeadFinding undecided(std::string_view cause, const std::vector<TriedFormulas>& boxes,
                        const std::vector<TriedFormulas>& points) const {
    std::string words = text(
        "the model has a raw head whose cells fire on objects, but {}; try more photos, or state "
        "the head with --task (docs/reference/heads.md). The nearest candidates are:",
        cause);
    for (std::size_t i = 0; i < std::min(boxes.size() * points.size(), most_suggestions); ++i) {
      words += "\n  " + task_line(task_with(boxes[i / points.size()], points[i % points.size()]));
    }
    return with_verdict(HeadVerdict::undecided, std::move(words));
  }

  HeadFinding found(const TriedFormulas& box, const TriedFormulas& points) const {
    HeadFinding finding = with_verdict(HeadVerdict::found, "");
    finding.task = task_with(box, points);
    finding.disagreement = box.errors[neighbours_test];
    const bool spare_anchors = !trial_.anchors.empty() && finding.task.head->anchors.empty();
    finding.words = text(
        "found a raw head by trial: {}. {} pairs of neighbouring cells agree within {:.2f} of a "
        "cell.{} As a task: {}",
        describe_head(finding.task), finding.pairs, finding.disagreement,
        spare_anchors ? " It does not use the anchors." : "", task_line(finding.task));
    finding.task.labels = trial_.labels;
    return finding;
  }

  const HeadTrial& trial_;
  const Reading& reading_;
  RawTable table_;
  Agreement agreement_;
  FormulaTrial formulas_;
};

// Two readings of the columns that both pass every test leave the matter open.
HeadFinding best_finding(const HeadTrial& trial, const std::vector<Reading>& readings,
                         const std::vector<View>& views) {
  HeadFinding best{.verdict = HeadVerdict::no_evidence};

  for (const Reading& reading : readings) {
    HeadFinding finding = Judge(trial, reading, views).finding();
    if (finding.verdict == HeadVerdict::found && best.verdict == HeadVerdict::found &&
        finding.disagreement < 1.5 * best.disagreement) {
      best.task.labels = finding.task.labels = {};
      return {.verdict = HeadVerdict::undecided,
              .words = text("the model has a raw head, but the photos do not decide how to read "
                            "its columns; state one of these with --task:\n  {}\n  {}",
                            task_line(best.task), task_line(finding.task))};
    }

    if (finding.verdict > best.verdict) best = std::move(finding);
  }
  return best;
}

}  // namespace

bool could_be_head(const std::vector<TensorSpec>& outputs, Size input_size) {
  return !find_arrangements(outputs, input_size, {}).empty();
}

HeadFinding find_head(const HeadTrial& trial) {
  if (!could_be_head(trial.outputs, trial.input_size)) {
    return {.words = "the shapes of the model's outputs fit no grids of a raw head"};
  }
  const auto photos = static_cast<int>(trial.photos.size());
  if (photos > 0 && trial.photos[0].shape.at(0) != 1) {
    return {.words = "a raw head is decoded only for a batch of 1; export the model with that"};
  }
  std::vector<View> views;
  std::vector<Arrangement> arrangements;
  std::vector<Reading> readings;
  // One or two photos may show too little, so their altered copies count from the start.
  const bool few = photos <= 2;
  for (int seen = 0; seen < photos;) {
    for (const int end = std::min(seen + photos_in_a_round, photos); seen < end; ++seen) {
      views.push_back(run_view(trial, seen, {}));
    }
    if (few) {
      add_altered_views(trial, photos == 1 ? std::vector{0} : std::vector{0, 1},
                        usual_altered_views, views);
    }
    std::vector<Arrangement> latest = find_arrangements(trial.outputs, trial.input_size, views);
    std::vector<Reading> found = find_readings(trial, latest, views);
    if (found.empty()) continue;
    // Moving a vector leaves its elements in place, so the readings still point at them.
    arrangements = std::move(latest);
    readings = std::move(found);
    if (total_evidence(readings[0]) >= enough_evidence) break;
  }
  if (readings.empty()) {
    return {.verdict = HeadVerdict::no_evidence,
            .words =
                "the model's outputs have the shapes of a raw head, but on these photos no "
                "neighbouring cells agree on an object; use photos of what it detects, check the "
                "preprocessing, or state the head with --task (docs/reference/heads.md)"};
  }
  const std::vector<int> best = best_photos(readings[0]);
  if (!few) add_altered_views(trial, best, usual_altered_views, views);
  HeadFinding finding = best_finding(trial, readings, views);
  // More views give each test more pairs. What it takes to pass a test stays the same.
  if (finding.verdict == HeadVerdict::undecided &&
      add_altered_views(trial, best, most_altered_views, views)) {
    HeadFinding second = best_finding(trial, readings, views);
    if (second.verdict == HeadVerdict::found) return second;
  }
  return finding;
}

}  // namespace amble::infer
