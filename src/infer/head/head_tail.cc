#include "infer/head/head_tail.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"
#include "infer/head/checked_head.h"
#include "infer/head/graph_writer.h"
#include "infer/head/match_outputs.h"

namespace amble::infer {
namespace {

using Kind = Formula::Kind;

// Values have the shape [1, rows, columns], or [1, rows, points, 2] while they are positions.
// There is a row for each box of each cell of each grid.
class TailWriter {
 public:
  TailWriter(const Task& task, const std::vector<TensorSpec>& outputs, Size input_size)
      : task_(task),
        outputs_(outputs),
        input_size_(input_size),
        head_(check_head(task, input_size)),
        matched_(match_outputs(*task.head, head_, outputs)),
        writer_(outputs) {
    for (const Grid& grid : head_.grids) rows_ += grid.cells() * grid.boxes;
  }

  HeadTail write() {
    Task task{.kind = TaskKind::detect, .nms = task_.nms, .labels = task_.labels};
    const std::string angle = head_.count(Role::angle) > 0 ? decoded(Role::angle) : "";
    task.boxes = selector(boxes(angle), "boxes");
    task.scores = selector(scores(), "scores");
    if (head_.count(Role::objectness) > 0) {
      task.objectness = selector(decoded(Role::objectness), "objectness");
    }
    if (!angle.empty()) task.angle = selector(angle, "angle");
    if (head_.count(Role::keypoints) > 0) {
      task.keypoints = selector(keypoints(), "keypoints");
      task.keypoint_size = task_.keypoint_size;
    }
    if (matched_.prototypes) {
      task.mask_coefficients = selector(decoded(Role::masks), "mask_coefficients");
      std::string planes = outputs_[matched_.prototypes->output].name;
      if (matched_.prototypes->channels_last) planes = writer_.transpose(planes, {0, 3, 1, 2});
      task.mask_prototypes = writer_.output(planes, "decoded_prototypes");
    }
    return {writer_.finished(), std::move(task), input_size_};
  }

 private:
  std::string selector(const std::string& value, const std::string& name) {
    return writer_.output(value, "decoded_" + name) + "[0, *, :]";
  }

  // The part as [1, cells, values].
  std::string cells_of(const GridPart& part, const Grid& grid) {
    const RowAxis& axis = part.axis;
    const std::int64_t rows = grid.cells() * part.rows_per_cell;
    std::string value =
        writer_.reshape(outputs_[part.output].name, {1, axis.before, axis.rows, axis.after});
    if (rows != axis.rows) value = writer_.slice(value, 2, part.first_row, rows);
    if (axis.before > 1) value = writer_.transpose(value, {0, 2, 1, 3});
    if (part.rows_per_cell > 1 && part.order == HeadRows::by_anchor) {
      value = writer_.reshape(value, {1, part.rows_per_cell, grid.cells(), axis.row_length()});
      value = writer_.transpose(value, {0, 2, 1, 3});
    }
    return writer_.reshape(value, {1, grid.cells(), part.values_per_cell()});
  }

  std::string raw_on_grid(const RolePlace& place, int g) {
    const Grid& grid = head_.grids[g];
    const GridPart& part = matched_.parts[place.kind][g];
    const auto [entry, is_new] = cells_.try_emplace({place.kind, g});
    if (is_new) entry->second = cells_of(part, grid);
    const std::int64_t rows = grid.cells() * grid.boxes;
    const std::int64_t width = column_count(head_.kinds[place.kind]);
    const ColumnRun& run = place.run;
    if (part.values_per_cell() == width * grid.boxes) {
      const std::string each_box = writer_.reshape(entry->second, {1, rows, width});
      return writer_.slice(each_box, 2, place.first, run.count);
    }
    // The run either repeats for each box of the cell, or is shared by them.
    const std::string value = writer_.slice(entry->second, 2, place.first, run.count * run.repeats);
    const std::vector<std::string> copies(grid.boxes / run.repeats, value);
    return writer_.reshape(writer_.concat(copies, 2), {1, rows, run.count});
  }

