// The compiler and HybridModel. ONNX models cross as bytes.
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "amble/compile.h"
#include "amble/convert_model.h"
#include "amble/hybrid.h"
#include "amble/verify.h"
#include "base/placement.h"
#include "base/strings.h"
#include "devices/python/process.h"
#include "frame_options.h"
#include "loading.h"
#include "plan/names.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using WithoutGil = nb::call_guard<GilRelease>;

constexpr std::array<std::string_view, 3> mode_names = {"minimal", "all_processors", "multi_pass"};

// `get` returns a photo or None, its format, a dict of the other inputs, and the keywords
// that say what the codes of a YUV frame mean.
Sample fetch_sample(const nb::object& get, int index) {
  const GilAcquire gil;
  const nb::object parts = get(index);
  Sample sample;
  if (!parts[0].is_none()) {
    const BorrowedImage frame(parts[0], nb::cast<std::optional<std::string>>(parts[1]));
    auto described = nb::cast<nb::kwargs>(parts[3]);
    sample.image = FrameOptions(described).applied_to(frame.image);
    sample.owner = share(frame.owner());
  }
  for (const auto [name, array] : nb::cast<nb::dict>(parts[2])) {
    sample.tensors.push_back(to_tensor(array, "a calibration tensor"));
    sample.tensors.back().name = nb::cast<std::string>(name);
  }
  return sample;
}

Samples make_samples(int count, nb::callable get) {
  const auto fetch = [shared = share(std::move(get))](int index) {
    return fetch_sample(*shared, index);
  };
  const auto progress = [](int /*done*/) {
    check_signals();
    return true;
  };
  return {count, fetch, progress};
}

void make_photo_options(PhotoOptions* self, const std::optional<std::string>& fit,
                        const std::optional<std::string>& color, const std::optional<Triple>& mean,
                        const std::optional<Triple>& std) {
  PhotoOptions options{.mean = mean, .std = std};
  if (fit) options.fit = parse_enum<Fit>(*fit, fit_names, "fit");
  if (color) options.color = parse_enum<ColorOrder>(*color, plan::color_names, "color");
  new (self) PhotoOptions(options);
}

void make_onnx_options(OnnxOptions* self, const std::map<std::string, Shape>& shapes,
                       const std::map<std::string, std::vector<double>>& constants, int count,
                       nb::callable get, bool trial) {
  new (self) OnnxOptions{shapes, constants, make_samples(count, std::move(get)), trial};
}

void make_options(CompileOptions* self, const OnnxOptions& onnx, const PhotoOptions& photo,
                  const std::optional<Labels>& labels, const std::vector<float>& anchors,
                  const std::optional<Task>& task, const Path& target,
                  const std::optional<Path>& tail, const std::vector<std::string>& cut) {
  new (self) CompileOptions{.target = target,
                            .task = task,
                            .tail = tail.value_or(""),
                            .shapes = onnx.shapes,
                            .constants = onnx.constants,
                            .cut = cut,
                            .fit = photo.fit,
                            .color = photo.color,
                            .mean = photo.mean.value_or(CompileOptions().mean),
                            .std = photo.std,
                            .calibration = onnx.photos,
                            .labels = labels,
                            .anchors = anchors,
                            .trial = onnx.trial};
}

void set_reading(Opener& opener, const OnnxOptions& onnx, const PhotoOptions& photo,
                 const std::optional<Labels>& labels, const std::vector<float>& anchors) {
  opener.options.onnx = onnx;
  opener.options.photo = photo;
  opener.options.labels = labels;
  opener.options.anchors = anchors;
}

// What `compile` and `load` have in common.
void bind_reading(nb::module_& module) {
  nb::class_<PhotoOptions>(module, "PhotoOptions")
      .def("__init__", make_photo_options, "fit"_a.none(), "color"_a.none(), "mean"_a.none(),
           "std"_a.none());
  nb::class_<OnnxOptions>(module, "OnnxOptions")
      .def("__init__", make_onnx_options, "shapes"_a, "constants"_a, "count"_a, "get"_a, "trial"_a);
  module.def("set_reading", set_reading, "opener"_a, "onnx"_a, "photo"_a, "labels"_a.none(),
             "anchors"_a);
}

Verification verify_package(const Path& package, const Path& model, const OnnxOptions& samples,
                            std::optional<double> tolerance,
                            const std::optional<std::string>& kernel) {
  VerifyOptions options;
  if (tolerance) options.quantization_tolerance = *tolerance;
  if (kernel) options.decoder = load_decoder(package, {.postamble = Postamble::from_spec(*kernel)});
  return verify(package, model, samples.photos, options);
}

void bind_verify(nb::module_& module) {
  nb::class_<Check>(module, "Check")
      .def_ro("step", &Check::step)
      .def_ro("measure", &Check::measure)
      .def_ro("error", &Check::error)
      .def_ro("tolerance", &Check::tolerance)
      .def_prop_ro("passed", &Check::passed);
  nb::class_<TensorNoise>(module, "TensorNoise")
      .def_ro("name", &TensorNoise::name)
      .def_ro("signal_to_noise", &TensorNoise::signal_to_noise);
  nb::class_<Verification>(module, "Verification")
      .def_ro("checks", &Verification::checks)
      .def_ro("tensors", &Verification::tensors);
  module.def("verify", verify_package, "package"_a, "model"_a, "samples"_a, "tolerance"_a.none(),
             "kernel"_a.none(), WithoutGil());
}

