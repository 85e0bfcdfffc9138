#include <memory>

#include "base/file_kinds.h"
#include "base/files.h"
#include "cli/commands/commands.h"
#include "cli/flags/decode_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/photo_flags.h"
#include "cli/flags/split_flags.h"
#include "cli/io/samples.h"
#include "cli/reports/model_report.h"
#include "cli/reports/split_report.h"
#include "formats/model_files.h"
#include "fuse/fuse.h"
#include "graph/onnx_io.h"
#include "infer/infer.h"
#include "load/open_plan.h"
#include "load/source_tail.h"

namespace amble::cli {
namespace {

struct InspectArguments {
  std::filesystem::path model;
  std::filesystem::path html;
  std::vector<std::filesystem::path> calibration;
  SplitFlags split_flags;
  PhotoFlags photo_flags;
  ModelFlags model_flags;
  DecodeFlags decode_flags;
  bool json = false;
  bool tail_template = false;
};

// A model is worth showing even if it has no task, or a stage that cannot run here.
DecoderReport report_decoder(load::OpenPlan& model, bool as_described, const LoadOptions& load,
                             const DecodeFlags& flags) {
  try {
    if (as_described) load::require_decodable(model.plan);
    load::complete_task(model);
  } catch (const Error& error) {
    if (load.engine == Engine::fused) throw;
    return {std::nullopt, text("none, as {}", error.what())};
  }
  const Decoder decoder = load::plan_decoder(
      model, as_described ? model.plan.decoder_tensors() : load.tensors, load.engine);
  return {decoder.fused(), decoder.explain(flags.options(decoder.task().labels))};
}

void inspect_onnx(const InspectArguments& arguments, const LoadOptions& load) {
  CompileOptions options = arguments.split_flags.options();
  if (arguments.tail_template) {
    const graph::Graph graph =
        graph::read_graph(arguments.model, {options.shapes, options.constants});
    print_line(infer::tail_template(graph, load::image_size(graph)));
    return;
  }
  options.tail = load.tail;
  options.task = load.task;
  options.anchors = load.anchors;
  arguments.photo_flags.apply_to(options);
  options.calibration = open_samples(arguments.calibration, "calibrating");
  if (!arguments.html.empty()) {
    require_replaceable(arguments.html, FileKind::page, {&arguments.model, 1});
  }
  const compiler::SplitReport report = compiler::report_split(arguments.model, options);
  if (!arguments.html.empty()) write_file(arguments.html, split_page(report));
  print_line(arguments.json ? split_json(report) : split_text(report));
}

void inspect(const InspectArguments& arguments) {
  arguments.decode_flags.check();
  const LoadOptions load = arguments.model_flags.options();
  if (formats::is_graph_path(arguments.model) && load.tensors.empty()) {
    return inspect_onnx(arguments, load);
  }
  if (arguments.split_flags.given() || !arguments.html.empty() || !arguments.calibration.empty()) {
    throw UsageError(
        "--target, --shape, --constant, --cut, --no-trial, --calibrate and --html need a plain "
        "ONNX model");
  }
  load::OpenPlan model = load::open_stages(arguments.model, load);
  if (arguments.tail_template) {
    print_line(infer::tail_template(model.tail, model.plan.input_size()));
    return;
  }
  const bool as_described = load.tensors.empty() || formats::lacks_tensors(arguments.model);
  const DecoderReport decoder = report_decoder(model, as_described, load, arguments.decode_flags);
  const plan::Plan& plan = model.unfolded ? *model.unfolded : model.plan;
  print_line((arguments.json ? model_json : model_text)(plan, model.plan.task, decoder));
}

}  // namespace

Command inspect_command() {
  const auto state = std::make_shared<InspectArguments>();
  Command command{
      .name = "inspect",
      .summary = "Show a model's stages and tensors, and how its outputs are decoded",
      .arguments = {{"MODEL", &state->model,
                     "A package, a vendor's build, a TFLite file, or an ONNX model to split"},
                    {"--json", &state->json, "Print one line of JSON"},
                    {"--html", &state->html, "Also write an ONNX model's split as a page", "FILE"},
                    {"--calibrate", &state->calibration,
                     "Quantize as compile would, and measure the error along the graph", "PHOTOS"},
                    {"--tail-template", &state->tail_template,
                     "Print ONNX text to start a --tail from"}},
      .examples = {"amble inspect yolo.amble --conf 0.4", "amble inspect yolo_mpk.tar.gz --json",
                   "amble inspect yolov8n.onnx --target metis --html split.html",
                   "amble inspect heads.onnx --tail-template > tail.onnxtxt"},
      .run = [state] { inspect(*state); }};
  state->split_flags.add_to(command.arguments);
  state->photo_flags.add_to(command.arguments);
  state->model_flags.add_to(command.arguments);
  state->model_flags.add_engine_to(command.arguments);
  state->decode_flags.add_to(command.arguments);
  return command;
}

}  // namespace amble::cli
