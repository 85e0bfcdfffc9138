#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "amble/tensor.h"

/// SiMa's MPK manifest. Fields are named after their JSON keys. Each `as_read` is the JSON text
/// that an object was read from: to_json keeps those of its keys that have no field here.
namespace amble::mpk {

struct TensorType {
  std::string scalar;
  Shape shape;
  std::string as_read;
};

struct InOutNode {
  std::string name;
  std::string type = "buffer";
  std::int64_t size = 0;  ///< In bytes, for the whole batch. `check` refuses 0.
  std::string as_read;
};

struct ModelInput {
  std::string name;
  std::string type = "buffer";
  std::int64_t size = 0;
  std::optional<std::vector<double>> input_range;
  std::string as_read;
};

struct Ev74ConfigParams {
  int desired_batch_size = 1;
  int actual_batch_size = 1;
  std::string kernel;
  std::string params = "{}";  ///< A JSON object, whose keys depend on the kernel.
  std::string as_read;
};

struct MlaConfigParams {
  int desired_batch_size = 1;
  int actual_batch_size = 1;
  int number_of_quads_to_user = 4;
  std::string as_read;
};

struct ApuConfigParams {
  std::vector<std::string> input_names;
  std::vector<TensorType> input_types;
  std::vector<TensorType> output_types;
  std::string as_read;
};

using ConfigParams = std::variant<Ev74ConfigParams, MlaConfigParams, ApuConfigParams>;

struct PluginInputNode {
  std::string name;
  std::int64_t size = 0;
  std::string as_read;
};

struct PluginResources {
  std::string executable;
  std::string as_read;
};

struct Plugin {
  std::string name;
  int sequence = 0;
  ConfigParams config_params;
  std::vector<PluginInputNode> input_nodes;
  std::vector<InOutNode> output_nodes;
  std::string type = "sgpProcess";
  std::optional<PluginResources> resources;
  std::string as_read;

  /// "EV74", "MLA" or "A65", by the kind of `config_params`.
  AMBLE_API std::string_view processor() const;
};

struct AwesomeNet {
  std::string name;
  std::optional<std::string> model_path;
  std::optional<std::string> model_checksum;
  int sequence = 1;
  std::string model_sdk_version;
  std::vector<ModelInput> input_nodes;
  std::vector<Plugin> plugins;
  std::string as_read;

  /// That of the first plugin that has one, with a warning if another differs. Nothing if all
  /// plugins run on the A65.
  AMBLE_API std::optional<int> actual_batch_size() const;

  /// The number of plugins on each of "MLA", "EV74" and "A65".
  AMBLE_API std::map<std::string, int> plugins_backend_distribution() const;
};

/// Reads and checks a `*_mpk.json`, or the one in a `*_mpk.tar.gz` or a folder.
AMBLE_API AwesomeNet read(const std::filesystem::path& path);

/// Reads JSON text, and checks only the types of its fields. Errors call the text `origin`.
AMBLE_API AwesomeNet parse(std::string_view json, std::string_view origin = "the manifest");

/// Checks the sequence, each node's producer and consumers, and byte sizes. The Error that it
/// throws names the plugin at fault.
AMBLE_API void check(const AwesomeNet& net);

AMBLE_API std::string to_json(const AwesomeNet& net);

/// Runs an EV74 plugin on this host: a buffer for each input node gives one for each output node.
/// Throws for the MLA, the A65 and kernels that Amble does not know.
AMBLE_API std::vector<std::vector<std::byte>> run(const Plugin& plugin,
                                                  std::span<const Bytes> inputs);

}  // namespace amble::mpk
