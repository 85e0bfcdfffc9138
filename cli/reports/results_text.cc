#include "cli/reports/results_text.h"

#include "base/shape.h"
#include "base/strings.h"
#include "cli/command.h"

namespace amble::cli {
namespace {

using Names = std::vector<std::string>;

std::string label_of(const Names& labels, int index) {
  const bool named = index >= 0 && index < std::ssize(labels) && !labels[index].empty();
  return named ? labels[index] : text("class {}", index);
}

std::string scored_line(const Results& results, const Names& labels, std::size_t i) {
  std::string line = text("{:<16} {:.3f}", label_of(labels, results.classes[i]), results.scores[i]);
  if (results.boxes.empty()) return line;
  const Box& box = results.boxes[i];
  line += text("  [{:.1f}, {:.1f}, {:.1f}, {:.1f}]", box.x0, box.y0, box.x1, box.y1);
  if (!results.angles.empty()) line += text("  angle {:.3f}", results.angles[i]);
  if (!results.keypoints.empty()) line += text("  {} keypoints", results.keypoint_count);
  if (!results.masks.empty()) line += "  mask";
  return line;
}

}  // namespace

std::string results_text(const Results& results, const Names& labels, const std::string& input,
                         std::int64_t frame) {
  std::vector<std::string> lines = {text("{}, frame {}:", input, frame)};
  if (results.task == TaskKind::detect) {
    const std::size_t count = results.scores.size();
    lines[0] += text(" {} detection{}", count, count == 1 ? "" : "s");
  }
  for (std::size_t i = 0; i < results.scores.size(); ++i) {
    lines.push_back(scored_line(results, labels, i));
  }
  for (const auto& [index, pixels] : region_areas(results)) {
    const double share = 100.0 * pixels / results.class_map.size();
    lines.push_back(text("{:<16} {:.1f}% of the pixels", label_of(labels, index), share));
  }
  for (const Tensor& tensor : results.tensors) {
    lines.push_back(
        text("{}  {} {}", tensor.name, type_name(tensor.type), shape_text(tensor.shape)));
  }
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n  ");
}

}  // namespace amble::cli
