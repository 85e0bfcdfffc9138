#include "host/program/selector.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/shape.h"
#include "base/strings.h"

namespace amble::host {
namespace {

std::string_view trimmed(std::string_view part) {
  const std::size_t first = part.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return part.substr(first, part.find_last_not_of(" \t") - first + 1);
}

std::vector<std::string_view> split(std::string_view list, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(separator, start), list.size());
    parts.push_back(trimmed(list.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

// Every sum of an entry of `outer` and a multiple of `stride`, with the multiples running fastest.
Pattern crossed(const Pattern& outer, const Pattern& indices, std::int64_t stride) {
  Pattern result;
  result.reserve(outer.size() * indices.size());
  for (const std::int32_t base : outer) {
    for (const std::int64_t index : indices) {
      result.push_back(static_cast<std::int32_t>(base + index * stride));
    }
  }
  return result;
}

Pattern slice_indices(std::int64_t begin, std::int64_t end, std::int64_t step) {
  Pattern indices;
  for (std::int64_t i = begin; step > 0 ? i < end : i > end; i += step) {
    indices.push_back(static_cast<std::int32_t>(i));
  }
  return indices;
}

class Selector {
 public:
  Selector(std::string_view key, std::string_view selector, const std::vector<NamedShape>& outputs)
      : key_(key), selector_(trimmed(selector)) {
    // A name may itself hold brackets, so the whole text is tried first.
    port_ = find(outputs, selector_);
    const std::size_t open = selector_.rfind('[');
    if (port_ == nullptr && open != std::string_view::npos && selector_.ends_with(']')) {
      port_ = find(outputs, trimmed(selector_.substr(0, open)));
      axes_ = split(selector_.substr(open + 1, selector_.size() - open - 2), ',');
    }
    if (port_ == nullptr) refuse(text("names no output; choose from {}", describe(outputs)));
    if (!bare() && axes_.size() != port_->shape.size()) {
      refuse(text("has {} axes, but the output is {}; give an entry for each axis", axes_.size(),
                  shape_text(port_->shape)));
    }
    element_count(port_->shape, port_->name);
  }

  const NamedShape& port() const { return *port_; }
  bool bare() const { return axes_.empty(); }

  Shape row_shape() const {
    Shape shape;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (axes_[axis] == "*") shape.push_back(port_->shape[axis]);
    }
    return shape;
  }

  Cells cells() const {
    Cells result = {port_->name, {0}, {0}};
    const Shape strides = dense_strides(port_->shape);
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      Pattern& part = axes_[axis] == "*" ? result.rows : result.columns;
      part = crossed(part, indices(axes_[axis], port_->shape[axis]), strides[axis]);
    }
    if (result.columns.empty()) refuse("selects nothing; widen its slice");
    return result;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(ErrorCode::bad_task, "the task's \"{}\": \"{}\" {}", key_, selector_, cause);
  }

 private:
  static const NamedShape* find(const std::vector<NamedShape>& outputs, std::string_view name) {
    const auto found = std::ranges::find(outputs, name, &NamedShape::name);
    return found == outputs.end() ? nullptr : &*found;
  }

  std::optional<std::int64_t> number(std::string_view digits) const {
    if (digits.empty()) return std::nullopt;
    std::int32_t value = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(&digits.front(), end, value);
    if (error == std::errc() && stop == end) return value;
    refuse(text("has the entry '{}'; use *, an index, or a slice such as 4:84", digits));
  }

  // As in NumPy: negative numbers count from the end, and slices are cut to the axis.
  Pattern indices(std::string_view entry, std::int64_t extent) const {
    if (entry == "*") return counting(extent);
    const std::vector<std::string_view> parts = split(entry, ':');
    if (parts.size() == 1) {
      const std::int64_t index = number(entry).value_or(extent);
      if (index >= -extent && index < extent) {
        return {static_cast<std::int32_t>(index < 0 ? index + extent : index)};
      }
      refuse(text("has the index '{}' on an axis of {}; choose one inside", entry, extent));
    }
    const std::int64_t step = parts.size() == 3 ? number(parts[2]).value_or(1) : 1;
    if (parts.size() > 3 || step == 0) refuse(text("has the malformed slice '{}'", entry));
    const std::int64_t lowest = step > 0 ? 0 : -1;
    const std::int64_t highest = extent + lowest;
    const auto bound = [&](std::string_view digits, std::int64_t fallback) {
      const std::optional<std::int64_t> given = number(digits);
      if (!given) return fallback;
      return std::clamp(*given < 0 ? *given + extent : *given, lowest, highest);
    };
    return slice_indices(bound(parts[0], step > 0 ? lowest : highest),
                         bound(parts[1], step > 0 ? highest : lowest), step);
  }

  std::string_view key_;
  std::string_view selector_;
  const NamedShape* port_ = nullptr;
  std::vector<std::string_view> axes_;
};

bool compares_scores(const Task& task) {
  return task.background != Background::none || task.activation == ScoreActivation::softmax;
}

void check_columns(const Task& task, const ByRole<Cells>& cells) {
  const auto width = [&](Role role) { return static_cast<int>(cells[role].columns.size()); };
  const auto require = [](bool condition, std::string_view rule) {
    if (!condition) fail(ErrorCode::bad_task, "the task does not fit the model: {}", rule);
  };
  require(width(Role::boxes) == 4,
          text("\"boxes\" selects {} columns; select 4", width(Role::boxes)));
  require(width(Role::scores) > 0, "it has no \"scores\"; select a column for each class");
  require(std::max({width(Role::objectness), width(Role::classes), width(Role::angle)}) <= 1,
          R"("objectness", "classes" and "angle" take one column each; select just one)");
  require(width(Role::classes) == 0 || width(Role::scores) == 1,
          R"(with "classes", "scores" takes one column; select just one)");
  require(
      (task.keypoint_size == 2 || task.keypoint_size == 3) &&
          width(Role::keypoints) % task.keypoint_size == 0,
      text(R"("keypoints" selects {} columns; give a "keypoint_size" of 2 or 3 that divides it)",
           width(Role::keypoints)));
  require(width(Role::scores) > 1 || !compares_scores(task),
          R"(a "background" or a softmax needs two columns of "scores" or more; select them all)");
  require(task.angle.empty() || task.box_format != BoxFormat::yxyx,
          R"(an "angle" turns from x towards y, so it cannot go with "yxyx"; select x first)");
  require(task.mask_prototypes.empty() == task.mask_coefficients.empty(),
          R"(masks need both "mask_coefficients" and "mask_prototypes"; give both)");
}

// The selector that is given, or else the name of the only output.
Selector selector_or_only_output(std::string_view key, const std::string& selector,
                                 const std::vector<NamedShape>& outputs) {
  if (!selector.empty()) return {key, selector, outputs};
  if (outputs.size() == 1) return {key, outputs[0].name, outputs};
  fail(ErrorCode::bad_task, "the task has no \"{}\"; name one of {}", key, describe(outputs));
}

TensorCells class_scores(const Task& task, const std::vector<NamedShape>& outputs) {
  const Selector selector = selector_or_only_output("scores", task.scores, outputs);
  const NamedShape& port = selector.port();
  Cells cells = selector.cells();
  if (selector.bare()) {
    const std::int64_t batch = port.shape.size() > 1 ? port.shape[0] : 1;
    cells.rows = counting(element_count(port.shape) / batch);
  }
  if (cells.rows.size() == 1) std::swap(cells.rows, cells.columns);
  if (cells.columns.size() > 1) selector.refuse("selects a table; select one list of scores");
  if (cells.rows.size() == 1 && compares_scores(task)) {
    selector.refuse(R"(selects one score, but a "background" or a softmax needs two or more)");
  }
  return {cells, {.name = port.name, .shape = {std::ssize(cells.rows)}}};
}

TensorCells image_of(const Selector& selector) {
  const NamedShape& port = selector.port();
  if (selector.bare() && (port.shape.size() == 3 || port.shape.size() == 4)) {
    return image_tensor(port);
  }
  const Shape pixels = selector.row_shape();
  if (pixels.size() != 2) {
    selector.refuse("is not an image; name an NCHW output, or mark its rows and columns with *");
  }
  const Cells cells = selector.cells();
  const Shape shape = {std::ssize(cells.columns), pixels[0], pixels[1]};
  return {cells, {.name = port.name, .shape = shape, .column_axis = 0}};
}

TensorCells prototypes(const Task& task, const std::vector<NamedShape>& outputs) {
  const Selector selector("mask_prototypes", task.mask_prototypes, outputs);
  TensorCells image = image_of(selector);
  const Cells weights = Selector("mask_coefficients", task.mask_coefficients, outputs).cells();
  if (weights.columns.size() != image.cells.columns.size()) {
    selector.refuse(text("has {} channels for {} coefficients; select as many of each",
                         image.cells.columns.size(), weights.columns.size()));
  }
  return image;
}

TensorCells segmentation(const Task& task, const std::vector<NamedShape>& outputs) {
  const auto require = [](bool condition, std::string_view rule) {
    if (!condition) fail(ErrorCode::bad_task, "the segment task is contradictory: {}", rule);
  };
  const bool independent = task.independent_planes.value_or(false);
  require(task.background == Background::none,
          R"(its background is a class like any other; leave out "background")");
  if (task.classes.empty()) {
    TensorCells image = image_of(selector_or_only_output("scores", task.scores, outputs));
    require(task.activation != ScoreActivation::softmax ||
                (!independent && image.cells.columns.size() > 1),
            R"(a softmax needs several planes that compete; use the "activation" "sigmoid")");
    return image;
  }
  require(!independent && task.activation == ScoreActivation::none,
          R"("classes" holds class numbers; leave out "independent_planes" and "activation")");
  const Selector selector("classes", task.classes, outputs);
  TensorCells image = image_of(selector);
  if (image.cells.columns.size() > 1) selector.refuse("has several channels; use \"scores\"");
  return image;
}

}  // namespace

void require_selectors(const Task& task) {
  if (task.head) {
    fail(
        ErrorCode::bad_task,
        R"(the task has a "head", which needs a tail to be made; open the model with load_decoder, )"
        "or convert it to a package first");
  }
  const auto refuse_if = [](bool misplaced, std::string_view key) {
    if (!misplaced) return;
    fail(ErrorCode::bad_task, R"("{}" means nothing to this kind of task; leave it out)", key);
  };
  refuse_if(task.graph_nms && task.kind != TaskKind::detect, "graph_nms");
  refuse_if(task.independent_planes && task.kind != TaskKind::segment, "independent_planes");
  refuse_if(task.activation != ScoreActivation::none && task.kind == TaskKind::raw, "activation");
  refuse_if(task.background != Background::none && task.kind == TaskKind::raw, "background");
}

ByRole<Cells> detection_cells(const Task& task, const std::vector<NamedShape>& outputs) {
  ByRole<Cells> cells;
  const auto select = [&](Role role, std::string_view key, const std::string& written) {
    if (written.empty()) return;
    const Selector selector(key, written, outputs);
    if (selector.row_shape().empty()) selector.refuse("has no row axis; mark it with *");
    cells[role] = selector.cells();
    const Cells& boxes = cells[Role::boxes];
    if (boxes.columns.empty() || cells[role].rows.size() == boxes.rows.size()) return;
    selector.refuse(text("has {} rows, but the boxes have {}; put * on the same axis",
                         cells[role].rows.size(), boxes.rows.size()));
  };
  select(Role::boxes, "boxes", task.boxes);
  select(Role::scores, "scores", task.scores);
  select(Role::objectness, "objectness", task.objectness);
  select(Role::classes, "classes", task.classes);
  select(Role::angle, "angle", task.angle);
  select(Role::keypoints, "keypoints", task.keypoints);
  select(Role::coefficients, "mask_coefficients", task.mask_coefficients);
  check_columns(task, cells);
  return cells;
}

TensorCells whole_tensor(const NamedShape& output) {
  constexpr std::int64_t most_columns = 512;
  const Shape& shape = output.shape;
  const std::int64_t elements = element_count(shape, output.name);
  TensorCells result = {{output.name, {0}, {0}}, {.name = output.name, .shape = shape}};
  std::int64_t shortest = std::min(most_columns + 1, elements);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] <= 1 || shape[axis] >= shortest) continue;
    shortest = shape[axis];
    result.sheet.column_axis = axis;
  }
  const Shape strides = dense_strides(shape);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Pattern& part = axis == result.sheet.column_axis ? result.cells.columns : result.cells.rows;
    part = crossed(part, counting(shape[axis]), strides[axis]);
  }
  return result;
}

