#include "compile/compiler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/element.h"
#include "base/file_kinds.h"
#include "compile/device_gates.h"
#include "compile/flow.h"
#include "compile/repair/repair.h"
#include "compile/tflite_package.h"
#include "compile/toolchain/toolchain_package.h"
#include "formats/amble/package_format.h"
#include "formats/model_files.h"
#include "fuse/fuse.h"
#include "fuse/preamble.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "infer/infer.h"
#include "load/open_plan.h"
#include "load/plan_tail.h"
#include "ort_devices/graph_device.h"
#include "runtime/assemble.h"

namespace amble {
namespace {

using compiler::Compiled;
using compiler::Flow;
using compiler::Part;
using compiler::Partition;
using compiler::Scales;
using compiler::SourceModel;
using compiler::Target;
using graph::Graph;

namespace fs = std::filesystem;

// Opens a plan as its user will, so that a package that cannot be used is never written.
void require_opens(const plan::Plan& plan) {
  const load::OpenPlan opened{plan, load::stored_tail(plan, "the new package")};
  if (plan.preprocessing) Preprocessor(*plan.preprocessing, plan.tensor(plan.inputs[0]));
  load::plan_decoder(opened, plan.decoder_tensors(), Engine::automatic);
  for (const plan::Stage& stage : plan.stages) {
    const bool is_graph = stage.kind == plan::StageKind::graph || stage.format == "onnx";
    if (!is_graph || &stage == plan.tail()) continue;
    ort_devices::GraphDevice("emulator").load(runtime::program_of(plan, stage));
  }
}

std::vector<TensorSpec> device_specs(const Graph& graph, const std::vector<std::string>& names,
                                     const Scales& scales, const Target& target,
                                     const std::vector<compiler::LayoutRule>& layouts) {
  const ElementType type = target.quantization.type;
  const compiler::Flow flow(graph);
  std::vector<TensorSpec> specs;
  for (const std::string& name : names) {
    if (!scales.contains(name)) {
      fail(ErrorCode::invalid_argument,
           "the range of '{}' is not known, so it cannot be quantized; give --calibrate a folder "
           "of typical inputs",
           name);
    }
    const compiler::Scale scale = scales.at(name);
    const Shape& shape = graph.types.at(name).shape;
    const Quantization quantization = {{scale.step},
                                       {scale.zero - (type == ElementType::int8 ? 128 : 0)}};
    specs.push_back(
        {name, type, shape, quantization, compiler::native_layout(layouts, type, flow, name)});
  }
  return specs;
}

void describe_boundaries(std::vector<Part>& parts, const Scales& scales, const Target& target) {
  for (Part& part : parts) {
    if (!part.on_device) continue;
    const Graph& graph = part.graph;
    part.inputs = device_specs(graph, graph.inputs, scales, target, target.input_layouts);
    part.outputs = device_specs(graph, graph.outputs, scales, target, target.output_layouts);
  }
}

// A task that does not fit should fail in the trial or now, and not after the calibration.
void require_task_fits(const SourceModel& source) {
  const Partition stages =
      compiler::partition_without_calibration(source, compiler::load_target("generic"), {});
  fuse::stored_row_program(compiler::split(Flow(source.graph), stages).back().graph, *source.task);
}

// Parts that are not for a package need no task, but results say more than raw outputs do.
std::optional<Task> task_to_judge_by(const SourceModel& source, const Partition& partition) {
  if (source.task && !source.task->head) return source.task;
  if (source.decoding) return source.decoding->task;
  const Graph tail = compiler::split(Flow(source.graph), partition).back().graph;
  const std::int64_t batch =
      source.preprocessing ? source.graph.types.at(source.graph.inputs[0]).shape[0] : 1;
  const std::optional<infer::Inferred> inferred = infer::task_from_graph(tail, {}, batch);
  const bool detects = inferred && inferred->task.kind == TaskKind::detect;
  return detects ? std::optional(inferred->task) : std::nullopt;
}

compiler::Design checked_design(compiler::Designer& designer, const compiler::SampleSplit& samples,
                                std::optional<double> tolerance) {
  const SourceModel& source = designer.source();
  const Partition& stages = designer.partition_for(designer.plain());
  if (samples.check.count <= 0 || stages.last_stage == 0) return designer.design(designer.plain());
  const compiler::Judge judge(source, stages, task_to_judge_by(source, stages), samples);
  return compiler::repaired_design(designer, judge, tolerance);
}

}  // namespace

void compiler::fold_first_part(Compiled& compiled) {
  const Part& first = compiled.parts.front();
  const std::string photo = compiled.inputs[0];
  const auto reads_photo = [&](const Part& part) {
    return std::ranges::count(part.graph.inputs, photo) > 0;
  };
  if (!compiled.preprocessing || first.on_device || compiled.parts.size() == 1) return;
  if (first.graph.inputs != std::vector{photo} || first.graph.outputs.size() != 1) return;
  if (std::ranges::count_if(compiled.parts, reads_photo) > 1) return;
  const std::optional<Preprocessing> folded =
      fuse::fold_preamble(first.graph, *compiled.preprocessing);
  if (!folded) return;
  compiled.preprocessing = folded;
  compiled.inputs[0] = first.graph.outputs[0];
  compiled.types[compiled.inputs[0]] = first.graph.types.at(compiled.inputs[0]);
  compiled.parts.erase(compiled.parts.begin());
}

Compiled compiler::in_parts(const SourceModel& source, const Target& target,
                            const Partition& partition) {
  for (const std::string& message : partition.warnings) warn("{}", message);
  Compiled compiled{.name = source.file.stem().string(),
                    .target = target.name,
                    .parts = compiler::split(Flow(source.graph), partition),
                    .inputs = source.graph.inputs,
                    .preprocessing = source.preprocessing,
                    .recipe = source.recipe,
                    .partition = partition};
  for (const std::string& name : compiled.inputs) {
    compiled.types[name] = source.graph.types.at(name);
  }
  return compiled;
}

Partition compiler::partition_without_calibration(const SourceModel& source, const Target& target,
                                                  const std::vector<std::string>& cut) {
  return compiler::partition(Flow(source.graph), target,
                             {source.given_ranges, cut, source.preprocessing.has_value()});
}

Compiled compiler::compile_parts(const fs::path& model, const CompileOptions& options,
                                 bool for_package) {
  const Target target = compiler::load_target(options.target);
  SourceModel source = for_package ? compiler::read_source(model, options, infer::Need::task)
                                   : compiler::read_with_own_outputs(model, options);
  return compile_parts(source, target, options, for_package);
}

Compiled compiler::compile_parts(SourceModel& source, const Target& target,
                                 const CompileOptions& options, bool for_package) {
  require_valid_tolerance(options.tolerance);
  // This finds a wrong --cut before the calibration.
  if (!options.cut.empty()) partition_without_calibration(source, target, options.cut);
  if (for_package && !(options.trial && source.preprocessing)) require_task_fits(source);
  const SampleSplit samples = split_samples(options.calibration);
  const Calibration calibration = calibrate(source, samples.calibration);

  const bool reads_photos = source.preprocessing && calibration.from_photos;
  PartitionOptions choices{source.given_ranges, options.cut, reads_photos};
  for (const auto& [name, observed] : calibration.values) {
    choices.ranges.emplace(name, observed.range());
  }
  Designer designer(source, target, calibration, std::move(choices));
  Design design = checked_design(designer, samples, options.tolerance);
  if (!design.factors.empty()) equalize_source(source, design.factors);

  Compiled compiled = in_parts(source, target, design.partition);
  compiled.task = source.task;
  if (for_package && reads_photos) fold_first_part(compiled);
  if (for_package && options.gate) {
    add_device_gates(compiled, target, source, design.rounding.scales);
  }
  describe_boundaries(compiled.parts, design.rounding.scales, target);
  round_parts(compiled.parts, compiled.inputs, design, target.quantization);
  return compiled;
}

void compile(const fs::path& model, const fs::path& package, const CompileOptions& options) {
  require_replaceable(package, FileKind::package, std::array{model, options.tail});
  if (formats::is_tflite_path(model)) return compiler::package_tflite(model, package, options);
  const plan::Plan plan = options.toolchain.empty()
                              ? compiler::make_plan(compiler::compile_parts(model, options, true))
                              : compiler::compile_with_toolchain(model, options);
  require_opens(plan);
  formats::write_package(plan, package);
}

}  // namespace amble
