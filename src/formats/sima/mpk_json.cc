#include <algorithm>

#include "amble/mpk.h"
#include "formats/sima/mpk_plan.h"
#include "json/json.h"

namespace amble::mpk {
namespace {

using json::Json;

// In the order of ConfigParams.
constexpr std::array<std::string_view, 3> processors = {"EV74", "MLA", "A65"};

template <typename Read>
auto read_list(const Json& list, Read read_item) {
  std::vector<decltype(read_item(list))> result;
  for (const Json& item : list.items()) result.push_back(read_item(item));
  return result;
}

std::optional<std::string> optional_string(const Json& json, std::string_view key) {
  const Json* value = json.find(key);
  return value != nullptr ? std::optional(value->string()) : std::nullopt;
}

int count_or(const Json& json, std::string_view key, int fallback) {
  const Json* value = json.find(key);
  return value != nullptr ? static_cast<int>(value->integer(1)) : fallback;
}

TensorType read_type(const Json& json) {
  return {json["scalar"].string(), json["shape"].integers(1), json.dump()};
}

InOutNode read_output(const Json& json) {
  return {json["name"].string(), optional_string(json, "type").value_or("buffer"),
          json["size"].integer(0), json.dump()};
}

ModelInput read_model_input(const Json& json) {
  const InOutNode node = read_output(json);
  ModelInput input{node.name, node.type, node.size, std::nullopt, node.as_read};
  if (const Json* range = json.find("input_range")) input.input_range = range->numbers();
  return input;
}

PluginInputNode read_input(const Json& json) {
  return {json["name"].string(), json["size"].integer(0), json.dump()};
}

ConfigParams read_config(const Json& json, std::string_view processor) {
  if (processor == "A65") {
    return ApuConfigParams{json["input_names"].strings(), read_list(json["input_types"], read_type),
                           read_list(json["output_types"], read_type), json.dump()};
  }
  const int actual = count_or(json, "actual_batch_size", 1);
  const int desired = count_or(json, "desired_batch_size", actual);
  if (processor == "MLA") {
    return MlaConfigParams{desired, actual, count_or(json, "number_of_quads_to_user", 4),
                           json.dump()};
  }
  const Json* params = json.find("params");
  return Ev74ConfigParams{desired, actual, json["kernel"].string(),
                          params != nullptr ? params->dump() : "{}", json.dump()};
}

Plugin read_plugin(const Json& json) {
  Plugin plugin{.name = json["name"].string(), .as_read = json.dump()};
  try {
    plugin.sequence = static_cast<int>(json["sequence"].integer());
    const std::string_view processor = processors.at(json["processor"].choice<int>(processors));
    plugin.config_params = read_config(json["config_params"], processor);
    plugin.input_nodes = read_list(json["input_nodes"], read_input);
    plugin.output_nodes = read_list(json["output_nodes"], read_output);
    plugin.type = optional_string(json, "type").value_or(plugin.type);
    if (const Json* resources = json.find("resources")) {
      plugin.resources = {(*resources)["executable"].string(), resources->dump()};
    }
  } catch (const Error& error) {
    fail(error.code(), "{} (in plugin '{}')", error.what(), plugin.name);
  }
  return plugin;
}

// The object as it was read, with its fields' present values. A key that was absent stays so while
// it has no value.
Json updated(const std::string& as_read, std::initializer_list<Json::Member> fields) {
  Json json = as_read.empty() ? Json::object() : Json::parse(as_read, "as_read");
  for (const auto& [key, value] : fields) {
    const bool absent = !as_read.empty() && std::ranges::count(json.keys(), key) == 0;
    if (!absent || !value.is_null()) json.set(key, value);
  }
  return json;
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename T>
Json write(const std::vector<T>& items);

Json write(const TensorType& type) {
  return updated(type.as_read, {{"scalar", type.scalar}, {"shape", type.shape}});
}

Json write(const InOutNode& node) {
  return updated(node.as_read, {{"name", node.name}, {"type", node.type}, {"size", node.size}});
}

Json write(const ModelInput& node) {
  return updated(node.as_read, {{"name", node.name},
                                {"type", node.type},
                                {"size", node.size},
                                {"input_range", or_null(node.input_range)}});
}

Json write(const PluginInputNode& node) {
  return updated(node.as_read, {{"name", node.name}, {"size", node.size}});
}

Json write(const Ev74ConfigParams& config) {
  return updated(config.as_read, {{"desired_batch_size", config.desired_batch_size},
                                  {"actual_batch_size", config.actual_batch_size},
                                  {"kernel", config.kernel},
                                  {"params", Json::parse(config.params, "params")}});
}

Json write(const MlaConfigParams& config) {
  return updated(config.as_read, {{"desired_batch_size", config.desired_batch_size},
                                  {"actual_batch_size", config.actual_batch_size},
                                  {"number_of_quads_to_user", config.number_of_quads_to_user}});
}

Json write(const ApuConfigParams& config) {
  return updated(config.as_read, {{"input_names", config.input_names},
                                  {"input_types", write(config.input_types)},
                                  {"output_types", write(config.output_types)}});
}

Json write(const Plugin& plugin) {
  const Json config = std::visit([](const auto& c) { return write(c); }, plugin.config_params);
  Json resources;
  if (plugin.resources) {
    resources = updated(plugin.resources->as_read, {{"executable", plugin.resources->executable}});
  }
  return updated(plugin.as_read, {{"name", plugin.name},
                                  {"sequence", plugin.sequence},
                                  {"processor", plugin.processor()},
                                  {"config_params", config},
                                  {"input_nodes", write(plugin.input_nodes)},
                                  {"output_nodes", write(plugin.output_nodes)},
                                  {"type", plugin.type},
                                  {"resources", resources}});
}

template <typename T>
Json write(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push(write(item));
  return list;
}

std::optional<int> batch_of(const Plugin& plugin) {
  if (const auto* config = std::get_if<Ev74ConfigParams>(&plugin.config_params)) {
    return config->actual_batch_size;
  }
  if (const auto* config = std::get_if<MlaConfigParams>(&plugin.config_params)) {
    return config->actual_batch_size;
  }
  return std::nullopt;
}

}  // namespace

std::string_view Plugin::processor() const {
  return processors.at(config_params.index());
}

std::optional<int> AwesomeNet::actual_batch_size() const {
  std::optional<int> first;
  for (const Plugin& plugin : plugins) {
    const std::optional<int> batch = batch_of(plugin);
    if (!first) first = batch;
    if (!batch || batch == first) continue;
    warn("plugin '{}' has an actual batch size of {}, but those before it have {}", plugin.name,
         *batch, *first);
    break;
  }
  return first;
}

std::map<std::string, int> AwesomeNet::plugins_backend_distribution() const {
  std::map<std::string, int> counts;
  for (const std::string_view processor : processors) counts.emplace(processor, 0);
  for (const Plugin& plugin : plugins) ++counts[std::string(plugin.processor())];
  return counts;
}

AwesomeNet parse(std::string_view json, std::string_view origin) {
  return from_json(Json::parse(json, origin));
}

AwesomeNet from_json(const Json& root) {
  return {.name = root["name"].string(),
          .model_path = optional_string(root, "model_path"),
          .model_checksum = optional_string(root, "model_checksum"),
          .sequence = count_or(root, "sequence", 1),
          .model_sdk_version = optional_string(root, "model_sdk_version").value_or(""),
          .input_nodes = read_list(root["input_nodes"], read_model_input),
          .plugins = read_list(root["plugins"], read_plugin),
          .as_read = root.dump()};
}

std::string to_json(const AwesomeNet& net) {
  const Json json = updated(net.as_read, {{"name", net.name},
                                          {"model_path", or_null(net.model_path)},
                                          {"model_checksum", or_null(net.model_checksum)},
                                          {"sequence", net.sequence},
                                          {"model_sdk_version", net.model_sdk_version},
                                          {"input_nodes", write(net.input_nodes)},
                                          {"plugins", write(net.plugins)}});
  return json.dump(4);
}

}  // namespace amble::mpk
