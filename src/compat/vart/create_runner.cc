#include <fmt/ranges.h>

#include <cstdlib>

#include "base/strings.h"
#include "compat/vart/runner.h"
#include "compat/vart/status.h"
#include "formats/amble/package_format.h"
#include "graph/onnx_io.h"

namespace amble::vart_compat {
namespace {

using plan::Plan;

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] != '\0' ? value : fallback;
}

std::size_t index_in(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) - names.begin();
}

// The compiler always ends a package with a tail, which merely copies those outputs that the device
// computes whole. They are no CPU node's, so the device's tensor takes their name and place.
void bypass_copies_in_tail(Plan& plan) {
  const plan::Stage* tail = plan.tail();
  if (tail == nullptr || !plan.files.contains(tail->file)) return;
  const graph::Graph graph =
      graph::parse_graph(plan.files.at(tail->file), text("stage '{}'", tail->name));
  std::map<std::string, std::string> swaps;
  for (const graph::Node& node : graph.nodes) {
    if (!node.is("Identity")) continue;
    const std::size_t from = index_in(graph.inputs, node.inputs[0]);
    const std::size_t to = index_in(graph.outputs, node.outputs[0]);
    if (from >= tail->inputs.size() || to >= tail->outputs.size()) continue;
    const std::string& handed_on = tail->inputs[from];
    if (swaps.contains(handed_on) || std::ranges::count(plan.inputs, handed_on) > 0) continue;
    swaps[handed_on] = tail->outputs[to];
    swaps[tail->outputs[to]] = handed_on;
  }
  const std::vector<std::string> outputs = plan.outputs;
  plan::rename_tensors(plan, swaps);
  plan.outputs = outputs;
}

// ONNX text that makes the device's input from the model's, as `settings.channels` says.
std::string preamble_text(const Preprocessing& settings, const Shape& from, const Shape& to,
                          bool from_channels_last) {
  std::string nodes = text("planes = Transpose<perm = [{}]>(image)\n",
                           from_channels_last ? "0, 3, 1, 2" : "0, 1, 2, 3");
  nodes += text(
      "axes = Constant<value_ints = [1, 2, 3]>()\n"
      "steps = Constant<value_ints = [1, {0}, {0}]>()\n",
      settings.step);
  std::vector<std::string> channels;
  for (const ChannelSource& channel : settings.channels) {
    nodes += text(
        "{0}_starts = Constant<value_ints = [{1}, {2}, {3}]>()\n"
        "{0}_ends = Constant<value_ints = [{4}, {5}, {6}]>()\n"
        "{0}_scale = Constant<value_float = {7:.9e}>()\n"
        "{0}_bias = Constant<value_float = {8:.9e}>()\n"
        "{0}_pixels = Slice(planes, {0}_starts, {0}_ends, axes, steps)\n"
        "{0}_scaled = Mul({0}_pixels, {0}_scale)\n"
        "{0} = Add({0}_scaled, {0}_bias)\n",
        channels.emplace_back(text("c{}", channels.size())), channel.color, channel.dy, channel.dx,
        channel.color + 1, settings.size.height, settings.size.width, channel.scale, channel.bias);
  }
  return text(
      "<ir_version: 9, opset_import: [\"\" : 18]>\n"
      "preamble (float[{}] image) => (float[{}] result) {{\n"
      "{}joined = Concat<axis = 1>({})\n"
      "result = Transpose<perm = [{}]>(joined)\n}}",
      fmt::join(from, ","), fmt::join(to, ","), nodes, fmt::join(channels, ","),
      settings.channels_last ? "0, 2, 3, 1" : "0, 1, 2, 3");
}

// The compiler folds a model's first operations on pixels into the preprocessing, which a runner's
// caller does itself. So they become a CPU node again. The package has lost the model's own order
// of axes, and the node takes the one that the caller asks for.
void unfold_preamble(Plan& plan, bool channels_last) {
  if (!plan.preprocessing || plan.preprocessing->channels.empty()) return;
  Preprocessing& settings = *plan.preprocessing;
  const TensorSpec folded = plan.tensor(plan.inputs[0]);
  const Size size = Preprocessor(settings, folded).settings().size;  // It checks the channels.
  settings.size = size;
  const int colors = settings.color == ColorOrder::grey ? 1 : 3;
  const TensorSpec image = {.name = folded.name + "_image",
                            .shape = channels_last
                                         ? Shape{folded.shape[0], size.height, size.width, colors}
                                         : Shape{folded.shape[0], colors, size.height, size.width}};
  const std::string file = image.name + ".onnxtxt";
  plan.files[file] = preamble_text(settings, image.shape, folded.shape, channels_last);
  plan.stages.insert(plan.stages.begin(),
                     {"preamble", plan::StageKind::graph, {image.name}, {folded.name}, file});
  plan.tensors.push_back(image);
  plan.inputs[0] = image.name;
  settings = {.size = size, .color = settings.color, .channels_last = channels_last};
}

void keep_device_stage_only(Plan& plan) {
  std::erase_if(plan.stages,
                [](const plan::Stage& stage) { return stage.kind != plan::StageKind::device; });
  if (plan.stages.empty()) {
    fail(ErrorCode::unsupported, "the model runs wholly on the host; create it without aie_only");
  }
  if (plan.stages.size() > 1) {
    vart_ml_log(LOG_WARN, "the model has %zu device stages; aie_only runs the first\n",
                plan.stages.size());
  }
  plan.stages.resize(1);
  if (plan.inputs != plan.stages[0].inputs) plan.preprocessing.reset();
  plan.inputs = plan.stages[0].inputs;
  plan.outputs = plan.stages[0].outputs;
  for (const host::GateHint& hint : plan.gate_hints) {
    if (hint.added) std::erase(plan.outputs, hint.maxima);
  }
}

void choose_outputs(Plan& plan, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(plan.outputs, name) == 1 && std::ranges::count(names, name) == 1) {
      continue;
    }
    fail(ErrorCode::invalid_argument, "output_names has '{}'; name any of {}, each once", name,
         join(plan.outputs));
  }
  if (!names.empty()) plan.outputs = names;
}

}  // namespace
}  // namespace amble::vart_compat

std::unique_ptr<vart::Runner> vart::Runner::create_runner(
    const std::string& model_path, const std::string& in_shape_format,
    const std::string& out_shape_format,
    const std::optional<std::vector<std::string>>& output_names, bool aie_only) {
  using namespace amble;
  using namespace amble::vart_compat;
  const std::string path =
      model_path.empty() ? environment("VAISW_SNAPSHOT_DIRECTORY", "") : model_path;
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "give a package's path, or set VAISW_SNAPSHOT_DIRECTORY");
  }
  Plan plan = formats::read_package(path);
  bypass_copies_in_tail(plan);
  if (aie_only) {
    keep_device_stage_only(plan);
  } else {
    unfold_preamble(plan, in_shape_format == "NHWC");
  }
  if (output_names) choose_outputs(plan, *output_names);
  return make_runner(plan, open_device(environment("AMBLE_DEVICE", "emulator")), in_shape_format,
                     out_shape_format);
}
