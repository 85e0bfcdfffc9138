#include "plan/plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"

namespace amble::plan {
namespace {

constexpr std::int64_t max_buffer_bytes = std::int64_t{1} << 32;

class PlanChecker {
 public:
  explicit PlanChecker(const Plan& plan) : plan_(plan) {}

  void check() {
    check_counts();
    check_tensors();
    check_reshapes();
    for (const std::string& name : plan_.inputs) write(name, "the list of inputs");
    for (const Stage& stage : plan_.stages) check_stage(stage);
    for (const std::string& name : plan_.outputs) read(name, "the list of outputs");
    for (const host::GateHint& hint : plan_.gate_hints) {
      read(hint.maxima, "a gate hint");
      read(hint.tensor, "a gate hint");
    }
    for (const auto& [name, bytes] : plan_.files) {
      if (!stays_inside(name)) fail(ErrorCode::bad_model, "file '{}' leaves its folder", name);
    }
  }

 private:
  static bool has_open_size(const TensorSpec& tensor) {
    return std::ranges::count(tensor.shape, -1) > 0;
  }

  void check_counts() const {
    std::size_t most = std::max({plan_.tensors.size(), plan_.stages.size(), plan_.outputs.size()});
    for (const Stage& stage : plan_.stages) most = std::max(most, stage.inputs.size());
    if (most <= max_tensors) return;
    fail(ErrorCode::limit, "it has more than the limit of {} tensors or stages", max_tensors);
  }

  void check_tensors() {
    std::map<std::string, std::int64_t> buffers;
    std::int64_t total = 0;
    for (const TensorSpec& tensor : plan_.tensors) {
      if (!tensors_.emplace(tensor.name, &tensor).second) {
        fail(ErrorCode::bad_model, "two tensors are called '{}'", tensor.name);
      }
      if (has_open_size(tensor)) continue;
      const std::int64_t size = buffer_size(checked(tensor));
      std::int64_t& counted = buffers[tensor.buffer.empty() ? tensor.name : tensor.buffer];
      total += std::max<std::int64_t>(size - counted, 0);
      counted = std::max(counted, size);
    }
    if (total <= max_buffer_bytes) return;
    fail(ErrorCode::limit, "its buffers take {} bytes, past the limit of {}", total,
         max_buffer_bytes);
  }

  void check_reshapes() const {
    for (const auto& [name, shape] : plan_.reshapes) {
      const auto tensor = tensors_.find(name);
      if (tensor != tensors_.end() &&
          element_count(shape, name) == element_count(tensor->second->shape, name)) {
        continue;
      }
      fail(ErrorCode::bad_model, "it has no tensor '{}' that can be reshaped to {}", name,
           shape_text(shape));
    }
  }

  void read(const std::string& name, std::string_view reader) const {
    if (written_.contains(name)) return;
    fail(ErrorCode::bad_model, "{} reads tensor '{}', which nothing before it writes", reader,
         name);
  }

  void write(const std::string& name, std::string_view writer) {
    if (!tensors_.contains(name)) {
      fail(ErrorCode::bad_model, "{} names tensor '{}', which is not described", writer, name);
    }
    if (!written_.insert(name).second) {
      fail(ErrorCode::bad_model, "{} writes tensor '{}' a second time", writer, name);
    }
  }

  void check_stage(const Stage& stage) {
    const std::string label = text("stage '{}'", stage.name);
    for (const std::string& name : stage.inputs) read(name, label);
    for (const std::string& name : stage.outputs) write(name, label);
    const bool needs_file = stage.kind == StageKind::graph || !stage.file.empty();
    if (needs_file && !plan_.files.contains(stage.file)) {
      fail(ErrorCode::bad_model, "{} needs the file '{}', which is missing", label, stage.file);
    }
    if (stage.kind == StageKind::graph) return;
    for (const std::string& name : stage.inputs) require_fixed_size(name, label);
    for (const std::string& name : stage.outputs) require_fixed_size(name, label);
    for (const Copy& copy : stage.copies) {
      check_end(copy.from, copy.box, stage.inputs, label);
      check_end(copy.to, copy.box, stage.outputs, label);
    }
  }

