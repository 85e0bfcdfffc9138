#include <algorithm>

#include "base/shape.h"
#include "base/strings.h"
#include "fuse/fuse.h"
#include "fuse/trace_tail.h"
#include "infer/infer.h"

namespace amble::infer {
namespace {

using host::NamedShape;

std::string declaration(ElementType type, const Shape& shape, std::string_view name) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : shape) {
    extents.push_back(extent < 0 ? "?" : std::to_string(extent));
  }
  std::string_view spelling = type_name(type);
  if (type == ElementType::float32) spelling = "float";
  if (type == ElementType::float64) spelling = "double";
  if (shape.empty()) return text("{} {}", spelling, name);
  return text("{}[{}] {}", spelling, join(extents, ","), name);
}

// The strides of the grids that the outputs lie on, or the usual three.
std::string likely_strides(const std::vector<NamedShape>& ports, Size input) {
  std::vector<std::string> strides;
  for (std::int64_t stride = 2; stride <= 128 && input.height >= stride; stride *= 2) {
    const std::int64_t height = divide_up(input.height, stride);
    const std::int64_t width = divide_up(input.width, stride);
    const auto on_grid = [&](const NamedShape& port) {
      const Shape grid = {height, width};
      return !std::ranges::search(port.shape, grid).empty() ||
             (port.shape.size() == 3 && std::ranges::count(port.shape, height * width) > 0);
    };
    if (std::ranges::any_of(ports, on_grid)) strides.push_back(std::to_string(stride));
  }
  return strides.empty() ? "8, 16, 32" : join(strides);
}

}  // namespace

std::string tail_template(const graph::Graph& graph, Size input_size) {
  const std::vector<NamedShape> ports = fuse::shapes_of(graph, graph.outputs);
  std::vector<std::string> lines = {
      "# A tail to start from. Its inputs are the model's outputs, in order:"};
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    lines.push_back(text("#   head{} is '{}'", i, printable(ports[i].name)));
    const ElementType type = ports[i].type;
    inputs.push_back(declaration(type, ports[i].shape, text("head{}", i)));
    outputs.push_back(declaration(type, ports[i].shape, text("decoded{}", i)));
  }
  lines.emplace_back(R"(<ir_version: 9, opset_import: ["" : 18, "amble" : 1]>)");
  lines.push_back(
      text("tail ({})\n  => ({}) {{", join(inputs, ",\n      "), join(outputs, ",\n      ")));
  lines.emplace_back("  # The x and y of each row's cell [N,2], and its stride [N,1]:");
  lines.push_back(
      text("  # cell, stride = amble.Grid<strides = [{}]>()", likely_strides(ports, input_size)));
  for (std::size_t i = 0; i < ports.size(); ++i) {
    lines.push_back(text("  decoded{0} = Identity(head{0})", i));
  }
  lines.emplace_back("}");
  return join(lines, "\n");
}

}  // namespace amble::infer
