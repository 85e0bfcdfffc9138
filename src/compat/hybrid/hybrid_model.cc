// Connects the members of a HybridModel, and answers questions about them.
#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "amble/hybrid.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"
#include "compat/hybrid/composition.h"
#include "compile/quantize/device_graph.h"
#include "graph/edit.h"

namespace amble {
namespace {

using graph::Graph;
using hybrid::Composition;
using hybrid::Member;

void require_names(const std::vector<Layer>& present, const std::vector<Layer>& added) {
  std::set<std::string> names;
  for (const Layer& layer : present) names.insert(layer.name);
  for (const Layer& layer : added) {
    if (layer.name.empty()) {
      fail(ErrorCode::invalid_argument, "a {} node of the added model has no name; name every node",
           layer.op);
    }
    if (names.insert(layer.name).second) continue;
    fail(ErrorCode::invalid_argument, "two layers would be named '{}'; rename one", layer.name);
  }
}

// Each output of each member, open or not, with the name of its layer.
std::vector<std::pair<std::string, std::string>> outgoing(const Composition& model) {
  std::vector<std::pair<std::string, std::string>> found;
  for (const Member& member : model.members) {
    for (const std::string& value : member.graph.outputs) {
      if (std::ranges::count(member.graph.inputs, value) > 0) continue;
      found.emplace_back(value, layer_at(member, value, false));
    }
  }
  return found;
}

std::vector<std::string> outputs_of(const Composition& model,
                                    const std::vector<std::string>& layer_names) {
  const auto choices = outgoing(model);
  std::vector<std::string> values;
  for (const std::string& wanted : layer_names) {
    const std::size_t before = values.size();
    std::vector<std::string> known;
    for (const auto& [value, layer] : choices) {
      known.push_back(layer);
      if (layer == wanted) values.push_back(value);
    }
    if (values.size() > before) continue;
    fail(ErrorCode::invalid_argument, "'{}' is not the last layer of a sub-model; use one of {}",
         wanted, join(known));
  }
  return values;
}

// The batch that the feeds give to the first input whose batch is open.
std::int64_t fed_batch(const Graph& any_batch, const Graph& whole,
                       const std::vector<std::string>& feeds) {
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const graph::ValueType* fed = whole.fixed_type(feeds[i]);
    if (fed == nullptr || fed->shape.empty()) continue;
    if (!any_batch.types.at(any_batch.inputs[i]).fixed()) return fed->shape[0];
  }
  return 1;
}

// Gives the member's inputs the names of `feeds`. A misfit is the caller's mistake, not a model's.
void connect(Member& member, const Graph& whole, const std::vector<std::string>& feeds) {
  if (feeds.size() != member.graph.inputs.size()) {
    fail(ErrorCode::invalid_argument,
         "the added model has {} inputs, but {} outputs would feed it; name its inbound layers",
         member.graph.inputs.size(), feeds.size());
  }
  try {
    if (member.any_batch) {
      const std::int64_t batch = fed_batch(*member.any_batch, whole, feeds);
      if (batch != 1) member.graph = hybrid::with_batch(*member.any_batch, batch);
    }
    member.graph = graph::connected(whole, feeds, std::move(member.graph));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_model) throw;
    fail(ErrorCode::invalid_argument, "cannot connect the added model: {}", error.what());
  }
}

}  // namespace

HybridModel::HybridModel(const std::vector<SubModel>& models, std::string name)
    : impl_(std::make_shared<Impl>(Composition{.name = std::move(name)})) {
  for (const SubModel& model : models) add(model);
}

void HybridModel::add(const SubModel& model, const std::vector<std::string>& inbound) {
  Member member = std::visit([](const auto& either) -> Member { return *either.impl_; }, model);
  require_names(layers(), layers_of(member));
  Impl next = *impl_;
  const std::vector<std::string> feeds =
      inbound.empty() ? next.whole.outputs : outputs_of(next, inbound);
  if (next.members.empty()) {
    next.whole.inputs = member.graph.inputs;
  } else {
    connect(member, next.whole, feeds);
  }
  std::vector<std::string> open;
  for (const Member& earlier : next.members) {
    std::ranges::copy_if(
        earlier.graph.outputs, std::back_inserter(open), [&](const std::string& value) {
          return std::ranges::count(next.whole.outputs, value) > std::ranges::count(open, value) &&
                 std::ranges::count(feeds, value) == 0;
        });
  }
  open.insert(open.end(), member.graph.outputs.begin(), member.graph.outputs.end());
  next.whole.outputs = std::move(open);
  next.append(std::move(member));
  impl_ = std::make_shared<Impl>(std::move(next));
}

