#include "amble/hybrid.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/shape.h"
#include "base/strings.h"
#include "compile/compiler.h"
#include "compile/device_graph.h"
#include "graph/edit.h"
#include "graph/normalise.h"
#include "graph/onnx_io.h"
#include "graph/onnx_rules.h"
#include "package/package_format.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

// A sub-model. Inside a hybrid model, its values have names that no other sub-model's have.
struct Member {
  Graph graph;
  std::optional<std::string> target;  // Absent for the host.
  std::optional<MapMode> mode;

  bool is_layer(const Node& node) const { return !target || !is_rounding(node); }
};

Shape without_batch(const Graph& graph, const std::string& value) {
  const auto type = graph.types.find(value);
  if (type == graph.types.end() || type->second.shape.empty()) return {};
  return {type->second.shape.begin() + 1, type->second.shape.end()};
}

std::vector<Layer> layers_of(const Member& member) {
  std::vector<Layer> layers;
  for (const Node& node : member.graph.nodes) {
    if (!member.is_layer(node)) continue;
    layers.push_back({node.name, node.op, member.target.has_value(),
                      without_batch(member.graph, node.outputs[0])});
  }
  return layers;
}

// The name of the layer that writes an output, or that first reads an input.
std::string layer_at(const Member& member, std::string value, bool is_input) {
  const Flow flow(member.graph);
  while (!is_input || !flow.readers(value).empty()) {
    const Node* node =
        is_input ? &member.graph.nodes[flow.readers(value)[0]] : flow.producer(value);
    if (node == nullptr) break;
    if (member.is_layer(*node)) return node->name;
    value = is_input ? node->outputs[0] : node->inputs[0];
  }
  return {};
}

Member mapped(Member member, const Target& target, MapMode mode) {
  require_supported(member.graph, target);
  member.target = target.name;
  member.mode = mode;
  return member;
}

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

}  // namespace

struct OnnxModel::Impl : Member {};
struct DeviceModel::Impl : Member {};

struct HybridModel::Impl {
  std::string name;
  std::vector<Member> members;
  /// Has the model's inputs and open outputs. Its constants and nodes are of no account, except
  /// that it knows every value's name and type.
  Graph whole;

  static std::shared_ptr<Impl> of(const Compiled& compiled) {
    const Graph& tail = compiled.parts.back().graph;
    auto impl = std::make_shared<Impl>(compiled.name);
    impl->whole = {.inputs = compiled.inputs,
                   .outputs = tail.outputs,
                   .types = compiled.types,
                   .metadata = tail.metadata};
    for (const Part& part : compiled.parts) {
      if (part.on_device) {
        impl->keep({part.graph, compiled.target, MapMode::all_processors});
      } else if (!part.graph.nodes.empty() || !part.graph.constants.empty()) {
        impl->keep({part.graph});
      }
    }
    return impl;
  }

  void keep(Member member) {
    whole.nodes.insert(whole.nodes.end(), member.graph.nodes.begin(), member.graph.nodes.end());
    whole.constants.insert(member.graph.constants.begin(), member.graph.constants.end());
    whole.types.insert(member.graph.types.begin(), member.graph.types.end());
    members.push_back(std::move(member));
  }

  /// Each output of each sub-model, open or not, with the name of its layer.
  std::vector<std::pair<std::string, std::string>> outgoing() const {
    std::vector<std::pair<std::string, std::string>> found;
    for (const Member& member : members) {
      for (const std::string& value : member.graph.outputs) {
        if (std::ranges::count(member.graph.inputs, value) > 0) continue;
        found.emplace_back(value, layer_at(member, value, false));
      }
    }
    return found;
  }

