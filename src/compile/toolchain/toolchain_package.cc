#include "compile/toolchain/toolchain_package.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/strings.h"
#include "compile/check/check_model.h"
#include "compile/parts/vendor_parts.h"
#include "compile/toolchain/toolchain.h"
#include "load/open_plan.h"
#include "load/plan_tail.h"
#include "ort_devices/graph_device.h"
#include "runtime/assemble.h"

namespace amble::compiler {
namespace {

constexpr std::size_t most_named_layers = 12;
// Some simulators take many seconds for a frame.
constexpr std::chrono::minutes longest_simulation{10};

// Gives the stage's tensors the program's types, scales, layouts and order, so that buffers which
// were recorded on a board can be decoded with no device.
void store_tensors(plan::Plan& plan, std::vector<std::string>& names,
                   const std::vector<TensorSpec>& described, const std::string& toolchain) {
  if (described.empty()) return;
  std::vector<std::string> in_order;
  for (const TensorSpec& spec : described) {
    const bool is_known = std::ranges::count(names, spec.name) > 0;
    if (!is_known || plan.tensor(spec.name).shape != spec.shape) {
      fail(ErrorCode::unsupported,
           "toolchain '{}' describes the tensor {}, which the core lacks; it must keep the names "
           "and shapes of cut.json",
           toolchain, describe(spec));
    }
    in_order.push_back(spec.name);
    // The device says that it takes plain pixels when it loads the program.
    const bool is_pixels = spec.type == ElementType::uint8 && spec.quantization.scales.empty();
    if (!is_pixels) *std::ranges::find(plan.tensors, spec.name, &TensorSpec::name) = spec;
  }
  if (!std::ranges::is_permutation(in_order, names)) {
    fail(ErrorCode::unsupported, "toolchain '{}' describes the tensors {}, but the core has {}",
         toolchain, join(in_order), join(names));
  }
  names = std::move(in_order);
}

void store_program(plan::Plan& plan, const VendorProgram& program, const std::string& toolchain) {
  plan::Stage& stage = *std::ranges::find(plan.stages, plan::StageKind::device, &plan::Stage::kind);
  stage.format = program.format;
  stage.file = "core." + program.format;
  plan.files[stage.file] = program.bytes;
  store_tensors(plan, stage.inputs, program.inputs, toolchain);
  store_tensors(plan, stage.outputs, program.outputs, toolchain);
}

void report_build(const VendorProgram& program, const std::string& toolchain) {
  for (const std::string& line : program.notes) note("{}", printable(line));
  if (!program.cpu_layers) return;
  std::vector<std::string> layers = *program.cpu_layers;
  const std::size_t count = layers.size();
  if (count == 0) return note("{} left no layer on the CPU", toolchain);
  if (count > most_named_layers) {
    layers.resize(most_named_layers);
    layers.push_back(text("and {} more", count - most_named_layers));
  }
  warn("{} left {} layer{} on the CPU: {}", toolchain, count, count == 1 ? "" : "s",
       printable(join(layers)));
}

Model simulated_model(const plan::Plan& plan, std::shared_ptr<Device> simulator) {
  const load::OpenPlan opened{plan, load::stored_tail(plan, "the new package")};
  const auto make_decoder = [opened](const plan::Plan& described) {
    return load::plan_decoder(opened, described.decoder_tensors(), Engine::automatic);
  };
  return runtime::assemble_model({.plan = plan,
                                  .device = std::move(simulator),
                                  .host = std::make_shared<ort_devices::GraphDevice>("host"),
                                  .make_decoder = make_decoder},
                                 {.queue_depth = 1, .device_timeout = longest_simulation});
}

}  // namespace

plan::Plan compile_with_toolchain(const std::filesystem::path& model, CompileOptions options) {
  const Toolchain toolchain(options.toolchain);
  if (options.target == CompileOptions().target) options.target = toolchain.target();
  const Target target = load_target(options.target);
  SourceModel source = read_source(model, options, infer::Need::task);
  const SampleSplit samples = split_samples(options.calibration);
  options.qdq = toolchain.takes_qdq();
  // Amble's own quantizer holds back the same samples by itself.
  if (!options.qdq) options.calibration = samples.calibration;

  VendorParts parts = cut_for_vendor(source, target, options);
  for (const auto& [name, bytes] : parts.files) write_file(toolchain.parts() / name, bytes);
  const VendorProgram program = toolchain.build();
  store_program(parts.plan, program, toolchain.name());
  report_build(program, toolchain.name());
  if (!program.simulator) {
    warn(
        "{} has no simulator, so its results are not checked; run `amble verify` with --device "
        "on the board",
        toolchain.name());
    return std::move(parts.plan);
  }
  Model simulated = simulated_model(parts.plan, program.simulator);
  if (samples.check.count == 0) {
    warn("the results of {} are not checked; give --calibrate some typical inputs",
         toolchain.name());
  }
  check_model(source, simulated, samples, options.tolerance,
              text("the program from {} on {}", toolchain.name(), program.simulator->name()));
  return std::move(parts.plan);
}

}  // namespace amble::compiler
