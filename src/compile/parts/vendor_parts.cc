#include "compile/parts/vendor_parts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compile/compiler.h"
#include "compile/device_gates.h"
#include "compile/parts/core_inputs.h"
#include "formats/checksum.h"
#include "formats/npy.h"
#include "formats/part_files.h"
#include "graph/edit.h"
#include "graph/lower_opset.h"
#include "graph/onnx_io.h"

namespace amble::compiler {
namespace {

using FileBytes = std::map<std::filesystem::path, std::string>;

Part& core_of(Compiled& compiled) {
  const auto core = std::ranges::find_if(compiled.parts, &Part::on_device);
  if (core != compiled.parts.end()) return *core;
  fail(ErrorCode::unsupported, "nothing of '{}' runs on {}; `amble inspect` with --target says why",
       compiled.name, compiled.target);
}

// The parts with a quantized core, if the user asks for that or the model has the scales for it.
std::optional<Compiled> quantized_parts(SourceModel& source, const Target& target,
                                        CompileOptions options) {
  if (options.qdq) return compile_parts(source, target, options, true);
  if (source.given.activations.empty()) return std::nullopt;
  options.calibration = {};
  try {
    return compile_parts(source, target, options, true);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    warn(
        "the model's own scales do not cover its core, so that is written only in float; for the "
        "QDQ form, give --qdq and --calibrate");
    return std::nullopt;
  }
}

Compiled float_parts(const SourceModel& source, const Target& target,
                     const CompileOptions& options) {
  Compiled compiled =
      in_parts(source, target, partition_without_calibration(source, target, options.cut));
  compiled.task = source.task;
  fold_first_part(compiled);
  Scales none;
  if (options.gate) add_device_gates(compiled, target, source, none);
  return compiled;
}

// Puts the float core in the place of the quantized one, and returns that.
graph::Graph take_quantized_core(Compiled& compiled, const SourceModel& source) {
  Part& core = core_of(compiled);
  std::vector<std::string> outputs = core.graph.outputs;
  for (const host::GateHint& hint : compiled.gate_hints) std::erase(outputs, hint.maxima);
  graph::Graph twin = graph::cut_graph(source.graph, core.graph.inputs, outputs);
  repeat_device_gates(twin, compiled.gate_hints, source);
  twin.metadata.clear();
  return std::exchange(core.graph, std::move(twin));
}

void rename_outputs(graph::Graph& graph, const std::vector<std::string>& names) {
  std::map<std::string, std::string> renamed;
  for (std::size_t i = 0; i < names.size(); ++i) renamed[graph.outputs[i]] = names[i];
  graph::rename_values(graph, renamed);
}

json::Json tensor_list(const std::vector<TensorSpec>& specs) {
  json::Json list = json::Json::array();
  for (const TensorSpec& spec : specs) {
    list.push(json::Json::object({{"name", spec.name}, {"shape", spec.shape}}));
  }
  return list;
}

std::string cut_text(const Part& core, const FileBytes& extras) {
  json::Json checksums = json::Json::object();
  for (const auto& [name, bytes] : extras) checksums.set(name.string(), formats::checksum(bytes));
  return json::Json::object({{"inputs", tensor_list(core.inputs)},
                             {"outputs", tensor_list(core.outputs)},
                             {formats::extras_key, checksums}})
             .dump(2) +
         "\n";
}

}  // namespace

VendorParts cut_for_vendor(SourceModel& source, Target target, const CompileOptions& options) {
  // A vendor's compiler takes one graph, and the decoder takes the buffers of one call.
  target.regions = 1;
  // Vendors' compilers read QDQ graphs of 8 bits.
  target.quantization.wide_type.reset();
  const auto for_vendor = [&](const graph::Graph& graph) {
    return graph::serialize_graph(graph::lower_opset(graph, target.opset));
  };
  std::optional<Compiled> quantized = quantized_parts(source, target, options);
  const bool has_qdq = quantized.has_value();
  Compiled compiled = has_qdq ? std::move(*quantized) : float_parts(source, target, options);
  // A toolchain keeps the names of the outputs, and the ranges of a QDQ core that it takes.
  const bool by_toolchain = !options.toolchain.empty();
  if (!by_toolchain) drop_lookalike_gates(core_of(compiled).graph, compiled.gate_hints, target);
  for (host::GateHint& hint : compiled.gate_hints) {
    hint.unconfirmed = hint.of_sigmoids && !(by_toolchain && options.qdq);
  }
  graph::Graph qdq_core = has_qdq ? take_quantized_core(compiled, source) : graph::Graph{};
  Part& core = core_of(compiled);

  FileBytes files;
  if (options.calibration.count > 0) {
    files[formats::calibration_file] =
        formats::npz_bytes(calibration_inputs(source, core.graph.inputs, options.calibration));
  }
  if (compiled.preprocessing && std::ranges::count(core.graph.inputs, compiled.inputs[0]) > 0) {
    files[formats::preprocessing_file] =
        describe_preprocessing(*compiled.preprocessing, compiled.inputs[0]).dump(2) + "\n";
  }
  core.inputs = dense_specs(core.graph, core.graph.inputs);
  core.outputs = dense_specs(core.graph, core.graph.outputs);
  separate_passing_outputs(compiled.parts);
  if (has_qdq) {
    rename_outputs(qdq_core, core.graph.outputs);
    files[formats::qdq_core_file] = for_vendor(qdq_core);
  }
  const std::string cut = cut_text(core, files);
  files[formats::cut_file] = cut;

  plan::Plan plan = make_plan(compiled);
  for (plan::Stage& stage : plan.stages) {
    if (stage.file.empty() || &stage == plan.tail()) continue;
    const bool is_core = stage.kind == plan::StageKind::device;
    files[stage.file] = is_core ? for_vendor(core.graph) : plan.files.at(stage.file);
    if (is_core) plan.files.erase(std::exchange(stage.file, {}));
  }
  return {std::move(plan), std::move(files)};
}

}  // namespace amble::compiler
