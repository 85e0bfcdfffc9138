#include "runtime/schedule.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/tensor_spec.h"
#include "package/transform.h"

namespace amble {
namespace {

using Programs = std::vector<std::unique_ptr<LoadedProgram>>;

const std::string& buffer_name(const TensorSpec& spec) {
  return spec.buffer.empty() ? spec.name : spec.buffer;
}

std::vector<TensorSpec> specs_of(const Plan& plan, const std::vector<std::string>& names) {
  std::vector<TensorSpec> specs;
  specs.reserve(names.size());
  for (const std::string& name : names) specs.push_back(checked(plan.tensor(name)));
  return specs;
}

class Transform final : public LoadedProgram {
 public:
  Transform(const Program& program, Stage stage)
      : LoadedProgram(program.inputs, program.outputs),
        stage_(std::move(stage)),
        input_buffers_(map_buffers(inputs()).buffer_of_tensor),
        output_buffers_(map_buffers(outputs()).buffer_of_tensor) {}

 private:
  void execute(std::span<const Bytes> from, std::span<const MutableBytes> to) override {
    gather(from, input_buffers_, sources_);
    gather(to, output_buffers_, destinations_);
    run_transform(stage_, sources_, destinations_);
  }

  Stage stage_;
  std::vector<int> input_buffers_;
  std::vector<int> output_buffers_;
  std::vector<Bytes> sources_;
  std::vector<MutableBytes> destinations_;
};

// Gives the plan's tensors the types and layouts that a device chose for them.
class Descriptions {
 public:
  Descriptions(Plan& plan, std::string device) : plan_(plan), device_(std::move(device)) {}

  void adopt(const std::vector<std::string>& names, const std::vector<TensorSpec>& described) {
    if (described.size() != names.size()) {
      fail(ErrorCode::device,
           "device '{}' describes {} tensors where the model has {}; check "
           "that it loaded this model's program",
           device_, described.size(), names.size());
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      TensorSpec spec = described[i];
      spec.name = names[i];
      TensorSpec& planned = *std::ranges::find(plan_.tensors, spec.name, &TensorSpec::name);
      const bool first = adopted_.insert(spec.name).second;
      if (spec.shape != planned.shape || (!first && spec != planned)) {
        fail(ErrorCode::device,
             "device '{}' describes tensor {} as {}, which has another shape or disagrees with "
             "another of its stages; check that it loaded this model's program",
             device_, describe(planned), describe(spec));
      }
      planned = std::move(spec);
    }
  }

 private:
  Plan& plan_;
  std::string device_;
  std::set<std::string> adopted_;
};

// Returns an entry for each of the plan's stages, which is empty for those on the host.
std::vector<Programs> load_on_device(ModelParts& parts, int instances) {
  Plan& plan = parts.plan;
  std::vector<Programs> programs(plan.stages.size());
  Descriptions descriptions(plan, parts.device ? parts.device->name() : "");
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    const Stage& stage = plan.stages[i];
    if (stage.kind != StageKind::device) continue;
    if (!parts.device) {
      fail(ErrorCode::invalid_argument, "stage '{}' runs on a device; give one", stage.name);
    }
    const Program program = program_of(plan, stage);
    for (int instance = 0; instance < instances; ++instance) {
      programs[i].push_back(parts.device->load(program));
      descriptions.adopt(stage.inputs, programs[i].back()->inputs());
      descriptions.adopt(stage.outputs, programs[i].back()->outputs());
    }
  }
  return programs;
}

std::unique_ptr<LoadedProgram> load_on_host(const ModelParts& parts, const Stage& stage) {
  const Program program = program_of(parts.plan, stage);
  if (stage.kind == StageKind::transform) return std::make_unique<Transform>(program, stage);
  if (!parts.host) {
    fail(ErrorCode::unsupported,
         "stage '{}' is an ONNX graph, which amble::host cannot run; use load_model from "
         "amble::amble",
         stage.name);
  }
  return parts.host->load(program);
}

// The indices of the stages that lead to `outputs`, in order.
std::vector<std::size_t> needed_stages(const Plan& plan, const std::vector<TensorSpec>& outputs) {
  std::set<std::string> wanted;
  for (const TensorSpec& spec : outputs) wanted.insert(buffer_name(spec));
  const auto is_wanted = [&](const std::string& name) {
    return wanted.contains(buffer_name(plan.tensor(name)));
  };
  std::vector<std::size_t> needed;
  for (std::size_t i = plan.stages.size(); i-- > 0;) {
    if (std::ranges::none_of(plan.stages[i].outputs, is_wanted)) continue;
    needed.push_back(i);
    for (const auto& name : plan.stages[i].inputs) wanted.insert(buffer_name(plan.tensor(name)));
  }
  std::ranges::reverse(needed);
  return needed;
}

class BufferNumbers {
 public:
  explicit BufferNumbers(std::vector<BufferUse>& buffers) : buffers_(buffers) {}

