#include "compat/vart/runner.h"

#include <array>
#include <atomic>
#include <bit>
#include <climits>
#include <future>
#include <shared_mutex>

#include "compat/vart/status.h"
#include "compat/vart/transfer.h"
#include "runtime/assemble.h"

namespace amble::vart_compat {
namespace {

using plan::Plan;

using namespace vart_ml_error;
using vart::DataType;
using vart::npu_tensor_t;

// Clients queue a job for each of their buffers before they wait for any.
constexpr int queue_depth = 16;

bool belongs_to_host_graph(const Plan& plan, const std::string& tensor, bool is_input) {
  return std::ranges::any_of(plan.stages, [&](const plan::Stage& stage) {
    return stage.kind == plan::StageKind::graph &&
           std::ranges::count(is_input ? stage.inputs : stage.outputs, tensor) > 0;
  });
}

Side make_side(const Plan& plan, const Model& model, bool is_input, const std::string& format) {
  Side side;
  for (const TensorSpec& spec : is_input ? model.inputs() : model.outputs()) {
    const bool is_photo = plan.preprocessing && spec.name == plan.inputs[0];
    RunnerTensor tensor(spec, {.batch = model.batch(),
                               .on_host = belongs_to_host_graph(plan, spec.name, is_input),
                               .channels_last = is_photo && plan.preprocessing->channels_last,
                               .is_input = is_input});
    if (!tensor.on_host()) tensor.set_shape_format(format);
    side.tensors.push_back(std::move(tensor));
  }
  return side;
}

int job_status(const Outcome& outcome) {
  return outcome.error ? report(*outcome.error) : SUCCESS;
}

class PackageRunner final : public vart::Runner {
 public:
  PackageRunner(const Plan& plan, const std::shared_ptr<Device>& device,
                const std::string& input_format, const std::string& output_format)
      : name_(plan.name),
        memory_(device),
        model_(runtime::assemble_model({plan, device, open_device("onnxruntime:CPU")},
                                       {.queue_depth = queue_depth})),
        inputs_(make_side(plan, model_, true, input_format)),
        outputs_(make_side(plan, model_, false, output_format)) {}
  PackageRunner(const PackageRunner&) = delete;
  PackageRunner& operator=(const PackageRunner&) = delete;
  ~PackageRunner() override { model_.close(); }  // Jobs in flight point into the sides.

  std::pair<std::uint32_t, int> execute_async(const void** input, void** output) override {
    return start(input, output);
  }
  std::pair<std::uint32_t, int> execute_async(const std::uint64_t* input,
                                              std::uint64_t* output) override {
    return start(input, output);
  }
  int execute(const void** input, void** output, int /*jobid*/) override {
    return run(input, output);
  }
  int execute(const std::uint64_t* input, std::uint64_t* output, int /*jobid*/) override {
    return run(input, output);
  }

  int wait(int jobid, int timeout) override {
    if (jobid == -1 && timeout == -1) return wait_for_all();
    const Model::Timeout limit =
        timeout < 0 ? Model::Timeout() : Model::Timeout(std::chrono::milliseconds(timeout));
    Outcome outcome;
    try {
      const bool ended =
          jobid < 0 ? model_.wait_any(outcome, limit) : model_.wait(full_id(jobid), outcome, limit);
      if (!ended) return uncollected_ > 0 ? DEVICE_INFERENCE_TIMEOUT : SYSTEM_ERROR_JOB_NOT_FOUND;
    } catch (const Error&) {
      return SYSTEM_ERROR_JOB_NOT_FOUND;
    }
    --uncollected_;
    return job_status(outcome);
  }

  std::string get_model_name() override { return name_; }
  std::size_t get_batch_size() override { return model_.batch(); }
  std::vector<const npu_tensor_t*> get_input_tensors() override { return descriptors(inputs_); }
  std::vector<const npu_tensor_t*> get_output_tensors() override { return descriptors(outputs_); }
  const npu_tensor_t* get_tensor(const std::string& name) override {
    const RunnerTensor* found = find(name);
    return found != nullptr ? &found->descriptor() : nullptr;
  }

