#include "compile/tflite_package.h"

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "compile/prepare/prepared_model.h"
#include "compile/witness/make_witness.h"
#include "devices/devices.h"
#include "load/tflite/tflite_plan.h"

namespace amble::compiler {
namespace {

LoadOptions as_load_options(const CompileOptions& options) {
  return {.task = options.task,
          .tail = options.tail,
          .labels = options.labels,
          .anchors = options.anchors,
          .photo = {options.fit, options.color, stated_mean(options), options.std},
          .onnx = {options.shapes, options.constants, options.calibration, options.trial}};
}

}  // namespace

void package_tflite(const std::filesystem::path& model, const std::filesystem::path& package,
                    const CompileOptions& options) {
  if (options.target != CompileOptions().target || !options.cut.empty() ||
      !options.toolchain.empty()) {
    fail(ErrorCode::invalid_argument,
         "the core of '{}' stays as its converter made it; leave out --target, --toolchain and "
         "--cut, or give the ONNX model",
         model.string());
  }
  load::OpenPlan settled = load::settle_tflite(model, as_load_options(options));
  plan::Plan& plan = settled.plan;
  // A package that cannot be used is never written.
  if (plan.preprocessing) Preprocessor(*plan.preprocessing, plan.tensor(plan.inputs[0]));
  load::plan_decoder(settled, plan.decoder_tensors(), Engine::automatic);
  add_witness(plan, devices::default_device(plan));
  write_file(package, load::package_bytes(std::move(settled)));
}

}  // namespace amble::compiler
