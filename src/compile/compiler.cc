#include "compile/compiler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/element.h"
#include "base/file_kinds.h"
#include "compile/quantize/equalize.h"
#include "compile/quantize/quantize.h"
#include "compile/quantize/scales.h"
#include "formats/amble/package_format.h"
#include "fuse/fuse.h"
#include "fuse/preamble.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "load/open_plan.h"
#include "load/plan_tail.h"
#include "ort_devices/graph_device.h"
#include "runtime/assemble.h"

namespace amble {
namespace {

using compiler::Calibration;
using compiler::Compiled;
using compiler::Flow;
using compiler::Part;
using compiler::Partition;
using compiler::Scales;
using compiler::SourceModel;
using compiler::Target;
using graph::Graph;
using host::GateHint;

namespace fs = std::filesystem;

// A gate is one more buffer to move, so it must be much smaller than the one that it stands for.
constexpr std::int64_t least_gate_saving = 4;
// Fewer say too little about single channels.
constexpr int fewest_calls_to_equalize = 8;

// Opens a plan as its user will, so that a package that cannot be used is never written.
void require_opens(const plan::Plan& plan) {
  const load::OpenPlan opened{plan, load::stored_tail(plan, "the new package")};
  if (plan.preprocessing) Preprocessor(*plan.preprocessing, plan.tensor(plan.inputs[0]));
  load::plan_decoder(opened, plan.decoder_tensors(), Engine::automatic);
  for (const plan::Stage& stage : plan.stages) {
    if (stage.file.empty() || &stage == plan.tail()) continue;
    ort_devices::GraphDevice("emulator").load(runtime::program_of(plan, stage));
  }
}

// Calibrates, and meanwhile decodes, since a detector that sees nothing is being fed wrongly.
Calibration calibrate_and_watch(const SourceModel& source, const Graph& tail,
                                const std::optional<Task>& task, const Samples& samples) {
  const auto is_real = [&](const std::string& name) {
    return tail.fixed_type(name) != nullptr && tail.types.at(name).type == ElementType::float32;
  };
  const bool detects = task && task->kind == TaskKind::detect && samples.count > 0;
  if (!detects || !std::ranges::all_of(tail.inputs, is_real)) {
    return compiler::calibrate(source, samples, {}, [](const auto&) {});
  }
  Decoder decoder = fuse::make_decoder(tail, compiler::dense_specs(tail, tail.inputs), *task,
                                       source.input_size(), Engine::onnxruntime);
  Results results;
  Calibration calibration =
      compiler::calibrate(source, samples, tail.inputs, [&](const std::vector<Bytes>& buffers) {
        if (results.scores.empty()) decoder.decode(buffers, results, {.masks = false});
      });
  if (results.scores.empty() && calibration.from_photos) {
    warn(
        "the float model detects nothing in any calibration photo; check --std, --mean and "
        "--color, and that the photos show what the model looks for");
  }
  return calibration;
}

std::vector<TensorSpec> device_specs(const Graph& graph, const std::vector<std::string>& names,
                                     const Scales& scales, const Target& target,
                                     const std::vector<compiler::LayoutRule>& layouts) {
  const ElementType type = target.quantization.type;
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
        {name, type, shape, quantization, compiler::native_layout(layouts, type, shape)});
  }
  return specs;
}

// Adds the highest score over the channels of `tensor` as an output, if that can be done and pays.
std::optional<GateHint> add_gate(Graph& graph, const std::string& tensor, const Target& target,
                                 graph::NameSet& names) {
  const Shape shape = graph.types.at(tensor).shape;
  if (shape.size() != 4) return std::nullopt;
  const Shape reduced = {shape[0], 1, shape[2], shape[3]};
  const auto bytes = [&](const Shape& of) {
    return compiler::native_layout(target.output_layouts, ElementType::int8, of).bytes;
  };
  if (least_gate_saving * bytes(reduced) > bytes(shape)) return std::nullopt;
  const std::string maxima = names.fresh(tensor + "_maxima");
  const std::string axes = names.fresh(tensor + "_axes");
  Graph gated = graph;
  gated.set_constant(axes, make_tensor(ElementType::int64, {1}, {1}));
  gated.nodes.push_back({.op = "ReduceMax", .inputs = {tensor, axes}, .outputs = {maxima}});
  gated.types[maxima] = {ElementType::float32, reduced};
  gated.outputs.push_back(maxima);
  if (!compiler::refusals(target, Flow(gated)).back().empty()) return std::nullopt;
  graph = std::move(gated);
  return GateHint{maxima, tensor};
}

