#include "cli/flags/runner_flags.h"

#include "base/error.h"
#include "base/files.h"
#include "cli/io/trial_photos.h"
#include "devices/description.h"
#include "devices/devices.h"
#include "formats/amble/package_format.h"
#include "formats/model_files.h"
#include "load/open_plan.h"

namespace amble::cli {

void RunnerFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"MODEL", &path_, "A package, a vendor's build, or an ONNX model to run as it is"},
       {"--device", &device_,
        "emulator, litert[,delegate=LIBRARY], rknn, onnxruntime:PROVIDER, openvino:CPU|GPU|NPU, "
        "replay:FILE[,latency=MS] or a plug-in (default: the first that takes the model)",
        "NAME"},
       {"--queue-depth", &options_.queue_depth, "The most jobs in flight (default 4)", "N"},
       {"--instances", &options_.instances,
        "Copies of the program that run side by side (default 1)", "N"},
       {"--host-threads", &options_.host_threads,
        "Threads for host stages and decoding (default 1)", "N"},
       {"--timeout", &timeout_, "The longest that a device call may take (default 60)", "SECONDS"},
       {"--no-witness", &no_witness_, "Bind the device by its descriptions, with no test"}});
  load_.add_to(arguments);
  load_.add_engine_to(arguments);
  photo_.add_to(arguments);
  onnx_.add_to(arguments);
}

RunOptions RunnerFlags::run_options() const {
  for (const auto& [flag, count] : {std::pair("--queue-depth", options_.queue_depth),
                                    {"--instances", options_.instances},
                                    {"--host-threads", options_.host_threads}}) {
    if (count < 1) throw UsageError(text("{} is {}, but must be at least 1", flag, count));
  }
  const bool in_range = timeout_ >= 0.001f && timeout_ <= 1e6f;
  if (!in_range) throw UsageError("--timeout must be from 0.001 to 1000000 seconds");
  RunOptions options = options_;
  options.witness = !no_witness_;
  options.device_timeout =
      std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(timeout_));
  return options;
}

bool RunnerFlags::runs_as_it_is(const LoadOptions& options) const {
  return formats::is_graph_path(path_) && options.tensors.empty();
}

Model RunnerFlags::load(const std::vector<Input>& inputs) const {
  LoadOptions options = load_.options();
  options.photo = photo_.options();
  if (runs_as_it_is(options)) {
    options.onnx = onnx_.options();
    options.onnx.photos = trial_photos(inputs);
  } else if (onnx_.given()) {
    throw UsageError("--shape, --constant and --no-trial need a plain ONNX model");
  }
  return load_model(path_, device_.empty() ? nullptr : open_device(device_), run_options(),
                    options);
}

std::string RunnerFlags::device() const {
  if (!device_.empty()) return device_;
  const std::string extension = extension_of(path_);
  if (extension == ".amble") return devices::default_device(formats::read_package(path_));
  return devices::default_device(extension.empty() ? "" : extension.substr(1));
}

std::vector<std::filesystem::path> RunnerFlags::files() const {
  std::vector<std::filesystem::path> files = load_.files();
  files.push_back(path_);
  // A device's argument may be a file, such as the frames to replay.
  files.emplace_back(devices::parse_device(device_).argument);
  std::erase(files, std::filesystem::path());
  return files;
}

std::vector<TensorSpec> RunnerFlags::stored_outputs() const {
  const LoadOptions options = load_.options();
  if (runs_as_it_is(options)) {
    throw UsageError("--record needs a package or a vendor's build, which `amble decode` can read");
  }
  return load::open_stages(path_, options).plan.decoder_tensors();
}

}  // namespace amble::cli