  std::vector<std::string> outputs_of(const std::vector<std::string>& layer_names) const {
    const auto choices = outgoing();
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
};

OnnxModel::OnnxModel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

OnnxModel OnnxModel::read(const fs::path& path) {
  return OnnxModel(std::make_shared<Impl>(Member{read_graph(path)}));
}

OnnxModel OnnxModel::parse(std::string_view bytes) {
  return OnnxModel(std::make_shared<Impl>(Member{parse_graph(bytes, "the ONNX model")}));
}

DeviceModel::DeviceModel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

DeviceModel::DeviceModel(const OnnxModel& quantized, const std::string& target)
    : impl_(std::make_shared<Impl>(Member{quantized.impl_->graph, load_target(target).name})) {
  if (inputs().empty() || outputs().empty()) {
    fail(ErrorCode::bad_model, "a device model needs an input and an output");
  }
}

std::vector<Layer> DeviceModel::layers() const {
  return layers_of(*impl_);
}

std::vector<TensorSpec> DeviceModel::inputs() const {
  return device_ports(impl_->graph, impl_->graph.inputs);
}

std::vector<TensorSpec> DeviceModel::outputs() const {
  return device_ports(impl_->graph, impl_->graph.outputs);
}

const std::string& DeviceModel::target() const {
  return *impl_->target;
}

std::optional<MapMode> DeviceModel::mode() const {
  return impl_->mode;
}

void DeviceModel::map(const std::string& target, MapMode mode) {
  impl_ = std::make_shared<Impl>(mapped(*impl_, load_target(target), mode));
}

std::string DeviceModel::generate_inference_model(const fs::path& program_path) const {
  if (program_path.extension() != ".bin") {
    fail(ErrorCode::invalid_argument, "the program's path '{}' must end in .bin",
         program_path.string());
  }
  const ExportedDevice exported =
      export_device(impl_->graph, "device", fs::absolute(program_path).string());
  check_graph(exported.caller);
  write_file(program_path, exported.program);
  return serialize_graph(exported.caller);
}

HybridModel::HybridModel(const std::vector<SubModel>& models, std::string name)
    : impl_(std::make_shared<Impl>(std::move(name))) {
  for (const SubModel& model : models) add(model);
}

HybridModel HybridModel::partition(const fs::path& model, const CompileOptions& options) {
  HybridModel hybrid;
  hybrid.impl_ = Impl::of(compile_parts(model, options, false));
  return hybrid;
}

HybridModel HybridModel::from_package(const fs::path& package) {
  const Plan plan = read_package(package);
  Compiled compiled{.name = plan.name, .target = plan.target, .inputs = plan.inputs};
  for (const Stage& stage : plan.stages) {
    const bool on_device = stage.kind == StageKind::device;
    if (stage.kind == StageKind::transform) continue;
    if (stage.file.empty() || (on_device && stage.format != "onnx") || plan.tail() == nullptr) {
      fail(ErrorCode::unsupported,
           "stage '{}' of '{}' has no ONNX graph; use a package from `amble compile`", stage.name,
           package.string());
    }
    const Graph graph = parse_graph(plan.files.at(stage.file), stage.file);
    for (const std::string& name : graph.inputs) compiled.types[name] = graph.types.at(name);
    compiled.parts.push_back({stage.name, on_device, graph});
  }
  if (compiled.parts.empty()) fail(ErrorCode::unsupported, "'{}' holds no graph", package.string());
  std::erase_if(compiled.inputs,
                [&](const std::string& name) { return !compiled.types.contains(name); });
  HybridModel hybrid;
  hybrid.impl_ = Impl::of(compiled);
  return hybrid;
}

void HybridModel::add(const SubModel& model, const std::vector<std::string>& inbound) {
  Member member = std::visit([](const auto& either) -> Member { return *either.impl_; }, model);
  require_names(layers(), layers_of(member));
  Impl next = *impl_;
  const std::vector<std::string> feeds =
      inbound.empty() ? next.whole.outputs : next.outputs_of(inbound);
  if (next.members.empty()) {
    next.whole.inputs = member.graph.inputs;
  } else if (feeds.size() == member.graph.inputs.size()) {
    member.graph = connected(next.whole, feeds, std::move(member.graph));
  } else {
    fail(ErrorCode::invalid_argument,
         "the added model has {} inputs, but {} outputs would feed it; name its inbound layers",
         member.graph.inputs.size(), feeds.size());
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
  next.keep(std::move(member));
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
    shapes.push_back(without_batch(impl_->whole, value));
  }
  return shapes;
}

std::vector<Shape> HybridModel::output_shapes() const {
  std::vector<Shape> shapes;
  for (const std::string& value : impl_->whole.outputs) {
    shapes.push_back(without_batch(impl_->whole, value));
  }
  return shapes;
}

std::vector<std::string> HybridModel::output_layers() const {
  const auto outgoing = impl_->outgoing();
  std::map<std::string, std::string> layer_of(outgoing.begin(), outgoing.end());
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
  const Target profile = load_target(target);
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
      for (const TensorSpec& port : device_ports(graph, inward ? graph.inputs : graph.outputs)) {
        const std::int64_t bytes =
            element_count(without_batch(graph, port.name)) * element_size(port.type);
        movements.push_back({layer_at(member, port.name, inward), inward, bytes});
      }
    }
  }
  return movements;
}

std::string HybridModel::generate_inference_model(const fs::path& folder,
                                                  const std::string& prefix) const {
  if (impl_->members.empty()) {
    fail(ErrorCode::invalid_argument, "'{}' is empty; add a model first", name());
  }
  std::int64_t opset = oldest_opset;
  std::set<std::string> targets;
  for (const Member& member : impl_->members) {
    opset = std::max(opset, member.graph.opsets.at(""));
    if (member.target) targets.insert(*member.target);
  }
  if (targets.size() > 1) {
    fail(ErrorCode::invalid_argument, "the device models are for {}; map them to one target",
         join({targets.begin(), targets.end()}));
  }
  const Graph& whole = impl_->whole;
  Graph graph{.inputs = whole.inputs,
              .outputs = whole.outputs,
              .opsets = {{"", opset}},
              .metadata = whole.metadata};
  for (const std::string& value : whole.inputs) graph.types[value] = whole.types.at(value);
  std::map<fs::path, std::string> programs;
  for (std::size_t index = 0; index < impl_->members.size(); ++index) {
    const Member& member = impl_->members[index];
    Graph part = normalised(member.graph, opset);
    if (member.target) {
      const fs::path path =
          fs::absolute(folder / text("{}_{}.bin", prefix, index)).lexically_normal();
      ExportedDevice exported = export_device(part, text("{}_{}", name(), index), path.string());
      programs[path] = std::move(exported.program);
      part = std::move(exported.caller);
    }
    append_graph(graph, part);
  }
  check_graph(graph);
  write_files(programs);
  return serialize_graph(graph);
}

}  // namespace amble
