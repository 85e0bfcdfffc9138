#include "infer/head/checked_head.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/strings.h"

namespace amble::infer {
namespace {

constexpr std::size_t most_stated_grids = 16;
constexpr std::size_t most_kinds = 16;
constexpr std::int64_t most_stated_rows = 1'000'000;

std::vector<int> boxes_per_cell(const Head& head) {
  const std::size_t grids = head.strides.size();
  if (head.boxes_per_cell.size() == grids) return head.boxes_per_cell;
  if (head.boxes_per_cell.size() > 1) {
    fail(ErrorCode::bad_task,
         R"(the head has {} strides, but {} "boxes_per_cell"; give one number, or one for each)",
         grids, head.boxes_per_cell.size());
  }
  int boxes = head.boxes_per_cell.empty() ? 1 : head.boxes_per_cell[0];
  if (head.boxes_per_cell.empty() && !head.anchors.empty()) {
    if (head.anchors.size() % (2 * grids) != 0) {
      fail(ErrorCode::bad_task,
           R"(the head's {} "anchors" numbers are not as many widths and heights for each of its )"
           R"({} grids; check them, or give "boxes_per_cell")",
           head.anchors.size(), grids);
    }
    boxes = static_cast<int>(head.anchors.size() / (2 * grids));
  }
  std::vector<int> each(grids, boxes);
  return each;
}

std::vector<Grid> checked_grids(const Head& head, Size input_size) {
  const std::set<int> strides(head.strides.begin(), head.strides.end());
  if (strides.empty() || strides.size() != head.strides.size() ||
      strides.size() > most_stated_grids || *strides.begin() < 1) {
    fail(ErrorCode::bad_task,
         R"(the head's "strides" must be from 1 to {} different positive numbers; for several )"
         R"(boxes on one grid, give "boxes_per_cell")",
         most_stated_grids);
  }
  const std::vector<int> boxes = boxes_per_cell(head);
  std::vector<Grid> grids;
  grids.reserve(boxes.size());
  std::int64_t rows = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (boxes[i] < 1) fail(ErrorCode::bad_task, R"(the head's "boxes_per_cell" must be positive)");
    grids.push_back(grid_at(head.strides[i], input_size));
    grids.back().boxes = boxes[i];
    rows += std::min(grids.back().cells(), most_stated_rows + 1) * boxes[i];
    if (rows <= most_stated_rows) continue;
    fail(ErrorCode::limit, R"(the head is past the limit of {} boxes; check its "strides")",
         most_stated_rows);
  }
  return grids;
}

void place_roles(CheckedHead& head) {
  for (int kind = 0; kind < std::ssize(head.kinds); ++kind) {
    int first = 0;
    for (const ColumnRun& run : head.kinds[kind]) {
      if (run.role != Role::unused && !head.roles.insert({run.role, {kind, first, run}}).second) {
        fail(ErrorCode::bad_task,
             R"(the head's "columns" name {} twice; list each kind of output once for all grids)",
             role_name(run.role));
      }
      const auto differs = [&](const Grid& grid) { return grid.boxes != run.repeats; };
      if (run.repeats > 1 && std::ranges::any_of(head.grids, differs)) {
        fail(ErrorCode::bad_task,
             R"(the head's "columns" hold '{}', so "boxes_per_cell" must be {})",
             columns_text({run}), run.repeats);
      }
      first += run.count * run.repeats;
    }
  }
}

void check_counts(const CheckedHead& head, const Task& task) {
  const auto require = [](bool met, std::string_view need) {
    if (!met) fail(ErrorCode::bad_task, R"(the head's "columns" need {})", need);
  };
  const int box = head.count(Role::box);
  const bool apart = head.count(Role::centre) + head.count(Role::size) > 0;
  if (task.head->encoding == HeadEncoding::distributions) {
    require(!apart && box >= 8 && box % 4 == 0,
            "a box of 4 times the number of bins, such as 'box 64'");
  } else if (apart && !measures_sides(task.head->encoding)) {
    require(box == 0 && head.count(Role::centre) == 2 && head.count(Role::size) == 2,
            "either 'box 4', or 'centre 2' and 'size 2'");
  } else {
    require(!apart && box == 4, R"('box 4'; for bins, the "encoding" is "distributions")");
  }
  require(head.count(Role::scores) > 0, "scores, with a column for each class");
  for (const Role role : {Role::objectness, Role::background, Role::angle}) {
    require(head.count(role) <= 1, text("'{} 1', or none", role_name(role)));
  }
  const int size = task.keypoint_size;
  require((size == 2 || size == 3) && head.count(Role::keypoints) % size == 0,
          text(R"(keypoints in a multiple of the task's "keypoint_size", which is {})", size));
}

// The formulas that a head with these columns evaluates.
std::set<std::string> needed_formulas(const CheckedHead& head, const Task& task) {
  std::set<std::string> keys = {"centre", measures_sides(task.head->encoding) ? "sides" : "size"};
  if (task.head->encoding == HeadEncoding::distributions) keys.insert("bins");
  for (const Role role :
       {Role::scores, Role::objectness, Role::keypoints, Role::masks, Role::angle}) {
    if (head.count(role) > 0) keys.emplace(role_name(role));
  }
  if (head.count(Role::keypoints) > 0 && task.keypoint_size == 3) keys.insert("keypoint_scores");
  return keys;
}

void check_names(const Formula& formula, const std::string& key, HeadEncoding encoding) {
  using enum Formula::Kind;
  const bool is_place = key == "centre" || key == "size" || key == "sides" || key == "keypoints";
  const bool has_axis =
      formula.uses(cell) || formula.uses(anchor) || formula.uses(grid) || formula.uses(input);
  if (!is_place && (has_axis || formula.uses(stride))) {
    fail(ErrorCode::bad_task, R"(the head's "{}" is no position or size, so it can use only p)",
         key);
  }
  if (formula.uses(softmax) && key != "scores" && key != "bins") {
    fail(ErrorCode::bad_task, R"(the head's "{}" uses softmax, which is for "scores" and "bins")",
         key);
  }
  const bool is_origin = key == "centre" && measures_sides(encoding);
  if (is_origin && formula.uses(p)) {
    fail(ErrorCode::bad_task,
         R"(the head's "centre" is where its distances start, so it cannot use p)");
  }
  if (!is_origin && !formula.uses(p)) {
    fail(ErrorCode::bad_task, R"(the head's "{}" must use p, the value in the output)", key);
  }
}

void read_formulas(CheckedHead& head, const Task& task) {
  const std::set<std::string> needed = needed_formulas(head, task);
  std::map<std::string, std::string> spellings = usual_formulas(task.head->encoding);
  for (const auto& [key, spelling] : task.head->formulas) {
    if (!needed.contains(key)) {
      fail(
          ErrorCode::bad_task,
          R"(the head has a formula for "{}", which its encoding and columns do not use; it uses {})",
          printable(key), join({needed.begin(), needed.end()}));
    }
    spellings[key] = spelling;
  }
  for (const std::string& key : needed) {
    if (!spellings.contains(key)) {
      const char* example = "\"sigmoid(p)\" for logits, or \"p\" for probabilities";
      if (key == "keypoints") example = "\"(p + cell) * stride\", for example";
      if (key == "angle") example = "\"p\" for radians, for example";
      fail(ErrorCode::bad_task, R"(the head needs a formula for "{}": {})", key, example);
    }
    head.formulas[key] = parse_formula(spellings[key], key);
    check_names(head.formulas[key], key, task.head->encoding);
  }
}

void check_anchors(const CheckedHead& head, const std::vector<float>& anchors) {
  const auto uses_anchor = [](const auto& entry) {
    return entry.second.uses(Formula::Kind::anchor);
  };
  if (std::ranges::none_of(head.formulas, uses_anchor)) {
    if (anchors.empty()) return;
    fail(ErrorCode::bad_task,
         R"(the head has anchors, but no formula uses them; leave them out, or change "encoding")");
  }
  if (anchors.empty()) {
    fail(ErrorCode::bad_task,
         R"(the head needs anchors; give their widths and heights in pixels, finest grid first, )"
         R"(as "anchors" or with --anchors)");
  }
  const auto is_size = [](float side) { return std::isfinite(side) && side > 0; };
  const int needed = anchor_count(head.grids);
  if (std::ssize(anchors) != 2 * needed || !std::ranges::all_of(anchors, is_size)) {
    fail(ErrorCode::bad_task,
         "the head's anchors must be {} positive numbers, a width and a height for each of {} "
         "boxes, but {} were given",
         2 * needed, needed, anchors.size());
  }
}

}  // namespace