  std::string raw(Role role) {
    std::vector<std::string> grids;
    grids.reserve(head_.grids.size());
    for (int g = 0; g < std::ssize(head_.grids); ++g) {
      grids.push_back(raw_on_grid(head_.roles.at(role), g));
    }
    return writer_.concat(grids, 1);
  }

  // The x and y of `name` for each row.
  std::string table(Kind name) {
    if (tables_.contains(name)) return tables_[name];
    const std::vector<float>& anchors = task_.head->anchors;
    std::vector<double> values;
    values.reserve(2 * rows_);
    for (const Grid& grid : head_.grids) {
      const int first = first_anchor(head_.grids, grid);
      for (int row = 0; row < grid.cells() * grid.boxes; ++row) {
        const int cell = row / grid.boxes;
        const int anchor = 2 * (first + row % grid.boxes);
        std::pair<double, double> pair(grid.stride, grid.stride);
        if (name == Kind::cell) pair = {cell % grid.width, cell / grid.width};
        if (name == Kind::anchor) pair = {anchors[anchor], anchors[anchor + 1]};
        if (name == Kind::grid) pair = {grid.width, grid.height};
        if (name == Kind::input) pair = {input_size_.width, input_size_.height};
        values.insert(values.end(), {pair.first, pair.second});
      }
    }
    return tables_[name] = writer_.floats({1, rows_, 1, 2}, values);
  }

  std::string apply(const Formula& formula, const std::string& p) {
    std::vector<std::string> operands;
    operands.reserve(formula.operands.size());
    for (const Formula& operand : formula.operands) operands.push_back(apply(operand, p));
    switch (formula.kind) {
      case Kind::number:
        return writer_.floats({}, {formula.number});
      case Kind::p:
        return p;
      case Kind::add:
        return writer_.node("Add", operands);
      case Kind::subtract:
        return writer_.node("Sub", operands);
      case Kind::multiply:
        return writer_.node("Mul", operands);
      case Kind::divide:
        return writer_.node("Div", operands);
      case Kind::exp:
        return writer_.node("Exp", operands);
      case Kind::sigmoid:
        return writer_.node("Sigmoid", operands);
      case Kind::softmax:
        return writer_.node("Softmax", operands);
      case Kind::sqrt:
        return writer_.node("Sqrt", operands);
      case Kind::square:
        return writer_.node("Mul", {operands[0], operands[0]});
      case Kind::tanh:
        return writer_.node("Tanh", operands);
      default:
        return table(formula.kind);
    }
  }

  std::string apply(const std::string& key, const std::string& p) {
    return apply(head_.formulas.at(key), p);
  }

  std::string decoded(Role role) { return apply(std::string(role_name(role)), raw(role)); }

  // Columns that are pairs of coordinates, as [1, rows, count, 2] with x first.
  std::string points(const std::string& columns, std::int64_t count) {
    std::string pairs = writer_.reshape(columns, {1, rows_, count, 2});
    if (!task_.head->y_first) return pairs;
    return writer_.concat({writer_.slice(pairs, 3, 1, 1), writer_.slice(pairs, 3, 0, 1)}, 3);
  }

  std::string mean_bins(const std::string& columns) {
    const std::int64_t bins = head_.count(Role::box) / 4;
    std::vector<double> places(bins);
    std::iota(places.begin(), places.end(), 0);
    const std::string weights = apply("bins", writer_.reshape(columns, {1, rows_, 4, bins}));
    return writer_.sum(writer_.node("Mul", {weights, writer_.floats({bins}, places)}), 3);
  }

  std::string rotated(const std::string& point, const std::string& angle) {
    const std::string turn = writer_.reshape(angle, {1, rows_, 1, 1});
    const std::string minus_y =
        writer_.node("Mul", {writer_.slice(point, 3, 1, 1), writer_.floats({}, {-1})});
    const std::string across = writer_.concat({minus_y, writer_.slice(point, 3, 0, 1)}, 3);
    return writer_.node("Add", {writer_.node("Mul", {point, writer_.node("Cos", {turn})}),
                                writer_.node("Mul", {across, writer_.node("Sin", {turn})})});
  }

