#include "open/postamble_kernels.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "amble/convert.h"
#include "base/element.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "host/decode/dense_tail.h"

namespace amble {
namespace {

using Builder = std::function<FusedKernel(const KernelSetup&)>;

// Makes a kernel on floats into one on raw buffers.
Builder after_unpacking(std::function<Kernel(const KernelSetup&)> build) {
  return [build = std::move(build)](const KernelSetup& setup) -> FusedKernel {
    std::vector<Tensor> values;
    for (const TensorSpec& spec : setup.outputs) {
      Tensor& tensor = values.emplace_back(Tensor{spec.name, ElementType::float32, spec.shape});
      tensor.bytes.resize(element_count(spec.shape) * sizeof(float));
    }
    return [kernel = build(setup), specs = setup.outputs, values](
               std::span<const Bytes> inputs, std::vector<Tensor>& outputs) mutable {
      for (std::size_t i = 0; i < specs.size(); ++i) {
        unpack(specs[i], inputs[i], elements<float>(values[i]));
      }
      kernel(values, outputs);
    };
  };
}

void softmax(std::span<float> values) {
  const float highest = std::ranges::max(values);
  double sum = 0;
  for (float& value : values) {
    value = std::exp(value - highest);
    sum += value;
  }
  for (float& value : values) value = static_cast<float>(value / sum);
}

Kernel classification_kernel(const KernelSetup& setup) {
  const auto found = setup.parameters.find("num_classes");
  const double* classes =
      found == setup.parameters.end() ? nullptr : std::get_if<double>(&found->second);
  if (classes == nullptr || setup.parameters.size() != 1) {
    fail(ErrorCode::invalid_argument,
         "ClassificationPostamble takes one parameter, the number 'num_classes'; give just that");
  }
  if (setup.outputs.size() != 1 || *classes < 1 ||
      static_cast<double>(element_count(setup.outputs[0].shape)) != *classes) {
    fail(ErrorCode::invalid_argument,
         "ClassificationPostamble needs one output of {} classes, but the device has {} outputs, "
         "starting with {}; correct num_classes",
         *classes, setup.outputs.size(), describe(setup.outputs.at(0)));
  }
  return [](std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
    outputs.resize(1);
    outputs[0].bytes = inputs[0].bytes;
    const std::span<float> values = elements<float>(outputs[0]);
    if (outputs[0].shape.empty()) outputs[0].shape = {1, std::ssize(values)};
    softmax(values);
  };
}

// The kernels of one slot.
class Registry {
 public:
  Registry() { builders_["ClassificationPostamble"] = after_unpacking(classification_kernel); }

  void add(const std::string& name, Builder build) {
    const std::lock_guard lock(mutex_);
    builders_[name] = std::move(build);
  }

  Builder find(const std::string& name, std::string_view slot) {
    const std::lock_guard lock(mutex_);
    if (const auto found = builders_.find(name); found != builders_.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(builders_.size());
    for (const auto& [known, build] : builders_) names.push_back(known);
    fail(ErrorCode::invalid_argument,
         "no {} is registered as '{}' (there is {}); call register_{} before opening the model",
         slot, name, join(names), slot);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Builder> builders_;
};

Registry& registry(bool fused) {
  static std::array<Registry, 2> registries;
  return registries[fused ? 1 : 0];
}

class KernelTail final : public host::DenseTail {
 public:
  KernelTail(std::string name, Builder build, KernelSetup setup, std::vector<TensorSpec> expected)
      : name_(std::move(name)),
        build_(std::move(build)),
        setup_(std::move(setup)),
        expected_(std::move(expected)),
        kernel_(build_(setup_)) {}

  void run(std::span<const Bytes> tensors, std::vector<Tensor>& outputs) override {
    kernel_(tensors, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      Tensor& output = outputs[i];
      const std::int64_t count = element_count(output.shape, output.name);
      if (count * element_size(output.type) != std::ssize(output.bytes)) {
        fail(ErrorCode::invalid_argument,
             "kernel '{}' gave output {} the shape {} but {} bytes; make them agree", name_, i,
             shape_text(output.shape), output.bytes.size());
      }
      if (!output.name.empty() || i >= expected_.size()) continue;
      output.name = expected_[i].name;
      const Shape& shape = expected_[i].shape;
      if (std::ranges::count(shape, -1) == 0 && element_count(shape) == count) output.shape = shape;
    }
  }

  std::unique_ptr<host::DenseTail> clone() const override {
    return std::make_unique<KernelTail>(name_, build_, setup_, expected_);
  }

  std::string describe() const override {
    return text("the kernel '{}' runs in the place of the postamble", name_);
  }

 private:
  std::string name_;
  Builder build_;
  KernelSetup setup_;
  std::vector<TensorSpec> expected_;
  FusedKernel kernel_;
};

// Sample 0, in a buffer that may start at any sample.
TensorSpec one_sample(const TensorSpec& tensor) {
  TensorSpec whole = checked(tensor);
  if (whole.shape.empty() || whole.shape[0] <= 1) return whole;
  Shape end = whole.shape;
  end[0] = 1;
  TensorSpec sample = sliced(whole, Shape(end.size(), 0), end);
  sample.layout.bytes -= (whole.shape[0] - 1) * sample_stride(whole);
  return sample;
}

}  // namespace

void register_kernel(const std::string& name, std::function<Kernel(const KernelSetup&)> build) {
  registry(false).add(name, after_unpacking(std::move(build)));
}

void register_fused_kernel(const std::string& name, Builder build) {
  registry(true).add(name, std::move(build));
}

bool open::names_kernel(const plan::Plan& plan) {
  return plan.postamble && plan.postamble->as_spec() != "{}";
}

Decoder open::kernel_decoder(const plan::Plan& plan, std::vector<TensorSpec> tensors,
                             Size input_size) {
  const Postamble& choice = *plan.postamble;
  const bool fused = !choice.fused_kernel.empty();
  const std::string& name = fused ? choice.fused_kernel : choice.kernel;
  KernelSetup setup{.model_size = input_size, .parameters = choice.parameters};
  for (const TensorSpec& tensor : tensors) setup.outputs.push_back(one_sample(tensor));
  std::vector<TensorSpec> expected = plan.tensors_named(plan.outputs);
  auto tail = std::make_unique<KernelTail>(
      name, registry(fused).find(name, fused ? "fused_kernel" : "kernel"), setup, expected);
  return host::dense_decoder(std::move(tail), std::move(tensors), *plan.task, input_size);
}

}  // namespace amble
