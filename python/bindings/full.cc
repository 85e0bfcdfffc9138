// What needs ONNX Runtime: opening any model, and kernels written in Python.
#include <nanobind/stl/shared_ptr.h>

#include "base/error.h"
#include "host/binding/binder.h"
#include "load/tflite/reader.h"
#include "loading.h"

namespace amble::python {
namespace {

using namespace nb::literals;

// An instance of a kernel class. It gets copies of its inputs, which it may keep.
class PythonKernel {
 public:
  PythonKernel(const std::string& name, const nb::object& build, const KernelSetup& setup)
      : who_(text("kernel {}", name)) {
    for (const TensorSpec& spec : setup.outputs) storages_.push_back(storage_of(spec));
    call_python(ErrorCode::invalid_argument, who_, [&] {
      instance_ = share(build(setup.outputs, setup.model_size.width, setup.model_size.height));
    });
  }

  void operator()(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) const {
    call({inputs.begin(), inputs.end()}, outputs);
  }

  void operator()(std::span<const Bytes> buffers, std::vector<Tensor>& outputs) const {
    std::vector<Tensor> inputs;
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      const Storage& storage = storages_[i];
      Tensor& input = inputs.emplace_back(Tensor{"", storage.type, storage.shape});
      input.bytes.assign(buffers[i].begin(), buffers[i].end());
      input.bytes.resize(storage.bytes);
    }
    call(std::move(inputs), outputs);
  }

 private:
  void call(std::vector<Tensor> inputs, std::vector<Tensor>& outputs) const {
    call_python(ErrorCode::bad_model, who_, [&] {
      nb::list arrays;
      for (Tensor& input : inputs) arrays.append(to_array(std::move(input)));
      outputs.clear();
      const nb::object returned = parking_at_exit([&] { return (*instance_)(*arrays); });
      for (const nb::object& result : as_list(returned)) {
        outputs.push_back(to_tensor(result, "what a kernel returns"));
      }
    });
  }

  std::string who_;
  std::vector<Storage> storages_;
  std::shared_ptr<nb::object> instance_;
};

void register_python_kernel(const std::string& name, bool fused, nb::callable build) {
  const auto make = [name, shared = share(std::move(build))](const KernelSetup& setup) {
    return PythonKernel(name, *shared, setup);
  };
  if (fused) {
    register_fused_kernel(name, make);
  } else {
    register_kernel(name, make);
  }
}

std::string read_tflite_here(const std::string& path, const std::string& flags) {
  std::string archive;
  call_python(ErrorCode::bad_model, "its reader", [&] {
    const nb::object read = nb::module_::import_("amble._tflite").attr("read");
    const auto result = nb::cast<nb::bytes>(read(nb::bytes(path.data(), path.size()), flags));
    archive.assign(result.c_str(), result.size());
  });
  return archive;
}

}  // namespace

Decoder Opener::decoder() const {
  return load_decoder(path, options);
}

Preprocessor Opener::preprocessor(const std::optional<TensorSpec>& tensor) const {
  Preprocessor stored = load_preprocessor(path, options);
  if (!tensor) return stored;
  return {stored.settings(), host::bind_input(stored.tensor(), *tensor)};
}

Model Opener::model(std::shared_ptr<Device> device, const RunOptions& run_options) const {
  return load_model(path, std::move(device), run_options, options);
}

void bind_variant(nb::module_& module) {
  module.def("register_kernel", register_python_kernel, "name"_a, "fused"_a, "build"_a);
  load::set_tflite_reader(read_tflite_here);
  bind_compiler(module);
}

}  // namespace amble::python