  void require_fixed_size(const std::string& name, std::string_view label) const {
    if (!has_open_size(*tensors_.at(name))) return;
    fail(ErrorCode::bad_model, "{} needs a fixed shape for tensor '{}'", label, name);
  }

  void check_end(const CopyEnd& end, const Shape& box, const std::vector<std::string>& ports,
                 std::string_view label) const {
    const TensorSpec view = checked(end.view);
    bool fits = end.port >= 0 && end.port < std::ssize(ports) &&
                buffer_size(view) <= buffer_size(*tensors_.at(ports[end.port])) &&
                box.size() == view.shape.size() &&
                (end.corner.empty() || end.corner.size() == box.size());
    for (std::size_t i = 0; fits && i < box.size(); ++i) {
      const std::int64_t begin = end.corner.empty() ? 0 : end.corner[i];
      fits = begin >= 0 && box[i] > 0 && begin + box[i] <= view.shape[i];
    }
    if (!fits) fail(ErrorCode::bad_model, "{} reaches outside its tensors", label);
  }

  const Plan& plan_;
  std::map<std::string, const TensorSpec*> tensors_;
  std::set<std::string> written_;
};

}  // namespace

const TensorSpec& Plan::tensor(std::string_view tensor_name) const {
  const auto found = std::ranges::find(tensors, tensor_name, &TensorSpec::name);
  if (found == tensors.end()) {
    fail(ErrorCode::bad_model, "model '{}' has no tensor '{}'", name, tensor_name);
  }
  return *found;
}

std::vector<TensorSpec> Plan::tensors_named(const std::vector<std::string>& names) const {
  std::vector<TensorSpec> result;
  result.reserve(names.size());
  for (const std::string& tensor_name : names) result.push_back(tensor(tensor_name));
  return result;
}

const Stage* Plan::tail() const {
  return !stages.empty() && stages.back().kind == StageKind::graph ? &stages.back() : nullptr;
}

std::vector<TensorSpec> Plan::decoder_tensors() const {
  const Stage* graph = tail();
  const auto last = stages.rbegin() + (graph != nullptr ? 1 : 0);
  std::vector<std::string> names;
  if (last != stages.rend() && last->kind == StageKind::device) names = last->outputs;
  const auto add = [&](const std::string& needed) {
    const bool computed = graph != nullptr && std::ranges::count(graph->outputs, needed) > 0;
    if (!computed && std::ranges::count(names, needed) == 0) names.push_back(needed);
  };
  if (graph != nullptr) std::ranges::for_each(graph->inputs, add);
  std::ranges::for_each(outputs, add);
  return tensors_named(names);
}

void rename_tensors(Plan& plan, const std::map<std::string, std::string>& new_names) {
  const auto rename = [&](std::string& name) {
    if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
  };
  for (TensorSpec& tensor : plan.tensors) rename(tensor.name);
  std::ranges::for_each(plan.inputs, rename);
  std::ranges::for_each(plan.outputs, rename);
  for (Stage& stage : plan.stages) {
    std::ranges::for_each(stage.inputs, rename);
    std::ranges::for_each(stage.outputs, rename);
  }
  for (host::GateHint& hint : plan.gate_hints) {
    rename(hint.maxima);
    rename(hint.tensor);
  }
  for (const auto& [old_name, shape] : std::exchange(plan.reshapes, {})) {
    std::string name = old_name;
    rename(name);
    plan.reshapes[name] = shape;
  }
}

void check_plan(const Plan& plan, std::string_view origin) {
  try {
    PlanChecker(plan).check();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", origin, error.what());
  }
}

}  // namespace amble::plan