  std::vector<int> written(const std::vector<TensorSpec>& tensors, bool on_device) {
    for (const TensorSpec& spec : tensors) {
      if (numbers_.emplace(buffer_name(spec), buffers_.size()).second) buffers_.emplace_back();
    }
    return read(tensors, on_device);
  }

  // An entry for each buffer, in the order of their first tensors.
  std::vector<int> read(const std::vector<TensorSpec>& tensors, bool on_device) {
    const BufferMap map = map_buffers(tensors);
    std::vector<int> numbers(map.sizes.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const auto found = numbers_.find(buffer_name(tensors[i]));
      if (found == numbers_.end()) {
        fail(ErrorCode::bad_model, "no stage of the model writes tensor {} before it is read",
             describe(tensors[i]));
      }
      numbers[map.buffer_of_tensor[i]] = found->second;
      BufferUse& use = buffers_[found->second];
      use.size = std::max<std::size_t>(use.size, buffer_size(tensors[i]));
      use.on_device |= on_device;
    }
    return numbers;
  }

 private:
  std::vector<BufferUse>& buffers_;
  std::map<std::string, int> numbers_;
};

}  // namespace

Program program_of(const Plan& plan, const Stage& stage) {
  const auto file = plan.files.find(stage.file);
  return {.name = stage.name,
          .format = stage.kind == StageKind::graph ? "onnx" : stage.format,
          .bytes = file == plan.files.end() ? std::string_view() : file->second,
          .inputs = specs_of(plan, stage.inputs),
          .outputs = specs_of(plan, stage.outputs)};
}

Schedule make_schedule(ModelParts& parts, const RunOptions& options) {
  const Plan& plan = parts.plan;
  std::vector<Programs> programs = load_on_device(parts, options.instances);

  Schedule schedule;
  if (parts.make_decoder) schedule.decoder = parts.make_decoder(plan);
  schedule.inputs = specs_of(plan, plan.inputs);
  schedule.outputs = schedule.decoder ? schedule.decoder->tensors() : specs_of(plan, plan.outputs);

  BufferNumbers numbers(schedule.buffers);
  schedule.input_buffers = numbers.written(schedule.inputs, false);
  for (const std::size_t index : needed_stages(plan, schedule.outputs)) {
    const Stage& stage = plan.stages[index];
    const bool on_device = stage.kind == StageKind::device;
    ScheduledStage step{.info = {stage.name, on_device}, .programs = std::move(programs[index])};
    for (int thread = 0; !on_device && thread < options.host_threads; ++thread) {
      step.programs.push_back(load_on_host(parts, stage));
    }
    step.reads = numbers.read(specs_of(plan, stage.inputs), on_device);
    step.writes = numbers.written(specs_of(plan, stage.outputs), on_device);
    schedule.steps.push_back(std::move(step));
  }
  schedule.output_buffers = numbers.read(schedule.outputs, false);
  return schedule;
}

}  // namespace amble
