#include "cli/reports/plan_report.h"

#include <algorithm>
#include <numeric>

#include "base/placement.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "formats/vendors.h"
#include "plan/names.h"
#include "plan/spec_json.h"

namespace amble::cli {
namespace {

using json::Json;
using plan::Plan;
using plan::Stage;
using plan::StageKind;

bool has_fixed_size(const TensorSpec& tensor) {
  return std::ranges::count(tensor.shape, -1) == 0;
}

// Tensors of a size that is not known count as nothing.
std::int64_t bytes_of(const Plan& plan, const std::vector<std::string>& names) {
  std::vector<TensorSpec> tensors = plan.tensors_named(names);
  std::erase_if(tensors, [](const TensorSpec& tensor) { return !has_fixed_size(tensor); });
  const std::vector<std::int64_t> sizes = map_buffers(tensors).sizes;
  return std::reduce(sizes.begin(), sizes.end());
}

std::string tensor_text(const TensorSpec& tensor) {
  std::string line =
      text("{}: {} {}", tensor.name, type_name(tensor.type), shape_text(tensor.shape));
  const Quantization& q = tensor.quantization;
  if (q.scales.size() == 1) {
    line += text(", scale {:.6g}, zero point {}", q.scales[0],
                 q.zero_points.empty() ? 0 : q.zero_points[0]);
  }
  if (q.scales.size() > 1) line += text(", {} scales", q.scales.size());
  if (!tensor.buffer.empty()) return line + text(", in buffer '{}'", tensor.buffer);
  return has_fixed_size(tensor) ? line + text(", {} bytes", buffer_size(tensor)) : line;
}

std::string format_of(const Stage& stage) {
  return stage.kind == StageKind::graph ? "onnx" : stage.format;
}

std::string stage_text(const Plan& plan, const Stage& stage) {
  const std::string format = format_of(stage);
  std::vector<std::string> lines = {
      text("stage {} ({}{}): {} bytes in, {} bytes out", stage.name,
           formats::processor_name(plan, stage), format.empty() ? "" : ", " + format,
           bytes_of(plan, stage.inputs), bytes_of(plan, stage.outputs))};
  for (const std::string& name : stage.inputs) {
    if (std::ranges::count(stage.inputs, name) == 1) continue;
    lines.push_back(text("takes the bytes of {} twice: give it a copy as its second input", name));
    break;
  }
  for (const std::string& name : stage.outputs) lines.push_back(tensor_text(plan.tensor(name)));
  return join(lines, "\n  ");
}

std::string preprocessing_text(const Preprocessing& p) {
  return text("photo: {}x{}, {}, {}, mean {},{},{}, std {},{},{}{}", p.size.width, p.size.height,
              fit_names.at(static_cast<int>(p.fit)),
              plan::color_names.at(static_cast<int>(p.color)), p.mean[0], p.mean[1], p.mean[2],
              p.std[0], p.std[1], p.std[2],
              p.channels.empty() ? "" : ", with the preamble folded in");
}

std::map<std::string, int> stages_by_processor(const Plan& plan) {
  std::map<std::string, int> counts;
  for (const Stage& stage : plan.stages) {
    ++counts[std::string(formats::processor_name(plan, stage))];
  }
  return counts;
}

}  // namespace

Json plan_json(const Plan& plan) {
  Json stages = Json::array();
  for (const Stage& stage : plan.stages) {
    stages.push(Json::object({{"name", stage.name},
                              {"kind", plan::stage_kind_names.at(static_cast<int>(stage.kind))},
                              {"processor", formats::processor_name(plan, stage)},
                              {"format", format_of(stage)},
                              {"inputs", stage.inputs},
                              {"outputs", stage.outputs},
                              {"bytes_in", bytes_of(plan, stage.inputs)},
                              {"bytes_out", bytes_of(plan, stage.outputs)}}));
  }
  Json tensors = Json::array();
  for (const TensorSpec& tensor : plan.tensors) {
    Json entry = plan::spec_to_json(tensor);
    if (has_fixed_size(tensor)) entry.set("bytes", buffer_size(tensor));
    tensors.push(std::move(entry));
  }
  Json processors = Json::object();
  for (const auto& [name, count] : stages_by_processor(plan)) processors.set(name, count);
  Json json = Json::object({{"name", plan.name},
                            {"target", plan.target},
                            {"processors", processors},
                            {"inputs", plan.inputs},
                            {"outputs", plan.outputs},
                            {"stages", stages},
                            {"tensors", tensors}});
  if (const std::optional<int> batch = formats::stated_batch(plan)) {
    json.set("actual_batch_size", *batch);
  }
  if (plan.preprocessing) {
    json.set("preprocessing", plan::preprocessing_to_json(*plan.preprocessing));
  }
  if (plan.postamble) json.set("postamble", Json::parse(plan.postamble->as_spec(), "postamble"));
  return json;
}

std::string plan_text(const Plan& plan) {
  std::vector<std::string> counts;
  for (const auto& [name, count] : stages_by_processor(plan)) {
    counts.push_back(text("{} {}", count, name));
  }
  std::vector<std::string> lines = {text("{}{}; stages: {}", plan.name,
                                         plan.target.empty() ? "" : ", for " + plan.target,
                                         join(counts))};
  if (const std::optional<int> batch = formats::stated_batch(plan)) {
    lines[0] += text("; batch {}", *batch);
  }
  if (plan.preprocessing) lines.push_back(preprocessing_text(*plan.preprocessing));
  for (const std::string& name : plan.inputs) {
    lines.push_back("input " + tensor_text(plan.tensor(name)));
  }
  for (const Stage& stage : plan.stages) lines.push_back(stage_text(plan, stage));
  lines.push_back("outputs: " + join(plan.outputs));
  if (plan.postamble) lines.push_back("postamble: " + plan.postamble->as_spec());
  return join(lines, "\n");
}

}  // namespace amble::cli
