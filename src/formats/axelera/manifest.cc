#include "formats/axelera/manifest.h"

#include <algorithm>

#include "base/element.h"
#include "base/files.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::formats {
namespace {

using json::Json;
using plan::Plan;

namespace fs = std::filesystem;

// The manifest describes tensors in parallel lists, under other keys on each side of the device.
struct SideKeys {
  bool is_input;
  std::string_view shapes;
  std::string_view types;
  std::string_view original_shapes;
  std::string_view quantization;
  std::string_view padding;
};

constexpr SideKeys input_keys = {true,
                                 "input_shapes",
                                 "input_dtypes",
                                 "input_shapes_original",
                                 "quantize_params",
                                 "n_padded_ch_inputs"};
constexpr SideKeys output_keys = {false,
                                  "output_shapes",
                                  "output_dtypes",
                                  "output_shapes_original",
                                  "dequantize_params",
                                  "n_padded_ch_outputs"};

// A count before and after each axis.
Shape read_padding(const Json* json, std::size_t rank, bool is_input) {
  Shape counts = json != nullptr ? json->integers(0) : Shape{};
  if (is_input) {
    // The old form of four numbers is top, left, bottom, right.
    if (counts.size() == 4 && rank == 4) {
      counts = {0, 0, counts[0], counts[2], counts[1], counts[3]};
    }
    counts.resize(2 * rank);
    return counts;
  }
  std::size_t surplus = 0;
  while (counts.size() - surplus > 2 * rank && counts[surplus] == 0) ++surplus;
  counts.erase(counts.begin(), counts.begin() + surplus);
  if (counts.size() % 2 != 0 || counts.size() > 2 * rank) {
    json->reject(text("must be a count before and after each of up to {} axes", rank));
  }
  counts.insert(counts.begin(), 2 * rank - counts.size(), 0);
  return counts;
}

// A scale and a zero point, each of which may be a list with an entry for each channel.
Quantization read_quantization(const Json& json, int channel_axis) {
  const std::vector<Json>& pair = json.items(2);
  const std::vector<double> scales =
      pair[0].is_array() ? pair[0].numbers() : std::vector{pair[0].number()};
  const Shape zeros = pair[1].is_array() ? pair[1].integers() : Shape{pair[1].integer()};
  if (scales.empty()) pair[0].reject("is empty, but must be a scale");
  Quantization q{{scales.begin(), scales.end()}, {zeros.begin(), zeros.end()}};
  if (scales.size() > 1 || zeros.size() > 1) q.axis = channel_axis;
  return q;
}

class ManifestReader {
 public:
  ManifestReader(const FileSet& files, const std::string& manifest)
      : files_(files),
        label_(files.label(manifest)),
        folder_(fs::path(manifest).parent_path()),
        json_(files.read_json(manifest)) {}

  Plan read() {
    check_version();
    read_graph_file("preamble_graph", "preprocess_graph", preamble_file);
    read_graph_file("postamble_graph", "postprocess_graph", postamble_file);
    plan_.inputs = read_tensors(input_keys);
    plan_.outputs = read_tensors(output_keys);
    plan::Stage device{
        .name = "AIPU", .inputs = plan_.inputs, .outputs = plan_.outputs, .format = "axelera"};
    read_program(device);
    plan_.stages.push_back(std::move(device));
    return std::move(plan_);
  }

 private:
  void check_version() const {
    const Json* version = json_.find("manifest_version");
    if (version == nullptr) return;
    const std::string name = version->is_string() ? version->string() : version->dump();
    if (name == "1" || name.starts_with("1.")) return;
    fail(ErrorCode::unsupported,
         "{} has manifest version {}, whose keys Axelera does not document; use a build with "
         "version 1.0 or 1.1, which the SDK's YAML flow writes",
         label_, name);
  }

  // Null where the list is absent or empty, or its entry is null.
  const Json* entry(std::string_view key, std::size_t index) const {
    const Json* list = json_.find(key);
    if (list == nullptr || list->items().empty()) return nullptr;
    if (index >= list->items().size()) list->reject(text("has no entry for tensor {}", index));
    return list->items()[index].is_null() ? nullptr : &list->items()[index];
  }

  std::vector<std::string> read_tensors(const SideKeys& keys) {
    const Json& shapes = json_[keys.shapes];
    if (shapes.items().empty()) shapes.reject("is empty, but must list the tensors");
    if (shapes.items().size() > plan::max_tensors) {
      fail(ErrorCode::limit, "{} has more than the limit of {} tensors", label_, plan::max_tensors);
    }
    std::vector<std::string> names;
    for (std::size_t i = 0; i < shapes.items().size(); ++i) {
      TensorSpec spec = stored_tensor(keys, i);
      // With a preamble, the original shape is that of the preamble's input.
      const bool changed = keys.is_input && plan_.files.contains(preamble_file);
      const Json* original = changed ? nullptr : entry(keys.original_shapes, i);
      plan_.tensors.push_back(as_the_model_sees(std::move(spec), original));
      names.push_back(plan_.tensors.back().name);
    }
    return names;
  }

  bool stores_channels_last() const {
    constexpr std::array<std::string_view, 2> layouts = {"NHWC", "NCHW"};
    const Json* layout = json_.find("input_tensor_layout");
    return layout == nullptr || layout->choice<int>(layouts) == 0;
  }