int CheckedHead::count(Role role) const {
  const auto found = roles.find(role);
  return found == roles.end() ? 0 : found->second.run.count;
}

CheckedHead check_head(const Task& task, Size input_size) {
  ensure(task.head.has_value());
  CheckedHead head{.grids = checked_grids(*task.head, input_size)};
  if (task.head->columns.size() > most_kinds) {
    fail(ErrorCode::limit, R"(the head's "columns" are past the limit of {} kinds of output)",
         most_kinds);
  }
  head.kinds.reserve(task.head->columns.size());
  for (const std::string& columns : task.head->columns) {
    head.kinds.push_back(parse_columns(columns));
  }
  if (!task.head->outputs.empty() && task.head->outputs.size() != head.kinds.size()) {
    fail(ErrorCode::bad_task, R"(the head's "outputs" need a list for each entry of "columns")");
  }
  place_roles(head);
  check_counts(head, task);
  read_formulas(head, task);
  check_anchors(head, task.head->anchors);
  return head;
}

std::map<std::string, std::string> usual_formulas(HeadEncoding encoding) {
  std::map<std::string, std::string> formulas = {{"masks", "p"}};
  switch (encoding) {
    case HeadEncoding::offsets:
      formulas["centre"] = "(p + cell) * stride";
      formulas["size"] = "exp(p) * stride";
      break;
    case HeadEncoding::anchors:
      formulas["centre"] = "(2 * sigmoid(p) - 0.5 + cell) * stride";
      formulas["size"] = "square(2 * sigmoid(p)) * anchor";
      break;
    case HeadEncoding::priors:
      formulas["centre"] = "0.1 * p * anchor + (cell + 0.5) * stride";
      formulas["size"] = "exp(0.2 * p) * anchor";
      break;
    case HeadEncoding::distributions:
      formulas["bins"] = "softmax(p)";
      [[fallthrough]];
    case HeadEncoding::distances:
      formulas["centre"] = "(cell + 0.5) * stride";
      formulas["sides"] = "p * stride";
      break;
  }
  return formulas;
}

}  // namespace amble::infer
