#include "formats/sima/mpk_kernels.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "json/json.h"
#include "plan/transform.h"

namespace amble::mpk {
namespace {

using json::Json;
using plan::Copy;

constexpr std::int64_t pack_alignment = 16;

ElementType parse_type(const std::string& given) {
  const std::string name = lower_case(given);
  if (name == "bf16") return ElementType::bfloat16;
  if (name == "fp32") return ElementType::float32;
  return parse_enum<ElementType>(name, type_names, "an element type", ErrorCode::bad_model);
}

TensorSpec dense(ElementType type, Shape shape) {
  return {.type = type, .shape = std::move(shape)};
}

// Reads the parameters of one EV74 kernel.
class KernelReader {
 public:
  KernelReader(const Plugin& plugin, const Ev74ConfigParams& config, std::vector<TensorSpec> inputs)
      : plugin_(plugin),
        config_(config),
        params_(Json::parse(config.params, "params")),
        inputs_(std::move(inputs)) {}

  std::optional<Behaviour> read() const {
    const std::string& kernel = config_.kernel;
    if (kernel == "quantization_transform") return quantize();
    if (kernel == "dequantization_transform") return dequantize();
    if (kernel == "cast_transform" || kernel == "cast") return cast();
    if (kernel == "tessellation_transform") return tessellate();
    if (kernel == "detessellation_transform") return detessellate();
    if (kernel == "pack_transform") return pack();
    if (kernel == "unpack_transform") return unpack();
    if (kernel == "slice_transform") return slice();
    if (kernel == "reshape_transform" || kernel == "batch_flatten_transform") return reshape();
    if (kernel == "pass_through") return pass_through();
    return std::nullopt;
  }

 private:
  Shape only_shape(std::string_view key) const { return params_[key].items(1)[0].integers(1); }
  ElementType type(std::string_view key) const { return parse_type(params_[key].string()); }

  static TensorSpec node_of(const TensorSpec& view) {
    if (view.layout.regions.empty()) return dense(view.type, view.shape);
    return opaque_bytes(view.layout.bytes);
  }

  static Behaviour one_copy(const TensorSpec& from, const TensorSpec& to) {
    return {{node_of(from)}, {node_of(to)}, {{{0, from}, {0, to}, to.shape}}};
  }

  // SiMa's scale multiplies the real value, so it is the reciprocal of ours.
  TensorSpec codes(std::string_view type_key) const {
    TensorSpec spec = dense(type(type_key), only_shape("input_shapes"));
    const Json& channels = params_["channel_params"];
    for (const Json& channel : channels.items()) {
      const std::vector<Json>& pair = channel.items(2);
      const float scale = 1 / static_cast<float>(pair[0].number());
      if (!std::isfinite(scale) || scale <= 0) {
        pair[0].reject(
            text("is the scale {}, but a scale must be finite and positive", pair[0].number()));
      }
      spec.quantization.scales.push_back(scale);
      spec.quantization.zero_points.push_back(static_cast<std::int32_t>(pair[1].integer()));
    }
    if (channels.items().empty()) channels.reject("is empty, but needs a scale and a zero point");
    if (channels.items().size() > 1) spec.quantization.axis = std::ssize(spec.shape) - 1;
    return spec;
  }

  std::optional<Behaviour> quantize() const {
    const TensorSpec to = codes("output_data_type");
    const Json* rounding = params_.find("rounding");
    const Json* bits = params_.find("num_bits");
    if (rounding != nullptr && rounding->string() != "TONEAREST") return std::nullopt;
    if (bits != nullptr && bits->integer() != 8 * element_size(to.type)) return std::nullopt;
    return one_copy(dense(ElementType::float32, to.shape), to);
  }

  Behaviour dequantize() const {
    const TensorSpec from = codes("input_data_type");
    return one_copy(from, dense(ElementType::float32, from.shape));
  }

  Behaviour cast() const {
    const ElementType to = type("out_dtype");
    ElementType from = to == ElementType::float32 ? ElementType::bfloat16 : ElementType::float32;
    if (params_.find("in_dtype") != nullptr) from = type("in_dtype");
    const Shape shape = only_shape("input_shapes");
    return one_copy(dense(from, shape), dense(to, shape));
  }