const std::string& HybridModel::name() const {
  return impl_->name;
}

std::vector<Layer> HybridModel::layers() const {
  std::vector<Layer> all;
  for (const Member& member : impl_->members) {
    std::ranges::copy(layers_of(member), std::back_inserter(all));
  }
  return all;
}

Layer HybridModel::get_layer(std::string_view layer_name) const {
  for (const Layer& layer : layers()) {
    if (layer.name == layer_name) return layer;
  }
  fail(ErrorCode::invalid_argument, "'{}' has no layer '{}'; layers() lists them", name(),
       layer_name);
}

std::vector<DeviceModel> HybridModel::device_models() const {
  std::vector<DeviceModel> models;
  for (const Member& member : impl_->members) {
    if (member.target) models.push_back(DeviceModel(std::make_shared<DeviceModel::Impl>(member)));
  }
  return models;
}

std::vector<Shape> HybridModel::input_shapes() const {
  std::vector<Shape> shapes;
  for (const std::string& value : impl_->whole.inputs) {
    shapes.push_back(hybrid::without_batch(impl_->whole, value));
  }
  return shapes;
}

std::vector<Shape> HybridModel::output_shapes() const {
  std::vector<Shape> shapes;
  for (const std::string& value : impl_->whole.outputs) {
    shapes.push_back(hybrid::without_batch(impl_->whole, value));
  }
  return shapes;
}

std::vector<TensorSpec> HybridModel::outputs() const {
  std::map<std::string, graph::ValueType> types;
  for (const Member& member : impl_->members) {
    const Graph& exported = impl_->takes_any_batch() ? *member.any_batch : member.graph;
    for (std::size_t i = 0; i < exported.outputs.size(); ++i) {
      const auto type = exported.types.find(exported.outputs[i]);
      if (type != exported.types.end()) types[member.graph.outputs[i]] = type->second;
    }
  }
  types.insert(impl_->whole.types.begin(), impl_->whole.types.end());
  std::vector<TensorSpec> specs;
  specs.reserve(impl_->whole.outputs.size());
  for (const std::string& value : impl_->whole.outputs) {
    specs.push_back({value, types[value].type, types[value].shape});
  }
  return specs;
}

std::vector<std::string> HybridModel::output_layers() const {
  const auto values = outgoing(*impl_);
  std::map<std::string, std::string> layer_of(values.begin(), values.end());
  std::vector<std::string> names;
  for (const std::string& value : impl_->whole.outputs) names.push_back(layer_of[value]);
  return names;
}

void HybridModel::set_output_order(const std::vector<std::string>& layer_names) {
  std::vector<std::string> open = output_layers();
  if (!std::ranges::is_permutation(open, layer_names)) {
    fail(ErrorCode::invalid_argument, "the order ({}) must list exactly the layers {}",
         join(layer_names), join(open));
  }
  Impl next = *impl_;
  std::vector<std::string> values = std::exchange(next.whole.outputs, {});
  for (const std::string& layer : layer_names) {
    const std::ptrdiff_t place = std::ranges::find(open, layer) - open.begin();
    next.whole.outputs.push_back(values[place]);
    values.erase(values.begin() + place);
    open.erase(open.begin() + place);
  }
  impl_ = std::make_shared<Impl>(std::move(next));
}

void HybridModel::map(const std::string& target, MapMode mode) {
  const compiler::Target profile = compiler::load_target(target);
  Impl next = *impl_;
  int index = 0;
  for (Member& member : next.members) {
    if (!member.target) continue;
    try {
      member = mapped(member, profile, mode);
    } catch (const Error& error) {
      fail(error.code(), "cannot map device model {} of '{}': {}", index, name(), error.what());
    }
    ++index;
  }
  impl_ = std::make_shared<Impl>(std::move(next));
}

std::vector<DataMovement> HybridModel::compute_data_movement() const {
  std::vector<DataMovement> movements;
  for (const Member& member : impl_->members) {
    if (!member.target) continue;
    const Graph& graph = member.graph;
    for (const bool inward : {true, false}) {
      for (const TensorSpec& port :
           compiler::device_ports(graph, inward ? graph.inputs : graph.outputs)) {
        const std::int64_t bytes =
            element_count(hybrid::without_batch(graph, port.name)) * element_size(port.type);
        movements.push_back({layer_at(member, port.name, inward), inward, bytes});
      }
    }
  }
  return movements;
}

}  // namespace amble
