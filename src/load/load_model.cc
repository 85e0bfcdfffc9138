#include <memory>
#include <span>
#include <utility>

#include "devices/devices.h"
#include "formats/model_files.h"
#include "load/float_plan.h"
#include "load/open_plan.h"
#include "load/tflite/tflite_plan.h"
#include "ort_devices/graph_device.h"
#include "runtime/assemble.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

runtime::ModelParts parts_of(load::OpenPlan opened, std::shared_ptr<Device> device, Engine engine) {
  if (!device) device = open_device(devices::default_device(opened.plan));
  const auto shared = std::make_shared<const load::OpenPlan>(std::move(opened));
  const auto make_decoder = [shared, engine](const plan::Plan& described) {
    return load::plan_decoder(*shared, described.decoder_tensors(), engine);
  };
  return {.plan = shared->plan,
          .device = std::move(device),
          .host = std::make_shared<ort_devices::GraphDevice>("host"),
          .make_decoder = make_decoder};
}

load::FloatPlan open_source_model(const fs::path& model, const LoadOptions& options) {
  return formats::is_tflite_path(model) ? load::open_tflite_plan(model, options)
                                        : load::open_float_plan(model, options);
}

// Without photos, the model is opened as far as its graph shows, and again on its first frames.
runtime::ModelParts float_parts(const fs::path& model, const std::shared_ptr<Device>& device,
                                const LoadOptions& options) {
  load::FloatPlan opened = open_source_model(model, options);
  runtime::ModelParts parts = parts_of(std::move(opened.model), device, options.engine);
  if (!opened.awaits_trial) return parts;
  parts.settle = [model = fs::absolute(model), device, options](std::span<const Image> frames) {
    LoadOptions with_photos = options;
    with_photos.onnx.photos = {static_cast<int>(frames.size()),
                               [frames](int index) { return Sample{.image = frames[index]}; }};
    return parts_of(open_source_model(model, with_photos).model, device, options.engine);
  };
  return parts;
}

}  // namespace

Model load_model(const fs::path& model, std::shared_ptr<Device> device,
                 const RunOptions& run_options, const LoadOptions& load_options) {
  load::refuse_unused_tensors(model, load_options);
  const bool is_source = formats::is_graph_path(model) || formats::is_tflite_path(model);
  if (is_source && load_options.tensors.empty()) {
    return runtime::assemble_model(float_parts(model, device, load_options), run_options);
  }
  return runtime::assemble_model(
      parts_of(load::open_plan(model, load_options), std::move(device), load_options.engine),
      run_options);
}

}  // namespace amble
