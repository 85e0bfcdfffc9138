#include <algorithm>
#include <set>

#include "base/shape.h"
#include "base/tensor_spec.h"
#include "formats/pixel_scaling.h"
#include "formats/sima/mpk_layout.h"
#include "formats/sima/mpk_plan.h"
#include "json/json.h"

namespace amble::formats {
namespace {

using json::Json;
using plan::Plan;
using plan::Stage;
using plan::StageKind;

// A node of the manifest: a dense tensor, or a tiled one as [batch, bytes].
struct Node {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;

  std::int64_t size() const { return element_count(shape, name) * element_size(type); }
};

Node bytes_node(std::string name, std::int64_t batch, std::int64_t bytes) {
  return {std::move(name), ElementType::int8, {batch, bytes / batch}};
}

Json shapes_of(const std::vector<Node>& nodes) {
  Json shapes = Json::array();
  for (const Node& node : nodes) shapes.push(node.shape);
  return shapes;
}

Json channel_params(const TensorSpec& spec) {
  Json pairs = Json::array();
  for (std::size_t i = 0; i < spec.quantization.scales.size(); ++i) {
    pairs.push(Json::array({1.0 / spec.quantization.scales[i], spec.quantization.zero_points[i]}));
  }
  if (pairs.items().empty()) pairs.push(Json::array({1.0, 0}));
  return pairs;
}

Json tile_params(const MpkForm& form) {
  return Json::object({{"slice_shape", form.tiles->tile},
                       {"align_c16", form.tiles->align_channels},
                       {"cblock", form.tiles->channel_blocks},
                       {"frame_type", type_name(form.spec.type)}});
}

// Between stages, each of the plan's tensors is a dense node of real values, with channels last.
class ManifestWriter {
 public:
  explicit ManifestWriter(const Plan& plan) : plan_(plan) {
    net_.name = plan.name;
    net_.model_sdk_version = "amble";
    const auto device = std::ranges::find(plan.stages, StageKind::device, &Stage::kind);
    if (device != plan.stages.end() && !device->outputs.empty()) {
      const Shape& shape = plan.tensor(device->outputs[0]).shape;
      batch_ = shape.size() > 1 ? static_cast<int>(shape[0]) : 1;
    }
  }

  mpk::AwesomeNet write() {
    for (const std::string& name : plan_.inputs) {
      values_[name] = values_node(name, name);
      net_.input_nodes.push_back({.name = name, .size = values_[name].size()});
    }
    if (plan_.preprocessing && !plan_.unexplained_input_range && !net_.input_nodes.empty()) {
      const auto [lowest, highest] = range_of_photos(*plan_.preprocessing);
      net_.input_nodes[0].input_range = std::vector<double>{lowest, highest};
    }
    for (const Stage& stage : plan_.stages) {
      if (stage.kind == StageKind::transform) {
        fail(ErrorCode::unsupported, "MPK cannot express stage '{}'", stage.name);
      }
      if (stage.kind == StageKind::device) {
        add_device(stage);
      } else {
        add_graph(stage);
      }
    }
    add_pass_through();
    return std::move(net_);
  }

 private:
  Node values_node(const std::string& tensor_name, std::string node_name) const {
    const TensorSpec& tensor = plan_.tensor(tensor_name);
    if (std::ranges::count(tensor.shape, -1) > 0) {
      fail(ErrorCode::unsupported,
           "MPK cannot express tensor {}, whose size is known only when it runs", describe(tensor));
    }
    Shape shape = tensor.shape.empty() ? Shape{1} : tensor.shape;
    if (shape.size() > 3) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return {std::move(node_name), touches_device(tensor_name) ? ElementType::float32 : tensor.type,
            shape};
  }

  bool touches_device(const std::string& name) const {
    return std::ranges::any_of(plan_.stages, [&](const Stage& stage) {
      return stage.kind == StageKind::device &&
             std::ranges::count(stage.inputs, name) + std::ranges::count(stage.outputs, name) > 0;
    });
  }

  std::string next_name(std::string_view kind) const {
    return text("{}_{}", kind, net_.plugins.size());
  }

