#include "cli/runner_flags.h"

#include "base/error.h"
#include "devices/description.h"
#include "load/open_plan.h"

namespace amble::cli {

void RunnerFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"MODEL", &path_, "A package or a vendor's build"},
       {"--device", &device_,
        "emulator, onnxruntime:PROVIDER, replay:FILE[,latency=MS], openvino:CPU|GPU|NPU or a "
        "plug-in",
        "NAME"},
       {"--queue-depth", &options_.queue_depth, "The most jobs in flight", "N"},
       {"--instances", &options_.instances, "Copies of the program that run side by side", "N"},
       {"--host-threads", &options_.host_threads, "Threads for host stages and decoding", "N"},
       {"--timeout", &timeout_, "The longest that a device call may take", "SECONDS"}});
  load_.add_to(arguments);
  load_.add_engine_to(arguments);
  photo_.add_to(arguments);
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
  options.device_timeout =
      std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(timeout_));
  return options;
}

Model RunnerFlags::load() const {
  LoadOptions options = load_.options();
  options.preprocessing = photo_.settings();
  return load_model(path_, open_device(device_), run_options(), options);
}

std::vector<TensorSpec> RunnerFlags::stored_outputs() const {
  return open_stages(path_, load_.options()).plan.decoder_tensors();
}

std::vector<std::filesystem::path> RunnerFlags::files() const {
  std::vector<std::filesystem::path> files = load_.files();
  files.push_back(path_);
  const DeviceDescription device = parse_device(device_);
  if (device.name == "replay") files.emplace_back(device.argument);
  // A build's files lie in its folder, which its manifest may stand for.
  const std::filesystem::path folder =
      path_.extension() == ".json" ? absolute(path_).parent_path() : path_;
  std::error_code not_a_folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder, not_a_folder)) {
    const std::filesystem::path name = entry.path().filename();
    if (name.extension() == ".onnx" || name == "manifest.json" || name == "amble.json" ||
        name == "model.json" || name == "task.json") {
      files.push_back(entry.path());
    }
  }
  std::erase(files, std::filesystem::path());
  return files;
}

}  // namespace amble::cli