  int set_input_cacheable_attribute(bool value) override {
    return reconfigure([&] { inputs_.cacheable = value; });
  }
  int set_output_cacheable_attribute(bool value) override {
    return reconfigure([&] { outputs_.cacheable = value; });
  }

  void* malloc_buffer(std::uint64_t size, std::uint8_t ddr) override {
    void* buffer = nullptr;
    status_of([&] { buffer = memory_.allocate(size, ddr); });
    return buffer;
  }
  void free_buffer(void* buffer) override {
    if (buffer != nullptr) status_of([&] { memory_.free(buffer); });
  }
  std::uint64_t get_physical_addr(void* buffer) override {
    return memory_.at_pointer(buffer).address;
  }
  std::uint8_t get_nb_ddrs() override { return std::min(memory_.banks(), UCHAR_MAX); }

  std::vector<std::uint32_t> get_shape(const npu_tensor_t* tensor, bool with_batch) override {
    const std::vector<std::uint32_t>& shape = known(tensor).descriptor().shape;
    return {shape.begin() + (with_batch ? 0 : 1), shape.end()};
  }
  std::string get_shape_format(const npu_tensor_t* tensor) override {
    return known(tensor).shape_format();
  }
  std::string get_native_shape_format(const npu_tensor_t* tensor) override {
    return known(tensor).native_shape_format();
  }
  int set_shape_format(const npu_tensor_t* tensor, std::string format) override {
    return reconfigure([&] { known(tensor).set_shape_format(format); });
  }
  int set_input_shape_formats(std::string format) override {
    return set_all(inputs_, &RunnerTensor::set_shape_format, format);
  }
  int set_output_shape_formats(std::string format) override {
    return set_all(outputs_, &RunnerTensor::set_shape_format, format);
  }

  DataType get_data_type(const npu_tensor_t* tensor) override {
    return known(tensor).descriptor().data_type;
  }
  DataType get_native_data_type(const npu_tensor_t* tensor) override {
    return known(tensor).native_data_type();
  }
  int set_data_type(const npu_tensor_t* tensor, DataType type) override {
    return reconfigure([&] { known(tensor).set_data_type(type); });
  }
  int set_input_data_types(DataType type) override {
    return set_all(inputs_, &RunnerTensor::set_data_type, type);
  }
  int set_output_data_types(DataType type) override {
    return set_all(outputs_, &RunnerTensor::set_data_type, type);
  }

  std::size_t get_type_size(const npu_tensor_t* tensor) override {
    return known(tensor).type_size();
  }
  std::size_t get_size(const npu_tensor_t* tensor) override {
    return known(tensor).descriptor().size;
  }
  std::size_t get_native_size(const npu_tensor_t* tensor) override {
    return known(tensor).descriptor().native_size;
  }

  int set_native_format(const npu_tensor_t* tensor, int format) override {
    return reconfigure([&] { known(tensor).set_native_format(format); });
  }
  int set_input_native_formats(int format) override {
    return set_all(inputs_, &RunnerTensor::set_native_format, format);
  }
  int set_output_native_formats(int format) override {
    return set_all(outputs_, &RunnerTensor::set_native_format, format);
  }

  std::vector<std::uint32_t> get_strides(const npu_tensor_t* tensor) override {
    return known(tensor).descriptor().strides;
  }
  int set_strides(const npu_tensor_t* tensor, std::vector<std::uint32_t> strides) override {
    return reconfigure([&] { known(tensor).set_strides(strides); });
  }

 private:
  static std::vector<const npu_tensor_t*> descriptors(const Side& side) {
    std::vector<const npu_tensor_t*> tensors;
    tensors.reserve(side.tensors.size());
    for (const RunnerTensor& each : side.tensors) tensors.push_back(&each.descriptor());
    return tensors;
  }

  RunnerTensor* find(const std::string& name) {
    for (Side* side : {&inputs_, &outputs_}) {
      for (RunnerTensor& each : side->tensors) {
        if (each.descriptor().name == name) return &each;
      }
    }
    return nullptr;
  }