  const Node& read_value(const std::string& name) {
    read_.insert(name);
    return values_.at(name);
  }

  void add_plugin(std::string name, mpk::ConfigParams config, const std::vector<Node>& inputs,
                  const std::vector<Node>& outputs, const std::string& executable) {
    mpk::Plugin plugin{std::move(name), static_cast<int>(net_.plugins.size()) + 1,
                       std::move(config)};
    for (const Node& node : inputs) plugin.input_nodes.push_back({node.name, node.size()});
    for (const Node& node : outputs) {
      plugin.output_nodes.push_back({.name = node.name, .size = node.size()});
    }
    if (!executable.empty()) plugin.resources = {executable};
    net_.plugins.push_back(std::move(plugin));
  }

  void add_kernel(const std::string& name, std::string_view kernel, Json params,
                  const std::vector<Node>& inputs, const std::vector<Node>& outputs) {
    params.set("input_shapes", shapes_of(inputs));
    params.set("output_shapes", shapes_of(outputs));
    add_plugin(name,
               mpk::Ev74ConfigParams{batch_, batch_, text("{}_transform", kernel), params.dump()},
               inputs, outputs, "kernel_name_tbd");
  }

  // Adds a kernel of one input and one output. The output's name follows the plugin's.
  Node add_step(std::string_view kernel, Json params, const Node& input, Node output) {
    const std::string name = next_name(kernel);
    output.name = output.name.empty() ? name : name + "/" + output.name;
    add_kernel(name, kernel, std::move(params), {input}, {output});
    return output;
  }

  Node encode(Node node, const MpkForm& form) {
    const TensorSpec& spec = form.spec;
    const Node codes{"", spec.type, spec.shape};
    if (spec.type == ElementType::bfloat16) {
      node = add_step("cast", Json::object({{"in_dtype", "float32"}, {"out_dtype", "bfloat16"}}),
                      node, codes);
    } else if (spec.type != ElementType::float32) {
      const Json params = Json::object({{"channel_params", channel_params(spec)},
                                        {"num_bits", 8 * element_size(spec.type)},
                                        {"rounding", "TONEAREST"},
                                        {"output_data_type", type_name(spec.type)}});
      node = add_step("quantization", params, node, codes);
    }
    if (!form.tiles) return node;
    return add_step("tessellation", tile_params(form), node, bytes_node("", batch_, form.bytes));
  }

  static Node stored_node(const MpkForm& form, std::string name, int batch) {
    if (form.tiles) return bytes_node(std::move(name), batch, form.bytes);
    return {std::move(name), form.spec.type, form.padded_shape};
  }

  Node decode(Node node, const MpkForm& form) {
    const TensorSpec& spec = form.spec;
    const Node codes{"", spec.type, spec.shape};
    if (form.tiles) {
      Json params = tile_params(form);
      params.set("frame_shape", spec.shape);
      node = add_step("detessellation", params, node, codes);
    } else if (form.padded_shape != spec.shape) {
      Shape end = form.begin;
      for (std::size_t i = 0; i < end.size(); ++i) end[i] += spec.shape[i];
      const Json params = Json::object({{"begin", form.begin},
                                        {"end", end},
                                        {"input_shape", form.padded_shape},
                                        {"output_shape", spec.shape}});
      node = add_step("slice", params, node, codes);
    }
    const Node values{spec.name, ElementType::float32, spec.shape};
    if (spec.type == ElementType::float32) return node;
    if (spec.type == ElementType::bfloat16) {
      return add_step("cast", Json::object({{"in_dtype", "bfloat16"}, {"out_dtype", "float32"}}),
                      node, values);
    }
    const Json params = Json::object(
        {{"channel_params", channel_params(spec)}, {"input_data_type", type_name(spec.type)}});
    return add_step("dequantization", params, node, values);
  }

