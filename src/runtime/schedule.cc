#include "runtime/schedule.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/tensor_spec.h"
#include "host/decode/decoder_impl.h"
#include "runtime/device_stages.h"
#include "runtime/host_stage.h"

namespace amble::runtime {
namespace {

using plan::Plan;
using plan::Stage;
using plan::StageKind;

const std::string& buffer_name(const TensorSpec& spec) {
  return spec.buffer.empty() ? spec.name : spec.buffer;
}

std::vector<TensorSpec> specs_of(const Plan& plan, const std::vector<std::string>& names) {
  std::vector<TensorSpec> specs;
  specs.reserve(names.size());
  for (const std::string& name : names) specs.push_back(checked(plan.tensor(name)));
  return specs;
}

LoadedStage load_for_threads(const ModelParts& parts, const Stage& stage, int threads) {
  LoadedStage loaded = {
      .tensors = {specs_of(parts.plan, stage.inputs), specs_of(parts.plan, stage.outputs)}};
  loaded.programs.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    loaded.programs.emplace_back(load_on_host(parts.plan, stage, parts.host.get()));
  }
  return loaded;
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

  std::vector<int> written(const std::vector<TensorSpec>& tensors) {
    for (const TensorSpec& spec : tensors) {
      if (numbers_.emplace(buffer_name(spec), buffers_.size()).second) buffers_.emplace_back();
    }
    return read(tensors);
  }

  // An entry for each buffer, in the order of their first tensors.
  std::vector<int> read(const std::vector<TensorSpec>& tensors) {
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
    }
    return numbers;
  }

 private:
  std::vector<BufferUse>& buffers_;
  std::map<std::string, int> numbers_;
};

void put_last_step_on_device(Schedule& schedule) {
  const auto put = [&](const std::vector<int>& buffers, Direction direction) {
    for (const int buffer : buffers) {
      BufferUse& use = schedule.buffers[buffer];
      if (!use.device_step) use = {use.size, schedule.steps.size() - 1, direction};
    }
  };
  put(schedule.steps.back().reads, Direction::to_device);
  put(schedule.steps.back().writes, Direction::to_host);
}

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
  Plan& plan = parts.plan;
  DeviceStages on_the_device = load_device_stages(parts, options);

  Schedule schedule = {.takes_pixels = on_the_device.takes_pixels};
  if (parts.make_decoder) {
    schedule.decoder.emplace(parts.make_decoder(plan))
        .impl()
        .take_activations(on_the_device.activations);
  }
  schedule.inputs = specs_of(plan, plan.inputs);
  schedule.outputs = schedule.decoder ? schedule.decoder->tensors() : specs_of(plan, plan.outputs);

  BufferNumbers numbers(schedule.buffers);
  schedule.input_buffers = numbers.written(schedule.inputs);
  for (const std::size_t index : needed_stages(plan, schedule.outputs)) {
    const Stage& stage = plan.stages[index];
    const bool on_device = stage.kind == StageKind::device;
    LoadedStage loaded = on_device ? std::move(on_the_device.by_place.at(index))
                                   : load_for_threads(parts, stage, options.host_threads);
    schedule.steps.push_back({.info = {stage.name, on_device},
                              .programs = std::move(loaded.programs),
                              .reads = numbers.read(loaded.tensors.inputs),
                              .writes = numbers.written(loaded.tensors.outputs)});
    if (on_device) put_last_step_on_device(schedule);
  }
  schedule.output_buffers = numbers.read(schedule.outputs);
  return schedule;
}

}  // namespace amble::runtime
