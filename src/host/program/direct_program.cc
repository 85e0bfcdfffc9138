#include "host/program/direct_program.h"

#include <algorithm>

#include "host/program/builder.h"
#include "host/program/score_columns.h"
#include "host/program/selector.h"

namespace amble::host {
namespace {

Sheet loading(const Task& task, const ByRole<Cells>& cells,
              const std::vector<NamedShape>& tensors) {
  Builder builder;
  ByRole<std::vector<Value>> columns;
  for (std::size_t role = 0; role < cells.items.size(); ++role) {
    const Cells& part = cells.items[role];
    if (part.columns.empty()) continue;
    const auto input = std::ranges::find(tensors, part.tensor, &NamedShape::name) - tensors.begin();
    const Index rows = builder.indices().intern(part.rows);
    for (const std::int32_t column : part.columns) {
      columns.items[role].push_back(builder.load(static_cast<int>(input), rows + column));
    }
  }
  if (task.kind == TaskKind::detect) make_class_scores(task, builder, columns);
  const Pattern rows = counting(std::ssize(cells[Role::scores].rows));
  return {static_cast<std::int32_t>(rows.size()), {builder.finish(rows, columns)}};
}

}  // namespace

std::vector<Tap> identity_taps(std::int64_t size) {
  std::vector<Tap> taps;
  taps.reserve(size);
  for (std::int32_t i = 0; i < size; ++i) taps.push_back({i, i, 0});
  return taps;
}

RowProgram direct_program(const Task& task, const std::vector<NamedShape>& tensors) {
  RowProgram program{.task = task.kind, .inputs = tensors};
  for (TensorCells& tensor : tensor_cells(task, tensors)) {
    tensor.sheet.values = loading({}, {{tensor.cells}}, tensors);
    program.tensors.push_back(std::move(tensor.sheet));
  }
  switch (task.kind) {
    case TaskKind::detect:
      program.detections = loading(task, detection_cells(task, tensors), tensors);
      break;
    case TaskKind::segment:
      program.row_taps = identity_taps(program.tensors[0].shape[1]);
      program.column_taps = identity_taps(program.tensors[0].shape[2]);
      program.holds_labels = !task.classes.empty();
      break;
    case TaskKind::classify:
    case TaskKind::raw:
      break;
  }
  return program;
}

}  // namespace amble::host