void add_gates(Compiled& compiled, const Target& target, const SourceModel& source,
               Scales& scales) {
  const Graph& tail = compiled.parts.back().graph;
  graph::NameSet names(source.graph);
  for (const std::string& tensor : fuse::gateable_inputs(tail, *compiled.task)) {
    if (!scales.contains(tensor) || std::ranges::count(tail.outputs, tensor) > 0) continue;
    for (Part& part : compiled.parts) {
      if (!part.on_device || std::ranges::count(part.graph.outputs, tensor) == 0) continue;
      if (const std::optional<GateHint> hint = add_gate(part.graph, tensor, target, names)) {
        scales[hint->maxima] = scales.at(tensor);
        compiled.gate_hints.push_back(*hint);
      }
    }
  }
}

void quantize_parts(Compiled& compiled, const SourceModel& source, const Target& target,
                    const Scales& scales, const Calibration& calibration) {
  for (Part& part : compiled.parts) {
    Graph& graph = part.graph;
    if (part.on_device) {
      part.inputs = device_specs(graph, graph.inputs, scales, target, target.input_layouts);
      part.outputs = device_specs(graph, graph.outputs, scales, target, target.output_layouts);
      compiler::quantize_graph(graph, scales, source.given, calibration, target.quantization);
      continue;
    }
    // The host keeps a quantized model's own rounding, which an earlier part has done for its
    // inputs.
    Scales own = source.given.activations;
    for (const std::string& name : graph.inputs) {
      if (!compiled.types.contains(name) || scales.contains(name)) own.erase(name);
    }
    compiler::insert_rounding(graph, own);
  }
}

// The tail that calibration watches, which depends on neither the target nor --cut.
Graph natural_tail(const SourceModel& source) {
  const Partition stages =
      compiler::partition_without_calibration(source, compiler::load_target("generic"), {});
  return compiler::split(Flow(source.graph), stages).back().graph;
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
                    .recipe = source.recipe};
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
  SourceModel source =
      compiler::read_source(model, options, for_package ? infer::Need::task : infer::Need::outputs);
  return compile_parts(source, target, options, for_package);
}

Compiled compiler::compile_parts(SourceModel& source, const Target& target,
                                 const CompileOptions& options, bool for_package) {
  const Partition draft = compiler::partition_without_calibration(source, target, options.cut);
  const Graph tail = natural_tail(source);
  const std::optional<Task> task = source.task;
  // A task that does not fit should fail in the trial or now, and not after the calibration.
  if (task && !(options.trial && source.preprocessing)) fuse::stored_row_program(tail, *task);
  Calibration calibration = calibrate_and_watch(source, tail, task, options.calibration);
  if (source.given_ranges.empty() && calibration.calls >= fewest_calls_to_equalize) {
    const compiler::ChannelFactors factors =
        compiler::choose_channel_factors(source.graph, draft, calibration, target);
    if (!factors.empty()) {
      compiler::equalize_source(source, factors);
      calibration = compiler::calibrate(source, options.calibration, {}, [](const auto&) {});
    }
  }

  const bool reads_photos = source.preprocessing && calibration.from_photos;
  compiler::PartitionOptions choices{source.given_ranges, options.cut, reads_photos};
  for (const auto& [name, observed] : calibration.values) {
    choices.ranges.emplace(name, observed.range());
  }
  const Partition stages = compiler::partition(Flow(source.graph), target, choices);
  Scales scales = compiler::choose_scales(source, stages, calibration, target.quantization);

  Compiled compiled = in_parts(source, target, stages);
  compiled.task = task;
  if (for_package && reads_photos) fold_first_part(compiled);
  if (for_package && options.gate) add_gates(compiled, target, source, scales);
  quantize_parts(compiled, source, target, scales, calibration);
  return compiled;
}

void compile(const fs::path& model, const fs::path& package, const CompileOptions& options) {
  require_replaceable(package, FileKind::package, std::array{model, options.tail});
  const plan::Plan plan = compiler::make_plan(compiler::compile_parts(model, options, true));
  require_opens(plan);
  formats::write_package(plan, package);
}

}  // namespace amble
