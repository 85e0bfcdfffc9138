#include "cli/flags/runner_flags.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "cli/io/trial_photos.h"
#include "cli/variant.h"
#include "devices/description.h"
#include "devices/devices.h"
#include "formats/amble/package_format.h"
#include "formats/model_files.h"

namespace amble::cli {

void RunnerFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"MODEL", &path_, "A package, a vendor's build, or an ONNX or TFLite model to run as it is"},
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

bool RunnerFlags::is_source_model(const LoadOptions& options) const {
  return runs_as_it_is(options) || (formats::is_tflite_path(path_) && options.tensors.empty());
}

Model RunnerFlags::load(const std::vector<Input>& inputs) const {
  return open(load_.options(), inputs);
}

std::vector<Model> RunnerFlags::load_with(const std::filesystem::path& other,
                                          const std::string& device,
                                          const std::vector<Input>& inputs) const {
  std::array<RunnerFlags, 2> pair = {*this, *this};
  pair[1].path_ = other;
  pair[1].device_ = device;
  const LoadOptions given = load_.options();
  const bool mixed = pair[0].is_source_model({}) != pair[1].is_source_model({});
  std::vector<Model> models;
  for (RunnerFlags& flags : pair) {
    LoadOptions options = given;
    if (mixed && flags.is_source_model({})) {
      options = {.task = given.task,
                 .tail = given.tail,
                 .engine = given.engine,
                 .labels = given.labels,
                 .anchors = given.anchors};
    } else if (mixed) {
      flags.onnx_ = {};
      // A package has what these flags said when it was compiled.
      if (extension_of(flags.path_) == ".amble") {
        options.task.reset();
        options.tail.clear();
        options.anchors.clear();
      }
    }
    models.push_back(flags.open(std::move(options), inputs));
  }
  return models;
}

Model RunnerFlags::open(LoadOptions options, const std::vector<Input>& inputs) const {
  options.photo = photo_.options();
  if (is_source_model(options)) {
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
  return stored_tensors(path_, options);
}

}  // namespace amble::cli
