#include "compile/parts/core_inputs.h"

#include <algorithm>
#include <optional>

#include "base/element.h"
#include "base/shape.h"
#include "graph/edit.h"
#include "graph/session.h"
#include "plan/spec_json.h"

namespace amble::compiler {
namespace {

// About a hundred photos of 640 pixels square. Vendors' tools advise tens to hundreds.
constexpr std::int64_t most_calibration_bytes = std::int64_t{1} << 29;

void stack_onto(Tensor& stack, const Tensor& call) {
  const std::int64_t before = stack.shape.empty() ? 0 : stack.shape[0];
  stack.type = call.type;
  stack.shape = call.shape.empty() ? Shape{1} : call.shape;
  stack.shape[0] += before;
  stack.bytes.insert(stack.bytes.end(), call.bytes.begin(), call.bytes.end());
}

}  // namespace

json::Json describe_preprocessing(const Preprocessing& settings, const std::string& core_input) {
  std::vector<ChannelSource> channels = settings.channels;
  const int colors = settings.color == ColorOrder::grey ? 1 : 3;
  for (int color = 0; settings.channels.empty() && color < colors; ++color) {
    channels.push_back({.color = color});
  }
  json::Json means = json::Json::array();
  json::Json stds = json::Json::array();
  json::Json sources = json::Json::array();
  for (const ChannelSource& channel : channels) {
    const float spread = settings.std[channel.color] / channel.scale;
    means.push(settings.mean[channel.color] - channel.bias * spread);
    stds.push(spread);
    sources.push(json::Json::array({channel.color, channel.dy, channel.dx}));
  }
  json::Json json = plan::preprocessing_to_json(settings);
  json.set("mean", means);
  json.set("std", stds);
  json.set("channels", sources);
  json.set("input", core_input);
  return json;
}

std::vector<Tensor> calibration_inputs(const SourceModel& source,
                                       const std::vector<std::string>& core_inputs,
                                       const Samples& samples) {
  graph::Graph front = source.graph;
  front.outputs = core_inputs;
  graph::remove_unused(front);
  std::int64_t call_bytes = 0;
  for (const std::string& name : core_inputs) {
    const graph::ValueType& type = source.graph.types.at(name);
    call_bytes += element_count(type.shape) * element_size(type.type);
  }
  const std::int64_t most_calls = std::max<std::int64_t>(most_calibration_bytes / call_bytes, 1);
  const std::int64_t taken = std::min<std::int64_t>(samples.count, most_calls);
  const graph::Session session =
      naming_model(source, [&] { return graph::Session(front, {.optimize = false}); });
  Feeder feeder(source);
  std::vector<Tensor> stacks(core_inputs.size());
  std::vector<Tensor> values;
  std::int64_t calls = 0;
  bool left_some = taken < samples.count;
  for (std::int64_t i = 0; i < taken; ++i) {
    const auto index = static_cast<int>(i * samples.count / taken);
    for (const std::vector<Tensor>& inputs : feeder.calls(samples.get(index))) {
      left_some |= calls == most_calls;
      if (calls == most_calls) break;
      naming_model(source, [&] { session.run(inputs, values); });
      for (std::size_t k = 0; k < stacks.size(); ++k) stack_onto(stacks[k], values[k]);
      ++calls;
    }
    report_progress(samples, index + 1);
  }
  if (left_some) {
    note("the calibration inputs beside the core are limited to {} MiB, so they hold {} samples",
         most_calibration_bytes >> 20, calls);
  }
  return stacks;
}

}  // namespace amble::compiler
