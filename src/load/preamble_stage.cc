#include "load/preamble_stage.h"

#include <algorithm>

#include "amble/convert.h"
#include "base/element.h"
#include "base/error.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "formats/pixel_scaling.h"
#include "formats/vendors.h"
#include "fuse/preamble.h"
#include "graph/edit.h"
#include "graph/onnx_io.h"
#include "graph/session.h"
#include "infer/source_graph.h"

namespace amble::load {
namespace {

using graph::Graph;

std::optional<Preprocessing> photo_settings(const Shape& shape) {
  if (shape.size() != 4) return std::nullopt;
  const auto size = [&](int y, int x) {
    return Size{static_cast<int>(shape[x]), static_cast<int>(shape[y])};
  };
  if (shape[1] == 3) return Preprocessing{.size = size(2, 3)};
  if (shape[3] == 3) return Preprocessing{.size = size(1, 2), .channels_last = true};
  if (shape[1] == 1) return Preprocessing{.size = size(2, 3), .color = ColorOrder::grey};
  return std::nullopt;
}

// Gives a device input the axis order of the preamble's output that fills it.
void match_output(TensorSpec& input, const Graph& graph, const std::string& output,
                  const std::string& origin) {
  const graph::ValueType* type = graph.fixed_type(output);
  Shape shape = type != nullptr ? type->shape : Shape{};
  if (!shape.empty()) shape[0] = input.shape[0];
  for (const TensorSpec& form : {input, channels_last(input)}) {
    if (const std::optional<TensorSpec> spec = with_unit_axes(form, shape)) {
      input = *spec;
      return;
    }
  }
  fail(ErrorCode::bad_model,
       "the preamble of {} gives {}, but the device takes {}; use the files of one build", origin,
       shape_text(shape), shape_text(input.shape));
}

// What a preamble makes of a black photo and of a white one.
formats::ValueRange range_behind(const Graph& preamble, Preprocessing settings) {
  settings.fit = Fit::stretch;
  const graph::Session session(preamble, {.optimize = false});
  infer::Feeder feeder(preamble, settings);
  formats::ValueRange range = {formats::any_range[1], formats::any_range[0]};
  for (const std::uint8_t level : {0, 255}) {
    std::vector<Tensor> outputs;
    session.run(feeder.calls({.image = {PixelFormat::grey, {1, 1}, {&level}}})[0], outputs);
    const Tensor& output = outputs[0];
    std::vector<float> values(element_count(output.shape));
    unpack({"preamble", output.type, output.shape}, output.bytes, values);
    for (const float value : values) range = {std::min(range[0], value), std::max(range[1], value)};
  }
  return range;
}

void scale_pixels_before(plan::Plan& plan, const Graph& preamble) {
  if (!plan.preprocessing || !is_floating(preamble.types.at(preamble.inputs[0]).type)) return;
  if (preamble.inputs.size() > 1) {
    plan.unexplained_input_range = formats::any_range;
    return;
  }
  formats::scale_pixels_to_codes(plan, plan.tensor(plan.inputs[0]), [&](const auto& settings) {
    return range_behind(preamble, settings);
  });
}

void add_preamble_stage(plan::Plan& plan, Graph graph) {
  std::map<std::string, std::string> names;
  graph::NameSet taken(graph);
  for (const TensorSpec& tensor : plan.tensors) taken.fresh(tensor.name);
  for (const std::string& input : graph.inputs) {
    if (std::ranges::count(plan.tensors, input, &TensorSpec::name) > 0) {
      names[input] = taken.fresh(input);
    }
  }
  graph::rename_values(graph, names);
  for (const std::string& input : graph.inputs) {
    plan.tensors.push_back({input, graph.types.at(input).type, graph.types.at(input).shape});
  }
  plan.files[formats::preamble_file] = graph::serialize_graph(graph);
  plan.stages.insert(plan.stages.begin(), {"preamble", plan::StageKind::graph, graph.inputs,
                                           plan.inputs, formats::preamble_file});
  plan.inputs = graph.inputs;
}

}  // namespace

void set_preamble(plan::Plan& plan, const std::string& origin) {
  const auto file = plan.files.extract(formats::preamble_file);
  if (!file) {
    plan.preprocessing = photo_settings(plan.tensor(plan.inputs[0]).shape);
    formats::scale_pixels_to_codes(plan, plan.tensor(plan.inputs[0]));
    return;
  }
  const Graph graph = graph::parse_graph(file.mapped(), "the preamble of " + origin);
  if (graph.inputs.empty() || graph.outputs.size() != plan.inputs.size()) {
    fail(ErrorCode::bad_model,
         "the preamble of {} has {} outputs, but the device has {} inputs; use the files of one "
         "build",
         origin, graph.outputs.size(), plan.inputs.size());
  }
  for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
    TensorSpec& input = *std::ranges::find(plan.tensors, plan.inputs[i], &TensorSpec::name);
    match_output(input, graph, graph.outputs[i], origin);
  }
  plan.preprocessing = photo_settings(graph.types.at(graph.inputs[0]).shape);
  if (plan.preprocessing && graph.inputs.size() == 1 && graph.outputs.size() == 1) {
    if (const std::optional<Preprocessing> folded =
            fuse::fold_preamble(graph, *plan.preprocessing)) {
      plan.preprocessing = folded;
      formats::scale_pixels_to_codes(plan, plan.tensor(plan.inputs[0]));
      return;
    }
  }
  scale_pixels_before(plan, graph);
  add_preamble_stage(plan, graph);
}

}  // namespace amble::load