  TensorSpec tiled(const Shape& shape) const {
    TensorSpec spec = dense(type("frame_type"), shape);
    spec.layout = make_tiled_layout(spec.type, shape,
                                    {params_["slice_shape"].integers(1),
                                     params_["align_c16"].boolean(), params_["cblock"].boolean()});
    return spec;
  }

  Behaviour tessellate() const {
    const TensorSpec to = tiled(only_shape("input_shapes"));
    return one_copy(dense(to.type, to.shape), to);
  }

  Behaviour detessellate() const {
    const TensorSpec from = tiled(params_["frame_shape"].integers(1));
    return one_copy(from, dense(from.type, from.shape));
  }

  TensorSpec bytes_by_sample(std::int64_t size) const {
    const std::int64_t batch = config_.actual_batch_size;
    if (batch < 1 || size % batch != 0) {
      fail(ErrorCode::bad_model, "{} bytes do not divide among a batch of {}", size, batch);
    }
    return dense(ElementType::int8, {batch, size / batch});
  }

  // The copies that cut each sample of a joined buffer into consecutive pieces.
  std::vector<Copy> cuts(const std::vector<TensorSpec>& pieces, std::int64_t alignment) const {
    std::vector<Copy> copies;
    std::int64_t offset = 0;
    for (const TensorSpec& piece : pieces) {
      const TensorSpec view = bytes_by_sample(buffer_size(piece));
      copies.push_back({{0, {}, {0, offset}}, {static_cast<int>(copies.size()), view}, view.shape});
      offset += round_up(view.shape[1], alignment);
    }
    if (copies.empty()) fail(ErrorCode::bad_model, "it has no pieces");
    for (Copy& copy : copies) copy.from.view = bytes_by_sample(offset * config_.actual_batch_size);
    return copies;
  }

  Behaviour pack() const {
    std::vector<Copy> copies = cuts(inputs_, pack_alignment);
    for (Copy& copy : copies) std::swap(copy.from, copy.to);
    return {inputs_, {copies[0].to.view}, copies};
  }

  Behaviour unpack() const {
    const std::vector<Json>& shapes = params_["tensor_shapes"].items();
    const std::vector<Json>& types = params_["tensor_types"].items(shapes.size());
    std::vector<TensorSpec> pieces;
    pieces.reserve(shapes.size());
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      pieces.push_back(dense(parse_type(types[i].string()), shapes[i].integers(1)));
    }
    const std::vector<Copy> copies = cuts(pieces, 1);
    return {{copies[0].from.view}, pieces, copies};
  }

  // Kernels that only move elements give no type, so it comes from the producer or from the size.
  TensorSpec untyped_input(const Shape& shape) const {
    if (inputs_.empty()) fail(ErrorCode::bad_model, "it has no input");
    const std::int64_t size = buffer_size(inputs_[0]) / element_count(shape);
    if (size == element_size(inputs_[0].type)) return dense(inputs_[0].type, shape);
    if (size == 2) return dense(ElementType::bfloat16, shape);
    return dense(size == 4 ? ElementType::int32 : ElementType::int8, shape);
  }

  Behaviour slice() const {
    const TensorSpec from = untyped_input(params_["input_shape"].integers(1));
    const Shape begin = params_["begin"].integers(0);
    Shape box = params_["end"].integers(1);
    bool fits = begin.size() == from.shape.size() && box.size() == begin.size();
    for (std::size_t i = 0; fits && i < box.size(); ++i) {
      fits = begin[i] < box[i] && box[i] <= from.shape[i];
      box[i] -= begin[i];
    }
    if (!fits) params_["end"].reject("and begin do not make a box inside input_shape");
    const TensorSpec to = dense(from.type, box);
    return {{from}, {to}, {{{0, from, begin}, {0, to}, box}}};
  }

  Behaviour reshape() const {
    const TensorSpec from = untyped_input(only_shape("input_shapes"));
    const TensorSpec to = dense(from.type, only_shape("output_shapes"));
    if (buffer_size(from) != buffer_size(to)) {
      params_["output_shapes"].reject("has another number of elements than input_shapes");
    }
    return {{from}, {to}, one_copy(to, to).copies};
  }

