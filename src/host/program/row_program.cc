#include "host/program/row_program.h"

#include <algorithm>

#include "amble/results.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/shape.h"

namespace amble::host {
namespace {

using kernels::Op;

void require(bool condition, std::string_view part) {
  if (condition) return;
  fail(ErrorCode::bad_model,
       "the row program is damaged in its {}; compile or convert the model again", part);
}

// For what a sound model can ask too.
void require_at_most(std::int64_t count, std::int64_t limit, std::string_view tensor,
                     std::string_view unit) {
  if (count <= limit) return;
  fail(ErrorCode::limit, "tensor '{}' has {} {}, past the limit of {}; export a model with fewer",
       tensor, count, unit, limit);
}

bool within(std::int64_t index, std::size_t size) {
  return index >= 0 && index < static_cast<std::int64_t>(size);
}

class Verifier {
 public:
  explicit Verifier(const RowProgram& program) : program_(program) {}

  void check() {
    for (const NamedShape& port : program_.inputs) {
      require_at_most(std::ssize(port.shape), limits::rank, port.name, "axes");
      input_sizes_.push_back(element_count(port.shape, port.name));
    }
    for (const Reduction& reduction : program_.reductions) {
      check(reduction.terms);
      require(kernels::operand_count(reduction.op) == 2, "reductions");
      require(reduction.terms.width(Role::scores) == 1, "reductions");
      ++known_reductions_;
    }
    for (const TensorSheet& tensor : program_.tensors) check(tensor);
    switch (program_.task) {
      case TaskKind::detect:
        check_detections();
        break;
      case TaskKind::classify:
        require(program_.tensors.size() == 1, "outputs");
        break;
      case TaskKind::segment:
        check_segmentation();
        break;
      case TaskKind::raw:
        break;
    }
  }

 private:
  void check(const Segment& segment) const {
    const std::size_t rows = segment.rows.size();
    require(rows > 0, "rows");
    std::vector<std::int64_t> highest;
    for (const Pattern& pattern : segment.patterns) {
      require(pattern.size() == rows && std::ranges::min(pattern) == 0, "patterns");
      highest.push_back(std::ranges::max(pattern));
    }
    for (const auto& table : segment.tables) require(table.size() == rows, "tables");
    for (std::size_t place = 0; place < segment.code.size(); ++place) {
      const Instruction& instruction = segment.code[place];
      const auto [first, pattern, offset] = instruction.arguments;
      for (const Value value : instruction.operands()) require(within(value, place), "code");
      if (instruction.op == Op::table) require(within(first, segment.tables.size()), "code");
      if (instruction.op == Op::reduced) require(within(first, known_reductions_), "code");
      if (instruction.op != Op::load) continue;
      require(within(first, input_sizes_.size()) && within(pattern, highest.size()), "loads");
      require(offset >= 0 && offset + highest[pattern] < input_sizes_[first], "loads");
    }
    for (const std::vector<Value>& role : segment.columns.items) {
      for (const Value value : role) require(within(value, segment.code.size()), "columns");
    }
  }

  void check(const Sheet& sheet) const {
    require(!sheet.segments.empty(), "rows");
    std::vector<std::int32_t> rows;
    for (const Segment& segment : sheet.segments) {
      check(segment);
      require(std::ranges::is_sorted(segment.rows), "rows");
      rows.insert(rows.end(), segment.rows.begin(), segment.rows.end());
      const auto same_size = [](const auto& a, const auto& b) { return a.size() == b.size(); };
      require(std::ranges::equal(segment.columns.items, sheet.segments[0].columns.items, same_size),
              "columns");
    }
    std::ranges::sort(rows);
    require(std::ssize(rows) == sheet.rows, "rows");
    for (std::int32_t row = 0; row < sheet.rows; ++row) require(rows[row] == row, "rows");
    require(sheet.width(Role::scores) > 0, "columns");
    element_count({sheet.rows, sheet.width(Role::scores)});
  }

  void check(const TensorSheet& tensor) const {
    check(tensor.values);
    require(tensor.column_axis == -1 || within(tensor.column_axis, tensor.shape.size()), "outputs");
    const std::int64_t columns = tensor.column_axis < 0 ? 1 : tensor.shape[tensor.column_axis];
    require(columns == tensor.values.width(Role::scores), "outputs");
    require(columns * tensor.values.rows == element_count(tensor.shape, tensor.name), "outputs");
  }

  void require_one_image() const {
    require(program_.tensors.size() == 1, "outputs");
    const TensorSheet& image = program_.tensors[0];
    require(image.shape.size() == 3 && image.column_axis == 0, "outputs");
  }

  void check_detections() const {
    const Sheet& sheet = program_.detections;
    check(sheet);
    const Selection& selection = program_.selection;
    require(selection.rows >= 0 && selection.pairs >= 0, "selection");
    require(sheet.width(Role::boxes) == 4, "columns");
    require(sheet.width(Role::objectness) <= 1 && sheet.width(Role::angle) <= 1, "columns");
    const int classes = sheet.width(Role::classes);
    require(classes == 0 || classes == sheet.width(Role::scores), "columns");
    if (sheet.width(Role::coefficients) == 0) return;
    require_one_image();
    require(program_.tensors[0].shape[0] == sheet.width(Role::coefficients), "prototypes");
    require(program_.tensors[0].values.segments.size() == 1, "prototypes");
  }

  void check(const std::vector<Tap>& taps, std::size_t size) const {
    require(!taps.empty(), "resize");
    require_at_most(std::ssize(taps), limits::image_side, program_.tensors[0].name,
                    "pixels a side");
    for (const Tap& tap : taps) {
      require(within(tap.first, size) && within(tap.second, size), "resize");
      require(tap.weight >= 0 && tap.weight <= 1, "resize");
    }
  }

  void check_segmentation() const {
    require_one_image();
    const Shape& shape = program_.tensors[0].shape;
    require_at_most(shape[0], Results::no_class - 1, program_.tensors[0].name, "classes");
    check(program_.row_taps, shape[1]);
    check(program_.column_taps, shape[2]);
  }

  const RowProgram& program_;
  std::vector<std::int64_t> input_sizes_;
  std::size_t known_reductions_ = 0;
};

}  // namespace

std::vector<bool> needed_by(std::span<const Instruction> code, std::span<const Value> roots) {
  std::vector<bool> needed(code.size());
  for (const Value root : roots) needed[root] = true;
  for (std::size_t place = code.size(); place-- > 0;) {
    if (!needed[place]) continue;
    for (const Value operand : code[place].operands()) needed[operand] = true;
  }
  return needed;
}

void verify(const RowProgram& program) {
  Verifier(program).check();
}

}  // namespace amble::host
