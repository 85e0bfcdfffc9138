#include "formats/sima/mpk_plan.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "formats/pixel_scaling.h"
#include "formats/sima/mpk_kernels.h"

namespace amble {
namespace {

using plan::Plan;
using plan::Stage;

std::vector<const mpk::Plugin*> in_sequence(const mpk::AwesomeNet& net) {
  if (net.plugins.empty()) fail(ErrorCode::bad_model, "there are no plugins");
  std::vector<const mpk::Plugin*> order(net.plugins.size());
  for (const mpk::Plugin& plugin : net.plugins) {
    if (plugin.sequence < 1 || plugin.sequence > std::ssize(order)) {
      fail(ErrorCode::bad_model, "plugin '{}' has sequence {}, but they must run from 1 to {}",
           plugin.name, plugin.sequence, order.size());
    }
    const mpk::Plugin*& place = order[plugin.sequence - 1];
    if (place != nullptr) {
      fail(ErrorCode::bad_model, "plugins '{}' and '{}' both have sequence {}; renumber them",
           place->name, plugin.name, plugin.sequence);
    }
    place = &plugin;
  }
  return order;
}

// 0 is the default of SiMa's classes, so a manifest may hold it until it is checked.
void require_size(const std::string& node, std::int64_t size) {
  if (size > 0) return;
  fail(ErrorCode::bad_model, "node '{}' has size {}; set it to the node's size in bytes", node,
       size);
}

class PlanBuilder {
 public:
  explicit PlanBuilder(const mpk::AwesomeNet& net) : plan_{.name = net.name, .target = "sima"} {
    for (const mpk::ModelInput& input : net.input_nodes) {
      require_size(input.name, input.size);
      produce(input.name, mpk::opaque_bytes(input.size), "the model's list of inputs");
      plan_.inputs.push_back(input.name);
    }
    for (const mpk::Plugin* plugin : in_sequence(net)) add_stage(*plugin);
    find_outputs();
    name_outputs();
  }

  Plan take() { return std::move(plan_); }

 private:
  struct Node {
    std::size_t tensor = 0;
    std::string producer;
    bool consumed = false;
  };

  void produce(const std::string& name, TensorSpec spec, const std::string& plugin) {
    if (name.empty()) fail(ErrorCode::bad_model, "'{}' has a node with no name", plugin);
    if (plan_.tensors.size() == plan::max_tensors) {
      fail(ErrorCode::limit, "it has more than the limit of {} nodes", plan::max_tensors);
    }
    const auto [node, added] = nodes_.emplace(name, Node{plan_.tensors.size(), plugin});
    if (!added) {
      fail(ErrorCode::bad_model, "plugin '{}' produces node '{}', which '{}' already does", plugin,
           name, node->second.producer);
    }
    spec.name = name;
    plan_.tensors.push_back(std::move(spec));
  }

  TensorSpec consume(const mpk::PluginInputNode& input, const std::string& plugin) {
    const auto found = nodes_.find(input.name);
    if (found == nodes_.end()) {
      fail(ErrorCode::bad_model, "plugin '{}' reads node '{}', which no earlier plugin produces",
           plugin, input.name);
    }
    Node& node = found->second;
    const TensorSpec& spec = plan_.tensors[node.tensor];
    if (buffer_size(spec) != input.size) {
      fail(ErrorCode::bad_model, "plugin '{}' reads node '{}' with size {}, but '{}' gives it {}",
           plugin, input.name, input.size, node.producer, buffer_size(spec));
    }
    node.consumed = true;
    return spec;
  }

  void add_stage(const mpk::Plugin& plugin) {
    Stage stage{.name = plugin.name};
    std::vector<TensorSpec> inputs;
    for (const mpk::PluginInputNode& input : plugin.input_nodes) {
      inputs.push_back(consume(input, plugin.name));
      stage.inputs.push_back(input.name);
    }
    for (const mpk::InOutNode& output : plugin.output_nodes) require_size(output.name, output.size);
    mpk::Behaviour behaviour = mpk::behaviour_of(plugin, inputs);
    // The model's inputs and the MLA's outputs have no type until a consumer gives them one.
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      TensorSpec& known = plan_.tensors[nodes_.at(stage.inputs[i]).tensor];
      if (known.shape.size() > 1) continue;
      known.type = behaviour.inputs[i].type;
      known.shape = behaviour.inputs[i].shape;
    }
    for (std::size_t i = 0; i < behaviour.outputs.size(); ++i) {
      produce(plugin.output_nodes[i].name, behaviour.outputs[i], plugin.name);
      stage.outputs.push_back(plugin.output_nodes[i].name);
    }
    stage.copies = std::move(behaviour.copies);
    if (stage.copies.empty()) {
      constexpr std::array formats = {"sima-ev74", "sima-mla", "sima-a65"};
      stage.format = formats.at(plugin.config_params.index());
      if (plugin.resources) stage.file = plugin.resources->executable;
    } else {
      stage.kind = plan::StageKind::transform;
      stage.format = std::get<mpk::Ev74ConfigParams>(plugin.config_params).kernel;
    }
    plan_.stages.push_back(std::move(stage));
  }

