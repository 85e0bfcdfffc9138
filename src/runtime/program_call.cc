#include "runtime/program_call.h"

#include <future>
#include <thread>

#include "amble/convert.h"
#include "base/error.h"
#include "base/tensor_spec.h"

namespace amble::runtime {
namespace {

HeldTensor zeroed(const TensorSpec& tensor) {
  const TensorSpec spec = checked(tensor);
  return {spec, std::vector<std::byte>(buffer_size(spec))};
}

}  // namespace

HeldTensor preprocessed(const Image& image, const Preprocessing& settings,
                        const TensorSpec& tensor) {
  HeldTensor held = zeroed(tensor);
  Preprocessor preprocessor(settings, tensor);
  for (int sample = 0; sample < tensor.shape[0]; ++sample) {
    preprocessor.run(image, held.bytes, sample);
  }
  return held;
}

HeldTensors inputs_for_photo(const plan::Plan& plan, const Image& image,
                             const Preprocessing& settings) {
  HeldTensors held;
  for (const TensorSpec& input : plan.tensors_named(plan.inputs)) {
    const bool is_quantized = !input.quantization.scales.empty();
    const bool is_photo = input.name == plan.inputs[0];
    const TensorSpec real = {
        input.name, is_photo || is_quantized ? ElementType::float32 : input.type, input.shape};
    held[input.name] = is_photo ? preprocessed(image, settings, real) : zeroed(real);
  }
  return held;
}

void run_stage(const std::shared_ptr<LoadedProgram>& program, HeldTensors& held) {
  const auto buffers_for = [](const BufferMap& map) {
    std::vector<std::vector<std::byte>> buffers;
    buffers.reserve(map.sizes.size());
    for (const std::int64_t size : map.sizes) buffers.emplace_back(size);
    return buffers;
  };
  const BufferMap input_map = map_buffers(program->inputs());
  const BufferMap output_map = map_buffers(program->outputs());
  std::vector<std::vector<std::byte>> inputs = buffers_for(input_map);
  std::vector<std::vector<std::byte>> outputs = buffers_for(output_map);
  for (std::size_t i = 0; i < program->inputs().size(); ++i) {
    const TensorSpec& spec = program->inputs()[i];
    const HeldTensor& value = held.at(spec.name);
    convert(value.spec, value.bytes, spec, inputs[input_map.buffer_of_tensor[i]]);
  }
  program->run(std::vector<Bytes>(inputs.begin(), inputs.end()),
               std::vector<MutableBytes>(outputs.begin(), outputs.end()));
  for (std::size_t i = 0; i < program->outputs().size(); ++i) {
    const TensorSpec& spec = program->outputs()[i];
    held[spec.name] = {spec, outputs[output_map.buffer_of_tensor[i]]};
  }
}

struct ProgramCall::State {
  std::shared_ptr<LoadedProgram> program;  // First, so that it outlives its memory.
  std::vector<DeviceBuffer> memory;
  std::vector<MutableBytes> inputs;
  std::vector<MutableBytes> outputs;

  MutableBytes allocate(std::size_t size, Direction direction, Device& device) {
    DeviceBuffer own = program->allocate(size, direction);
    memory.push_back(own.bytes.empty() ? device.allocate(size, 0) : std::move(own));
    return memory.back().bytes;
  }
};

ProgramCall::ProgramCall(std::shared_ptr<LoadedProgram> program, Device& device)
    : state_(std::make_shared<State>()) {
  State& state = *state_;
  state.program = std::move(program);
  for (const std::size_t size : map_buffers(state.program->inputs()).sizes) {
    state.inputs.push_back(state.allocate(size, Direction::to_device, device));
  }
  for (const std::size_t size : map_buffers(state.program->outputs()).sizes) {
    state.outputs.push_back(state.allocate(size, Direction::to_host, device));
  }
}

MutableBytes ProgramCall::input(std::size_t tensor) const {
  return state_->inputs[map_buffers(state_->program->inputs()).buffer_of_tensor[tensor]];
}

std::vector<std::vector<std::byte>> ProgramCall::run(std::chrono::milliseconds timeout) const {
  std::packaged_task<void()> task([state = state_] {
    state->program->run(std::vector<Bytes>(state->inputs.begin(), state->inputs.end()),
                        state->outputs);
  });
  std::future<void> done = task.get_future();
  std::thread thread(std::move(task));
  if (done.wait_for(timeout) == std::future_status::timeout) {
    thread.detach();
    fail(ErrorCode::timeout, "it did not answer within {} ms; raise the timeout if it is that slow",
         timeout.count());
  }
  thread.join();
  try {
    done.get();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorCode::device, "{}", error.what());
  }
  std::vector<std::vector<std::byte>> copies;
  for (const int buffer : map_buffers(state_->program->outputs()).buffer_of_tensor) {
    copies.emplace_back(state_->outputs[buffer].begin(), state_->outputs[buffer].end());
  }
  return copies;
}

}  // namespace amble::runtime
