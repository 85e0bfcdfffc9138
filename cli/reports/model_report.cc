#include "cli/reports/model_report.h"

#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "cli/reports/plan_report.h"
#include "formats/task_json.h"

namespace amble::cli {
namespace {

std::vector<std::string> lines_of(const std::string& paragraph) {
  std::vector<std::string> lines;
  for (const auto line : std::views::split(paragraph, '\n')) {
    if (!line.empty()) lines.emplace_back(line.begin(), line.end());
  }
  return lines;
}

std::string task_text(Task task) {
  const std::size_t labels = std::exchange(task.labels, {}).size();
  return to_json(task) + (labels > 0 ? text(", with {} labels", labels) : "");
}

}  // namespace

std::string model_json(const plan::Plan& plan, const std::optional<Task>& task,
                       const DecoderReport& decoder) {
  using json::Json;
  Json json = plan_json(plan);
  json.set("task", task ? formats::task_to_json(*task) : Json());
  json.set("decoder", Json::object({{"fused", decoder.fused ? Json(*decoder.fused) : Json()},
                                    {"explanation", lines_of(decoder.explanation)}}));
  return json.dump();
}

std::string model_text(const plan::Plan& plan, const std::optional<Task>& task,
                       const DecoderReport& decoder) {
  return plan_text(plan) + (task ? "\ntask: " + task_text(*task) : "") + "\ndecoder:\n  " +
         join(lines_of(decoder.explanation), "\n  ");
}

}  // namespace amble::cli