  // Unpadded, with the axes in the order of the buffer.
  TensorSpec stored_tensor(const SideKeys& keys, std::size_t index) const {
    const Json& shape = json_[keys.shapes].items()[index];
    TensorSpec padded{.name = text("{}_{}", keys.is_input ? "input" : "output", index),
                      .type = ElementType::int8,
                      .shape = shape.integers(1)};
    const std::size_t rank = padded.shape.size();
    if (rank == 0) shape.reject("is empty, but must be a shape");
    if (const Json* type = entry(keys.types, index)) {
      padded.type = type->choice<ElementType>(type_names);
    }
    const Json* padding = entry(keys.padding, index);
    const Shape counts = read_padding(padding, rank, keys.is_input);
    Shape begin(rank);
    Shape end(rank);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      begin[axis] = counts[2 * axis];
      end[axis] = padded.shape[axis] - counts[2 * axis + 1];
      if (begin[axis] < end[axis]) continue;
      padding->reject(text("leaves nothing of axis {} of {}", axis, shape_text(padded.shape)));
    }
    TensorSpec spec = sliced(checked_here(padded), begin, end);
    if (const Json* quantization = entry(keys.quantization, index)) {
      spec.quantization = read_quantization(*quantization, stores_channels_last() ? rank - 1 : 1);
    } else if (!is_floating(spec.type)) {
      json_[keys.quantization].reject(text("has no scale for tensor {}", index));
    }
    return checked_here(spec);
  }

  TensorSpec checked_here(const TensorSpec& spec) const {
    try {
      return checked(spec);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", label_, error.what());
    }
  }

  TensorSpec as_the_model_sees(TensorSpec stored, const Json* original) {
    TensorSpec planar = stores_channels_last() ? channels_first(stored) : stored;
    if (original == nullptr) return planar;
    Shape shape = original->integers(1);
    // The source model has one sample where the device has one for each core.
    const std::int64_t batch = stored.shape[0];
    if (!shape.empty() && element_count(shape) * batch == element_count(stored.shape)) {
      shape[0] *= batch;
    }
    if (element_count(shape) != element_count(stored.shape)) {
      original->reject(text("is {}, but the buffer holds {} without its padding; correct the sizes",
                            original->dump(), shape_text(stored.shape)));
    }
    if (planar.shape == shape) return planar;
    if (stored.shape == shape) return stored;
    for (const TensorSpec* candidate : {&planar, &stored}) {
      if (std::optional<TensorSpec> spec = with_unit_axes(*candidate, shape)) return *spec;
    }
    plan_.reshapes[planar.name] = shape;
    return planar;
  }

  // A path in a manifest may keep the folders of the machine that compiled the model.
  std::optional<std::string> locate(std::string path) const {
    std::ranges::replace(path, '\\', '/');
    for (const fs::path& name : {fs::path(path), fs::path(path).filename()}) {
      if (stays_inside(name.string()) && files_.contains(folder_ / name)) return folder_ / name;
    }
    return std::nullopt;
  }

  void read_graph_file(std::string_view key, std::string_view older_key, const char* file) {
    const Json* path = json_.find(key);
    if (path == nullptr || path->string().empty()) path = json_.find(older_key);
    if (path == nullptr || path->string().empty()) return;
    if (path->string().ends_with(".pt2")) {
      fail(ErrorCode::unsupported, "{} has the PyTorch graph '{}'; compile with ONNX host graphs",
           label_, path->string());
    }
    const std::optional<std::string> found = locate(path->string());
    if (!found) {
      path->reject(text("names the graph '{}', which is missing; put it beside the manifest",
                        path->string()));
    }
    plan_.files[file] = files_.read(*found);
  }

  // model.json describes the device's memory, and so confirms the sizes and the number of inputs.
  void read_program(plan::Stage& device) {
    const Json* path = json_.find("model_lib_file");
    if (path == nullptr && std::ranges::count(json_.keys(), "model_lib_file") > 0) {
      warn("{} is of a model that is not compiled yet, so a device's buffers may differ", label_);
    }
    const std::optional<std::string> found =
        locate(path != nullptr ? path->string() : "model.json");
    const Json program = found ? files_.read_json(*found) : Json::object();
    const Json* inputs = program.find("inputs");
    const Json* listed = inputs != nullptr ? inputs : json_.find(input_keys.quantization);
    if (listed != nullptr && device.inputs.size() == 1 && listed->items().size() == 2) {
      device.inputs.push_back(device.inputs[0]);
    }
    if (!found) return;
    check_sizes(inputs, device.inputs);
    check_sizes(program.find("outputs"), device.outputs);
    device.file = "model.json";
    plan_.files[device.file] = files_.read(*found);
  }

  void check_sizes(const Json* buffers, const std::vector<std::string>& names) const {
    for (std::size_t i = 0; buffers != nullptr && i < names.size(); ++i) {
      const Json* size = buffers->items(names.size())[i].find("size");
      const std::int64_t expected = buffer_size(plan_.tensor(names[i]));
      if (size == nullptr || size->integer() == expected) continue;
      size->reject(
          text("is {}, but the manifest's shape takes {} bytes; use the files of one build",
               size->integer(), expected));
    }
  }

  const FileSet& files_;
  std::string label_;
  fs::path folder_;
  Json json_;
  Plan plan_{.target = "axelera"};
};

}  // namespace

Plan read_axelera(const FileSet& files, const std::string& manifest) {
  return ManifestReader(files, manifest).read();
}

}  // namespace amble::formats