void convert_opened(const Opener& opener, const Path& output, const std::string& format,
                    const std::optional<Path>& program, const std::optional<Path>& frames) {
  ConvertOptions options = {format, opener.options, program.value_or("")};
  options.load.sample = frames.value_or("");
  convert_model(opener.path, output, options);
}

void bind_model_writers(nb::module_& module) {
  module.def("convert_model", convert_opened, "opener"_a, "output"_a, "format"_a,
             "program"_a.none(), "frames"_a.none(), WithoutGil());
  const auto parts = [](const Path& model, const Path& folder, CompileOptions options, bool qdq) {
    options.qdq = qdq;
    write_parts(model, folder, options);
  };
  module.def("write_parts", parts, WithoutGil());
}

nb::bytes to_bytes(const std::string& bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

template <typename Mappable>
void map_to(Mappable& model, const Path& target, std::string_view mode) {
  model.map(target, parse_enum<MapMode>(mode, mode_names, "the mode"));
}

void bind_sub_models(nb::module_& module) {
  nb::class_<Layer>(module, "Layer", "A node of a sub-model. Shapes leave out the batch.")
      .def_ro("name", &Layer::name)
      .def_ro("op", &Layer::op)
      .def_ro("on_device", &Layer::on_device)
      .def_ro("output_shape", &Layer::output_shape)
      .def("__repr__", [](const Layer& self) { return text("<{} '{}'>", self.op, self.name); });
  const nb::class_<OnnxModel> opaque(module, "OnnxModel");
  module.def("parse_onnx", [](const nb::bytes& bytes) {
    return OnnxModel::parse({bytes.c_str(), bytes.size()});
  });
  nb::class_<DeviceModel>(module, "DeviceModel")
      .def(nb::init<const OnnxModel&, const std::string&>())
      .def_prop_ro("layers", &DeviceModel::layers)
      .def_prop_ro("inputs", &DeviceModel::inputs)
      .def_prop_ro("outputs", &DeviceModel::outputs)
      .def_prop_ro("target", &DeviceModel::target)
      .def_prop_ro("mode",
                   [](const DeviceModel& self) -> std::optional<std::string_view> {
                     if (!self.mode()) return std::nullopt;
                     return mode_names[static_cast<int>(*self.mode())];
                   })
      .def("map", map_to<DeviceModel>)
      .def("generate", [](const DeviceModel& self, const Path& program) {
        return to_bytes(self.generate_inference_model(program));
      });
}

void bind_hybrid(nb::module_& module) {
  nb::class_<HybridModel>(module, "HybridModel")
      .def_prop_ro("outputs", &HybridModel::outputs)
      .def("__init__",
           [](HybridModel* self, const std::string& name) { new (self) HybridModel({}, name); })
      .def("add", [](HybridModel& self, const OnnxModel& model,
                     const std::vector<std::string>& inbound) { self.add(model, inbound); })
      .def("add", [](HybridModel& self, const DeviceModel& model,
                     const std::vector<std::string>& inbound) { self.add(model, inbound); })
      .def_prop_ro("name", &HybridModel::name)
      .def_prop_ro("layers", &HybridModel::layers)
      .def_prop_ro("device_models", &HybridModel::device_models)
      .def_prop_ro("input_shapes", &HybridModel::input_shapes)
      .def_prop_ro("output_shapes", &HybridModel::output_shapes)
      .def_prop_ro("output_layers", &HybridModel::output_layers)
      .def("get_layer", &HybridModel::get_layer)
      .def("set_output_order", &HybridModel::set_output_order)
      .def("map", map_to<HybridModel>)
      .def("movements",
           [](const HybridModel& self) {
             std::vector<std::tuple<std::string, bool, std::int64_t>> moves;
             for (const DataMovement& move : self.compute_data_movement()) {
               moves.emplace_back(move.layer, move.to_device, move.bytes);
             }
             return moves;
           })
      .def("generate", [](const HybridModel& self, const Path& folder, const std::string& prefix) {
        return to_bytes(self.generate_inference_model(folder, prefix));
      });
}

}  // namespace

void bind_compiler(nb::module_& module) {
  const nb::object interpreter = nb::module_::import_("sys").attr("executable");
  if (nb::bool_(interpreter)) devices::set_default_interpreter(nb::cast<Path>(interpreter));
  bind_reading(module);
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def("__init__", make_options, "onnx"_a, "photo"_a, "labels"_a.none(), "anchors"_a,
           "task"_a.none(), "target"_a, "tail"_a.none(), "cut"_a)
      .def_rw("gate", &CompileOptions::gate)
      .def_rw("tolerance", &CompileOptions::tolerance)
      .def_rw("toolchain", &CompileOptions::toolchain);
  module.def("compile", &compile, WithoutGil());
  bind_verify(module);
  bind_model_writers(module);
  bind_sub_models(module);
  bind_hybrid(module);
  module.def("partition", &HybridModel::partition, WithoutGil());
  module.def("hybrid_from_package", &HybridModel::from_package, WithoutGil());
}

}  // namespace amble::python