  void add_device(const Stage& stage) {
    std::vector<Node> inputs;
    for (const std::vector<MpkForm>& forms : mpk_buffers(plan_, stage, true)) {
      std::vector<Node> pieces;
      std::int64_t bytes = 0;
      for (const MpkForm& form : forms) {
        pieces.push_back(encode(read_value(form.spec.name), form));
        bytes += round_up(pieces.back().size(), 16);
      }
      inputs.push_back(forms.size() == 1 ? pieces[0] : bytes_node(next_name("pack"), 1, bytes));
      if (forms.size() > 1) {
        add_kernel(inputs.back().name, "pack", Json::object(), pieces, {inputs.back()});
      }
    }
    const std::string name = next_name("MLA");
    const std::vector<std::vector<MpkForm>> buffers = mpk_buffers(plan_, stage, false);
    std::vector<Node> outputs;
    for (const std::vector<MpkForm>& forms : buffers) {
      std::int64_t bytes = 0;
      for (const MpkForm& form : forms) bytes += form.bytes;
      const std::string port = buffers.size() == 1 ? name : text("{}_{}", name, outputs.size());
      outputs.push_back(forms.size() == 1 ? stored_node(forms[0], port, batch_)
                                          : bytes_node(port, 1, bytes));
    }
    add_plugin(name, mpk::MlaConfigParams{batch_, batch_}, inputs, outputs, stage.file);
    for (std::size_t i = 0; i < buffers.size(); ++i) add_decoding(outputs[i], buffers[i]);
  }

  void add_decoding(const Node& port, const std::vector<MpkForm>& forms) {
    std::vector<Node> pieces = {port};
    if (forms.size() > 1) {
      const std::string name = next_name("unpack");
      Json types = Json::array();
      pieces.clear();
      for (const MpkForm& form : forms) {
        pieces.push_back(stored_node(form, text("{}_{}", name, pieces.size()), 1));
        types.push(type_name(pieces.back().type));
      }
      const Json params =
          Json::object({{"tensor_types", types}, {"tensor_shapes", shapes_of(pieces)}});
      add_kernel(name, "unpack", params, {port}, pieces);
    }
    for (std::size_t i = 0; i < forms.size(); ++i) {
      values_[forms[i].spec.name] = decode(pieces[i], forms[i]);
    }
  }

  void add_graph(const Stage& stage) {
    const std::string name = next_name("APU");
    mpk::ApuConfigParams config{.input_names = stage.inputs};
    std::vector<Node> inputs;
    std::vector<Node> outputs;
    for (const std::string& input : stage.inputs) {
      const Node& node = inputs.emplace_back(read_value(input));
      config.input_types.push_back({std::string(type_name(node.type)), node.shape});
    }
    for (const std::string& output : stage.outputs) {
      values_[output] = values_node(output, text("{}/{}", name, output));
      const Node& node = outputs.emplace_back(values_[output]);
      config.output_types.push_back({std::string(type_name(node.type)), node.shape});
    }
    add_plugin(name, config, inputs, outputs, stage.file);
    warn(
        "MPK cannot hold an ONNX graph, so stage '{}' is an A65 plugin that names '{}', to be "
        "compiled with its channels last",
        stage.name, stage.file);
  }

  // Every node needs a consumer, so tensors that no stage reads follow the plan's outputs.
  void add_pass_through() {
    std::vector<Node> inputs;
    inputs.reserve(plan_.outputs.size());
    for (const std::string& name : plan_.outputs) inputs.push_back(read_value(name));
    for (const auto& [name, node] : values_) {
      if (!read_.contains(name)) inputs.push_back(node);
    }
    std::vector<Node> outputs = inputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].name = text("pass_through_out_{}", i);
    }
    add_plugin("PassThrough", mpk::Ev74ConfigParams{batch_, batch_, "pass_through"}, inputs,
               outputs, "");
  }

  const Plan& plan_;
  int batch_ = 1;
  mpk::AwesomeNet net_;
  std::map<std::string, Node> values_;
  std::set<std::string> read_;
};

}  // namespace

mpk::AwesomeNet plan_to_mpk(const Plan& plan) {
  const mpk::AwesomeNet net =
      plan.vendor.empty() ? ManifestWriter(plan).write() : mpk::parse(plan.vendor);
  mpk::check(net);
  return net;
}

}  // namespace amble::formats