TensorCells image_tensor(const NamedShape& output, bool channels_last) {
  const Shape& shape = output.shape;
  if (channels_last && shape.size() == 4) {
    return {
        {output.name, crossed({0}, counting(shape[1] * shape[2]), shape[3]), counting(shape[3])},
        {.name = output.name, .shape = {shape[3], shape[1], shape[2]}, .column_axis = 0}};
  }
  const std::int64_t channels = shape.size() == 4 ? shape[1] : 1;
  const std::int64_t height = shape[shape.size() - 2];
  const std::int64_t pixels = height * shape.back();
  return {{output.name, counting(pixels), crossed({0}, counting(channels), pixels)},
          {.name = output.name, .shape = {channels, height, shape.back()}, .column_axis = 0}};
}

std::vector<TensorCells> tensor_cells(const Task& task, const std::vector<NamedShape>& outputs) {
  std::vector<TensorCells> tensors;
  switch (task.kind) {
    case TaskKind::detect:
      if (task.mask_prototypes.empty() || task.mask_coefficients.empty()) break;
      tensors.push_back(prototypes(task, outputs));
      break;
    case TaskKind::classify:
      tensors.push_back(class_scores(task, outputs));
      break;
    case TaskKind::segment:
      tensors.push_back(segmentation(task, outputs));
      break;
    case TaskKind::raw:
      for (const auto& output : outputs) tensors.push_back(whole_tensor(output));
      break;
  }
  return tensors;
}

std::string describe(const std::vector<NamedShape>& ports) {
  std::vector<std::string> parts;
  parts.reserve(ports.size());
  for (const NamedShape& port : ports) {
    parts.push_back(text("'{}' ({})", port.name, shape_text(port.shape)));
  }
  return join(parts);
}

}  // namespace amble::host