  // A final pass_through lists the outputs, and then nothing else may be left over.
  void find_outputs() {
    const Stage& last = plan_.stages.back();
    for (const TensorSpec& tensor : plan_.tensors) {
      const Node& node = nodes_.at(tensor.name);
      if (node.consumed) continue;
      if (std::ranges::count(plan_.inputs, tensor.name) > 0) {
        fail(ErrorCode::bad_model, "no plugin reads the model's input '{}'", tensor.name);
      }
      if (last.format == "pass_through" && std::ranges::count(last.outputs, tensor.name) == 0) {
        fail(ErrorCode::bad_model, "plugin '{}' produces node '{}', which no plugin consumes",
             node.producer, tensor.name);
      }
      plan_.outputs.push_back(tensor.name);
    }
    if (last.format != "pass_through" && plan_.outputs.size() > 1) {
      warn("the manifest does not order its {} outputs, so they follow their plugins",
           plan_.outputs.size());
    }
  }

  // A final node is called "PLUGIN/NAME", where NAME is the source model's name for it.
  void name_outputs() {
    const Stage& last = plan_.stages.back();
    std::map<std::string, std::string> names;
    for (std::size_t i = 0; i < plan_.outputs.size(); ++i) {
      const std::string& output = plan_.outputs[i];
      const std::string& node = last.format == "pass_through" ? last.inputs[i] : output;
      const std::string prefix = nodes_.at(node).producer + "/";
      if (!node.starts_with(prefix) || node == prefix) continue;
      const std::string name = node.substr(prefix.size());
      if (nodes_.emplace(name, Node{}).second) names[output] = name;
    }
    plan::rename_tensors(plan_, names);
  }

  Plan plan_;
  std::map<std::string, Node> nodes_;
};

std::optional<Preprocessing> default_preprocessing(const TensorSpec& input) {
  const Shape& shape = input.shape;
  if (shape.size() != 4 || (shape[3] != 1 && shape[3] != 3)) return std::nullopt;
  return Preprocessing{.size = {static_cast<int>(shape[2]), static_cast<int>(shape[1])},
                       .color = shape[3] == 1 ? ColorOrder::grey : ColorOrder::rgb,
                       .channels_last = true};
}

// The manifest's `input_range` comes first. The SDK writes null or [0, 0] where it measured none,
// and then only the codes that the input is quantized to can show its range.
void scale_pixels(Plan& plan, const mpk::ModelInput& input) {
  const std::vector<double> range = input.input_range.value_or(std::vector<double>());
  if (range.size() == 2 && range[0] < range[1]) {
    formats::scale_pixels_to_range(plan,
                                   {static_cast<float>(range[0]), static_cast<float>(range[1])});
    return;
  }
  const auto reader = std::ranges::find(plan.stages, plan.inputs, &Stage::inputs);
  const bool is_converted = reader != plan.stages.end() && !reader->copies.empty();
  formats::scale_pixels_to_codes(plan, is_converted ? reader->copies[0].to.view : plan.tensors[0]);
}

}  // namespace

void mpk::check(const AwesomeNet& net) {
  PlanBuilder(net).take();
}

Plan formats::read_mpk(const formats::FileSet& files, const std::string& manifest) {
  const mpk::AwesomeNet net = mpk::from_json(files.read_json(manifest));
  Plan plan;
  try {
    plan = PlanBuilder(net).take();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", files.label(manifest), error.what());
  }
  const std::filesystem::path folder = std::filesystem::path(manifest).parent_path();
  for (Stage& stage : plan.stages) {
    if (stage.format == "sima-ev74") {
      warn(
          "plugin '{}' has a kernel or a rounding that Amble does not know, so it is kept but "
          "cannot run here",
          stage.name);
    }
    stage.file = formats::normal_name(stage.file);
    if (!stays_inside(stage.file) || !files.contains(folder / stage.file)) {
      stage.file.clear();
    } else if (!plan.files.contains(stage.file)) {
      plan.files[stage.file] = files.read(folder / stage.file);
    }
  }
  if (plan.inputs.size() == 1) {
    plan.preprocessing = default_preprocessing(plan.tensors[0]);
    scale_pixels(plan, net.input_nodes[0]);
  }
  plan.vendor = net.as_read;
  return plan;
}

}  // namespace amble
