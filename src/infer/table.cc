#include "infer/table.h"

#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace amble::infer {

std::string Table::select(int begin, int end) const {
  std::vector<std::string> indices(shape.size(), "0");
  indices[row_axis] = "*";
  if (column_axis >= 0) {
    indices[column_axis] = end == begin + 1 ? text("{}", begin) : text("{}:{}", begin, end);
  }
  return text("{}[{}]", name, join(indices));
}

std::vector<Table> tables_in(const std::string& name, const Shape& shape, std::int64_t batch) {
  const int rank = static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 1 && (axis > 0 || shape[0] != batch)) axes.push_back(axis);
  }
  if (axes.size() == 1) return {{name, shape, axes[0]}};
  if (axes.size() != 2) return {};
  if (shape[axes[0]] < shape[axes[1]]) std::swap(axes[0], axes[1]);
  return {{name, shape, axes[0], axes[1]}, {name, shape, axes[1], axes[0]}};
}

}  // namespace amble::infer