  // Finds the tensor by its name, so that a caller may pass a copy of the descriptor.
  RunnerTensor& known(const npu_tensor_t* tensor) {
    RunnerTensor* found = tensor != nullptr ? find(tensor->name) : nullptr;
    if (found == nullptr) {
      refuse(SYSTEM_ERROR_INVALID_ARG, "the tensor is not one of this runner's");
    }
    return *found;
  }

  template <typename Change>
  int reconfigure(const Change& change) {
    return status_of([&] {
      const std::unique_lock lock(settings_);
      // A job counts until it is waited for, so that the answer does not depend on timing.
      if (model_.in_flight() > 0 || uncollected_ > 0) {
        refuse(SYSTEM_ERROR_ACCESS, "jobs are in flight; wait for them before changing the runner");
      }
      change();
    });
  }

  template <typename Setter, typename Value>
  int set_all(Side& side, Setter set, const Value& value) {
    return reconfigure([&] {
      for (RunnerTensor trial : side.tensors) (trial.*set)(value);
      for (RunnerTensor& each : side.tensors) (each.*set)(value);
    });
  }

  template <typename Entry>
  Transfer transfer(const Side& side, const Entry* entries) const {
    if (entries == nullptr) refuse(SYSTEM_ERROR_INVALID_ARG, "an array of buffers is null");
    std::vector<std::uint64_t> numbers(side.tensors.size() * model_.batch());
    std::transform(entries, entries + numbers.size(), numbers.begin(),
                   [](Entry entry) { return std::bit_cast<std::uint64_t>(entry); });
    return {side, memory_, numbers, std::is_integral_v<Entry>};
  }

  template <typename In, typename Out>
  JobId submit(const In* input, const Out* output, const std::function<void(Outcome&)>& on_done) {
    const std::shared_lock lock(settings_);
    const auto both = std::make_shared<const std::array<Transfer, 2>>(
        std::array{transfer(inputs_, input), transfer(outputs_, output)});
    both->front().require_whole_samples();
    const auto prepare = [&](std::span<MutableBytes> inputs, std::span<MutableBytes> outputs) {
      both->front().write(inputs);
      both->front().lend(inputs);
      both->back().lend(outputs);
    };
    return model_.submit({.prepare = prepare,
                          .on_buffers = [both](auto outputs) { both->back().read(outputs); },
                          .on_done = on_done});
  }

  template <typename In, typename Out>
  std::pair<std::uint32_t, int> start(const In* input, const Out* output) {
    JobId job = INT_MAX;  // No job has this id when there is an error.
    const int status = status_of([&] {
      job = submit(input, output, nullptr);
      recent_ = job;
      ++uncollected_;
    });
    return {static_cast<std::uint32_t>(job & INT_MAX), status};
  }

  // The callback keeps the outcome away from other threads' waits.
  template <typename In, typename Out>
  int run(const In* input, const Out* output) {
    const auto ended = std::make_shared<std::promise<int>>();
    std::future<int> result = ended->get_future();
    const int status = status_of([&] {
      submit(input, output, [ended](Outcome& outcome) { ended->set_value(job_status(outcome)); });
    });
    return status != SUCCESS ? status : result.get();
  }

  int wait_for_all() {
    int first_error = SUCCESS;
    for (Outcome outcome; model_.wait_any(outcome); --uncollected_) {
      const int status = job_status(outcome);
      if (first_error == SUCCESS) first_error = status;
    }
    return first_error;
  }

  // Clients keep ids in an int, so ids wrap. This is the id nearest to a recent one.
  JobId full_id(int jobid) const {
    constexpr JobId half = JobId{1} << 30;
    const JobId lowest = recent_ - half;
    return lowest + ((jobid - lowest) & INT_MAX);
  }

  std::string name_;
  Memory memory_;
  Model model_;
  std::shared_mutex settings_;
  Side inputs_;
  Side outputs_;
  std::atomic<JobId> recent_ = 0;
  std::atomic<std::int64_t> uncollected_ = 0;
};

}  // namespace

std::unique_ptr<vart::Runner> make_runner(const Plan& plan, const std::shared_ptr<Device>& device,
                                          const std::string& input_format,
                                          const std::string& output_format) {
  return std::make_unique<PackageRunner>(plan, device, input_format, output_format);
}

}  // namespace amble::vart_compat
