// The package for boards: it opens .amble files, and has no ONNX Runtime.
#include "amble/package.h"
#include "base/error.h"
#include "devices/devices.h"
#include "loading.h"
#include "open/host_side.h"

namespace amble::python {
namespace {

[[noreturn]] void fail_on_board(std::string_view what) {
  fail(ErrorCode::unsupported,
       "this is the host-only build of Amble, which has no {}; on a laptop, put all that the model "
       "needs into a package with `amble compile` or `amble convert`",
       what);
}

void require_plain(const LoadOptions& options) {
  if (options.task || !options.tail.empty() || !options.source.empty() || options.postamble ||
      options.preprocessing || !options.bind.empty() || options.input_size != Size() ||
      options.engine == Engine::onnxruntime) {
    fail_on_board("way to change a package's task, tail, postamble or preprocessing");
  }
}

}  // namespace

Decoder Opener::decoder() const {
  require_plain(options);
  return open_decoder(path, options.tensors);
}

Preprocessor Opener::preprocessor(const std::optional<TensorSpec>& tensor) const {
  return open_preprocessor(path, tensor);
}

Model Opener::model(std::shared_ptr<Device> device, const RunOptions& run_options) const {
  require_plain(options);
  if (device) return open_model(path, std::move(device), run_options);
  const std::string name = devices::default_device(open::read_finished(path));
  if (name == "emulator") {
    fail(ErrorCode::unsupported,
         "this is the host-only build of Amble, which has no emulator; pass a device's name or a "
         "function as `device`");
  }
  return open_model(path, open_device(name), run_options);
}

void bind_variant(nb::module_& module) {
  const auto refuse = [&](const char* name, const char* what) {
    module.def(name, [what](const nb::args&, const nb::kwargs&) { fail_on_board(what); });
  };
  for (const char* name :
       {"compile", "CompileOptions", "parse_onnx", "partition", "DeviceModel", "HybridModel",
        "hybrid_from_package", "write_parts", "convert_model", "verify"}) {
    refuse(name, "compiler");
  }
  for (const char* name : {"OnnxOptions", "PhotoOptions", "set_reading"}) {
    refuse(name, "way to change a package's labels, anchors or preprocessing");
  }
  refuse("register_kernel", "kernels written in Python");
}

}  // namespace amble::python
