// The package for boards: it opens .amble files, and has no ONNX Runtime.
#include "open/host_only.h"
#include "loading.h"
#include "open/host_side.h"

namespace amble::python {

Decoder Opener::decoder() const {
  return open::host_only_decoder(path, options);
}

Preprocessor Opener::preprocessor(const std::optional<TensorSpec>& tensor) const {
  return open::host_preprocessor(open::read_unchanged(path, options), tensor);
}

Model Opener::model(std::shared_ptr<Device> device, const RunOptions& run_options) const {
  return open::host_only_model(path, std::move(device), run_options, options);
}

void bind_variant(nb::module_& module) {
  const auto refuse = [&](const char* name, const char* what) {
    module.def(name, [what](const nb::args&, const nb::kwargs&) { open::fail_as_host_only(what); });
  };
  for (const char* name :
       {"compile", "CompileOptions", "parse_onnx", "partition", "DeviceModel", "HybridModel",
        "hybrid_from_package", "write_parts", "convert_model", "verify"}) {
    refuse(name, "the compiler");
  }
  for (const char* name : {"OnnxOptions", "PhotoOptions", "set_reading"}) {
    refuse(name, "changing a package's labels, anchors or preprocessing");
  }
  refuse("register_kernel", "a kernel written in Python");
}

}  // namespace amble::python