  // The sides of an oriented box are measured along its own axes.
  std::vector<std::string> centre_and_size_from_sides(const std::string& angle) {
    std::string columns = raw(Role::box);
    if (task_.head->encoding == HeadEncoding::distributions) columns = mean_bins(columns);
    const std::string sides = apply("sides", points(columns, 2));
    const std::string before = writer_.slice(sides, 2, 0, 1);
    const std::string after = writer_.slice(sides, 2, 1, 1);
    std::string shift =
        writer_.node("Mul", {writer_.node("Sub", {after, before}), writer_.floats({}, {0.5})});
    if (!angle.empty()) shift = rotated(shift, angle);
    return {writer_.node("Add", {apply("centre", ""), shift}),
            writer_.node("Add", {before, after})};
  }

  std::string boxes(const std::string& angle) {
    std::vector<std::string> halves;
    if (measures_sides(task_.head->encoding)) {
      halves = centre_and_size_from_sides(angle);
    } else if (head_.count(Role::box) == 0) {
      halves = {apply("centre", points(raw(Role::centre), 1)),
                apply("size", points(raw(Role::size), 1))};
    } else {
      const std::string both = points(raw(Role::box), 2);
      halves = {apply("centre", writer_.slice(both, 2, 0, 1)),
                apply("size", writer_.slice(both, 2, 1, 1))};
    }
    return writer_.reshape(writer_.concat(halves, 2), {1, rows_, 4});
  }

  // The background takes part in a softmax, but is no class.
  std::string scores() {
    if (head_.count(Role::background) == 0) return decoded(Role::scores);
    const std::string all = writer_.concat({raw(Role::background), raw(Role::scores)}, 2);
    return writer_.slice(apply("scores", all), 2, 1, head_.count(Role::scores));
  }

  std::string keypoints() {
    const std::int64_t size = task_.keypoint_size;
    const std::int64_t count = head_.count(Role::keypoints) / size;
    const std::string all = writer_.reshape(raw(Role::keypoints), {1, rows_, count, size});
    std::vector<std::string> parts = {
        apply("keypoints", points(writer_.slice(all, 3, 0, 2), count))};
    if (size == 3) parts.push_back(apply("keypoint_scores", writer_.slice(all, 3, 2, 1)));
    return writer_.reshape(writer_.concat(parts, 3), {1, rows_, count * size});
  }

  const Task& task_;
  const std::vector<TensorSpec>& outputs_;
  Size input_size_;
  CheckedHead head_;
  MatchedOutputs matched_;
  GraphWriter writer_;
  std::int64_t rows_ = 0;
  std::map<std::pair<int, int>, std::string> cells_;  // By kind and grid.
  std::map<Kind, std::string> tables_;
};

bool fits(const Task& task, const std::vector<TensorSpec>& outputs, Size input_size) {
  try {
    match_outputs(*task.head, check_head(task, input_size), outputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// One of the outputs' planes is the finest grid.
Size input_size_from_planes(const Task& task, const std::vector<TensorSpec>& outputs) {
  const int finest = std::ranges::min(check_head(task, {1, 1}).grids, {}, &Grid::stride).stride;
  std::vector<Size> sizes;
  for (const TensorSpec& output : outputs) {
    for (const RowAxis& axis : row_axes(output.shape)) {
      const std::int64_t longest = std::max(axis.plane.width, axis.plane.height);
      if (!axis.is_plane() || longest * finest > limits::image_side) continue;
      const Size size{axis.plane.width * finest, axis.plane.height * finest};
      if (std::ranges::count(sizes, size) == 0 && fits(task, outputs, size)) sizes.push_back(size);
    }
  }
  if (sizes.size() != 1) {
    fail(ErrorCode::bad_task,
         "the head's strides and the shapes of the outputs do not tell the size of the network's "
         "input; give that size");
  }
  return sizes[0];
}

}  // namespace

HeadTail make_head_tail(const Task& task, const std::vector<TensorSpec>& outputs, Size input_size) {
  for (const TensorSpec& output : outputs) element_count(output.shape, output.name);
  if (input_size.width < 1 || input_size.height < 1) {
    input_size = input_size_from_planes(task, outputs);
  }
  return TailWriter(task, outputs, input_size).write();
}

}  // namespace amble::infer
