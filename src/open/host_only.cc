#include "open/host_only.h"

#include <utility>

#include "base/error.h"
#include "devices/devices.h"
#include "formats/model_files.h"
#include "host/binding/recorded_calls.h"
#include "open/host_side.h"

namespace amble::open {
namespace {

// The name of the first option that would change the package, or null.
const char* first_change(const LoadOptions& options) {
  const PhotoOptions& photo = options.photo;
  if (options.task) return "task";
  if (!options.tail.empty()) return "tail";
  if (!options.source.empty()) return "source model";
  if (!options.bind.empty()) return "binding";
  if (options.postamble) return "postamble";
  if (options.labels) return "labels";
  if (!options.anchors.empty()) return "anchors";
  if (options.input_size != Size()) return "input size";
  if (options.engine == Engine::onnxruntime) return "engine";
  if (options.preprocessing || photo.fit || photo.color || photo.mean || photo.std) {
    return "preprocessing";
  }
  return nullptr;
}

}  // namespace

void fail_as_host_only(std::string_view what) {
  fail(
      ErrorCode::unsupported,
      "{} needs the full distribution 'amble', and this is the host-only build; do that on a "
      "laptop, where `amble compile` or `amble convert` puts all that a model needs into a package",
      what);
}

plan::Plan read_unchanged(const std::filesystem::path& package, const LoadOptions& options) {
  if (formats::lacks_tensors(package) || formats::is_tflite_path(package)) {
    fail_as_host_only(text("opening '{}', which is not a package,", package.string()));
  }
  if (const char* change = first_change(options)) {
    fail_as_host_only(text("changing a package's {}", change));
  }
  return read_finished(package);
}

Decoder host_only_decoder(const std::filesystem::path& package, const LoadOptions& options) {
  const plan::Plan plan = read_unchanged(package, options);
  if (options.tensors.empty()) return host_decoder(plan, plan.decoder_tensors());
  Decoder decoder = host_decoder(plan, options.tensors);
  host::require_described_calls(decoder.tensors(), options.sample);
  return decoder;
}

Model host_only_model(const std::filesystem::path& package, std::shared_ptr<Device> device,
                      const RunOptions& run_options, const LoadOptions& options) {
  const std::string runtime = devices::default_device(read_unchanged(package, options));
  if (!options.tensors.empty()) {
    fail(ErrorCode::invalid_argument,
         "'{}' describes its own buffers, and only a decoder can take others; leave out --tensors",
         package.string());
  }
  if (!device && runtime == "emulator") {
    fail(ErrorCode::unsupported,
         "'{}' has no program for a runtime that Amble knows, and the host-only build has no "
         "emulator; compile it with --toolchain, or name a device (in Python, a function as "
         "`device` will do)",
         package.string());
  }
  return open_model(package, device ? std::move(device) : open_device(runtime), run_options);
}

}  // namespace amble::open