  Behaviour pass_through() const {
    Behaviour result{inputs_, inputs_};
    for (int i = 0; i < std::ssize(plugin_.input_nodes); ++i) {
      result.copies.push_back({{i, inputs_[i]}, {i, inputs_[i]}, inputs_[i].shape});
    }
    return result;
  }

  const Plugin& plugin_;
  const Ev74ConfigParams& config_;
  Json params_;
  std::vector<TensorSpec> inputs_;
};

std::vector<TensorSpec> declared(const std::vector<TensorType>& types) {
  std::vector<TensorSpec> result;
  result.reserve(types.size());
  for (const TensorType& type : types) result.push_back(dense(parse_type(type.scalar), type.shape));
  return result;
}

Behaviour read_behaviour(const Plugin& plugin, std::vector<TensorSpec> inputs) {
  if (const auto* config = std::get_if<Ev74ConfigParams>(&plugin.config_params)) {
    if (std::optional<Behaviour> known = KernelReader(plugin, *config, inputs).read()) {
      return *known;
    }
  }
  if (const auto* config = std::get_if<ApuConfigParams>(&plugin.config_params)) {
    if (config->input_names.size() != config->input_types.size()) {
      fail(ErrorCode::bad_model, "input_names and input_types differ in length");
    }
    return {declared(config->input_types), declared(config->output_types)};
  }
  Behaviour result{std::move(inputs)};
  for (const InOutNode& node : plugin.output_nodes) {
    result.outputs.push_back(opaque_bytes(node.size));
  }
  return result;
}

template <typename Node>
void check_sizes(const std::vector<Node>& nodes, const std::vector<TensorSpec>& specs,
                 std::string_view side) {
  if (nodes.size() != specs.size()) {
    fail(ErrorCode::bad_model, "it has {} {} nodes, but its parameters describe {}", nodes.size(),
         side, specs.size());
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].size == buffer_size(specs[i])) continue;
    fail(ErrorCode::bad_model, "its {} '{}' has size {}, but its parameters make that {} bytes",
         side, nodes[i].name, nodes[i].size, buffer_size(specs[i]));
  }
}

}  // namespace

TensorSpec opaque_bytes(std::int64_t size) {
  return dense(ElementType::int8, {size});
}

Behaviour behaviour_of(const Plugin& plugin, std::vector<TensorSpec> inputs) {
  try {
    Behaviour result = read_behaviour(plugin, std::move(inputs));
    check_sizes(plugin.input_nodes, result.inputs, "input");
    check_sizes(plugin.output_nodes, result.outputs, "output");
    for (const Copy& copy : result.copies) {
      checked(copy.from.view);
      checked(copy.to.view);
    }
    return result;
  } catch (const Error& error) {
    fail(error.code() == ErrorCode::limit ? ErrorCode::limit : ErrorCode::bad_model,
         "plugin '{}': {}", plugin.name, error.what());
  }
}

std::vector<std::vector<std::byte>> run(const Plugin& plugin, std::span<const Bytes> inputs) {
  if (inputs.size() != plugin.input_nodes.size()) {
    fail(ErrorCode::invalid_argument, "plugin '{}' takes {} buffers, but got {}", plugin.name,
         plugin.input_nodes.size(), inputs.size());
  }
  plan::Stage stage{.name = plugin.name, .kind = plan::StageKind::transform};
  std::vector<TensorSpec> specs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    specs.push_back(opaque_bytes(plugin.input_nodes[i].size));
    specs[i].name = stage.inputs.emplace_back(plugin.input_nodes[i].name);
    require_buffer(specs[i], inputs[i].size());
  }
  stage.copies = behaviour_of(plugin, specs).copies;
  if (stage.copies.empty()) {
    fail(ErrorCode::unsupported,
         "plugin '{}' is {} code that Amble cannot run here; run it on SiMa's hardware, or serve "
         "it from a device of your own",
         plugin.name, plugin.processor());
  }
  std::vector<std::vector<std::byte>> outputs;
  for (const InOutNode& node : plugin.output_nodes) {
    stage.outputs.push_back(node.name.empty() ? "output" : node.name);
    outputs.emplace_back(node.size);
  }
  plan::run_transform(stage, inputs, std::vector<MutableBytes>(outputs.begin(), outputs.end()));
  return outputs;
}

}  // namespace amble::mpk
