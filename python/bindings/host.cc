// Task, Decoder and Preprocessor.
#include <nanobind/operators.h>
#include <nanobind/stl/array.h>

#include <mutex>

#include "amble/package.h"
#include "base/placement.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "formats/task_json.h"
#include "frame_options.h"
#include "host/preprocess/pixel_units.h"
#include "loading.h"
#include "plan/names.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using Access = Borrowed::Access;

void make_task(Task* self, const nb::kwargs& fields) {
  const nb::object json = nb::module_::import_("json").attr("dumps")(fields);
  new (self) Task(parse_task(nb::cast<std::string_view>(json)));
}

void bind_task(nb::module_& module) {
  nb::class_<Task>(module, "Task", "What is wanted from a graph's outputs.")
      .def("__init__", make_task, "Takes the keys of a task file: Task(task='classify', ...).")
      .def_static("read", nb::overload_cast<const Path&>(&formats::read_task), "path"_a,
                  "Reads a task file.")
      .def_static("from_json", &parse_task, "json"_a, "origin"_a = "the task")
      .def("to_json", [](const Task& task) { return to_json(task); })
      .def_prop_ro(
          "kind",
          [](const Task& task) { return plan::task_kind_names[static_cast<int>(task.kind)]; })
      .def_ro("labels", &Task::labels)
      .def("__getstate__", [](const Task& task) { return to_json(task); })
      .def("__setstate__",
           [](Task* self, std::string_view json) { new (self) Task(parse_task(json)); })
      .def(nb::self == nb::self)  // NOLINT(misc-redundant-expression)
      .def("__repr__", [](const Task& task) { return to_json(task); });
}

// Threads that share an object take turns. The lock is taken without the GIL, which a kernel
// written in Python needs.
struct SharedDecoder {
  explicit SharedDecoder(Decoder opened)
      : decoder(std::move(opened)),
        storages(storages_of(decoder.tensors())),
        labels(std::make_shared<std::vector<std::string>>(decoder.task().labels)) {}

  ResultsObject call(const nb::sequence& arrays, float conf, float iou,
                     const nb::kwargs& keywords) {
    DecodeOptions options = {.conf = conf, .iou = iou};
    set_options(options, keywords, *labels);
    if (nb::len(arrays) != storages.size() || PyObject_CheckBuffer(arrays.ptr()) != 0) {
      fail(ErrorCode::invalid_argument,
           "the decoder takes a list of {} buffers, but was given a {} of length {}",
           storages.size(), nb::inst_name(arrays).c_str(), nb::len(arrays));
    }
    std::vector<Borrowed> borrowed;
    std::vector<Bytes> buffers;
    borrowed.reserve(storages.size());
    buffers.reserve(storages.size());
    for (std::size_t i = 0; i < storages.size(); ++i) {
      buffers.emplace_back(
          borrowed.emplace_back(storages[i].borrow(arrays[i], Access::read)).bytes());
    }
    return to_python(decode(buffers, options));
  }

  LabelledResults decode(std::span<const Bytes> buffers, const DecodeOptions& options) {
    const GilRelease release;
    const std::scoped_lock lock(turn);
    decoder.decode(buffers, last, options);
    // Copying a few boxes costs less than growing new lists, but large results are handed over.
    const bool large = !last.class_map.empty() || !last.tensors.empty();
    return {large ? std::exchange(last, {}) : last, labels};
  }

  Decoder decoder;
  std::vector<Storage> storages;
  std::shared_ptr<const std::vector<std::string>> labels;
  Results last;
  ForkAwareMutex turn;
};

std::string explain(SharedDecoder& self, float conf, const nb::kwargs& keywords) {
  DecodeOptions options = {.conf = conf};
  set_options(options, keywords, *self.labels);
  const GilRelease release;
  const std::scoped_lock lock(self.turn);
  return self.decoder.explain(options);
}

void bind_decoder(nb::module_& module) {
  using Shared = const SharedDecoder&;
  nb::class_<SharedDecoder>(module, "Decoder")
      .def(
          "__init__",
          [](SharedDecoder* self, const Opener& opener) {
            new (self) SharedDecoder(without_gil([&] { return opener.decoder(); }));
          },
          "opener"_a)
      .def("__call__", &SharedDecoder::call, "buffers"_a, "conf"_a = 0.25, "iou"_a = 0.45,
           "options"_a,
           "Decodes the device's buffers in place. amble.DecodeOptions has the options.")
      .def("explain", explain, "conf"_a = 0.25, "options"_a,
           "Says which bytes are scanned, and what is computed afterwards.")
      .def_prop_ro("tensors", [](Shared self) { return self.decoder.tensors(); })
      .def_prop_ro("buffer_sizes", [](Shared self) { return self.decoder.buffer_sizes(); })
      .def_prop_ro("batch", [](Shared self) { return self.decoder.batch(); })
      .def_prop_ro("task", [](Shared self) { return self.decoder.task(); })
      .def_prop_ro("input_size", [](Shared self) { return to_pair(self.decoder.input_size()); })
      .def_prop_ro("class_count", [](Shared self) { return self.decoder.class_count(); })
      .def_prop_ro("fused", [](Shared self) { return self.decoder.fused(); });
}

struct SharedPreprocessor {
  explicit SharedPreprocessor(Preprocessor opened)
      : preprocessor(std::move(opened)), storage(storage_of(preprocessor.tensor())) {}

  Array call(const Frame& pixels, std::optional<std::string_view> format,
             const std::optional<Array>& out, int sample, nb::kwargs options) {
    const BorrowedImage frame(pixels, format);
    const Image image = FrameOptions(options).applied_to(frame.image);
    if (!options.empty()) {
      fail(ErrorCode::invalid_argument,
           "there is no option '{}'; give matrix, full_range, area or turn",
           nb::str(options.keys()[0]).c_str());
    }
    Array result =
        out ? *out
            : to_array({"", storage.type, storage.shape, std::vector<std::byte>(storage.bytes)});
    const Borrowed buffer = storage.borrow(result, Access::write);
    {
      const GilRelease release;
      const std::scoped_lock lock(turn);
      preprocessor.run(image, buffer.bytes(), sample);
    }
    return result;
  }

  Preprocessor preprocessor;
  Storage storage;
  ForkAwareMutex turn;
};

void make_preprocessing(Preprocessing* self, std::string_view fit, std::string_view color,
                        const Triple& mean, const Triple& std, std::uint8_t fill,
                        bool channels_last) {
  host::require_pixel_units(mean, std);
  new (self) Preprocessing{.fit = parse_enum<Fit>(fit, fit_names, "fit"),
                           .color = parse_enum<ColorOrder>(color, plan::color_names, "color"),
                           .mean = mean,
                           .std = std,
                           .fill = fill,
                           .channels_last = channels_last};
}

std::string preprocessing_repr(const Preprocessing& s) {
  const std::string size = s.size == Size() ? "" : text(" {}x{}", s.size.width, s.size.height);
  return text("<Preprocessing: {}{}, {}, mean ({:g}, {:g}, {:g}), std ({:g}, {:g}, {:g})>",
              fit_names[static_cast<int>(s.fit)], size,
              plan::color_names[static_cast<int>(s.color)], s.mean[0], s.mean[1], s.mean[2],
              s.std[0], s.std[1], s.std[2]);
}

std::string preprocessor_repr(const SharedPreprocessor& self) {
  return text("<Preprocessor of {} into {}>", preprocessing_repr(self.preprocessor.settings()),
              describe(self.preprocessor.tensor()));
}

// Any frame as RGB of its own size, to draw on.
Array frame_as_rgb(const Frame& pixels, std::optional<std::string_view> format,
                   nb::kwargs options) {
  const BorrowedImage frame(pixels, format);
  const Size size = frame.image.size;
  Tensor rgb = {"the picture", ElementType::uint8, {1, size.height, size.width, 3}};
  Preprocessor convert({.fit = Fit::stretch, .std = {1, 1, 1}, .channels_last = true},
                       {rgb.name, rgb.type, rgb.shape});
  rgb.bytes.resize(buffer_size(convert.tensor()));
  const Image image = FrameOptions(options).applied_to(frame.image);
  without_gil([&] { convert.run(image, rgb.bytes); });
  rgb.shape.erase(rgb.shape.begin());
  return to_array(std::move(rgb));
}

void bind_preprocessor(nb::module_& module) {
  using Settings = const Preprocessing&;
  nb::class_<Preprocessing>(module, "Preprocessing",
                            "How a photo becomes the input: fitted, then (pixel - mean) / std.")
      .def("__init__", make_preprocessing, nb::kw_only(), "fit"_a = "letterbox", "color"_a = "rgb",
           "mean"_a = Preprocessing().mean, "std"_a = Preprocessing().std, "fill"_a = 114,
           "channels_last"_a = false)
      .def_prop_ro("size", [](Settings s) { return to_pair(s.size); })
      .def_prop_ro("fit", [](Settings s) { return fit_names[static_cast<int>(s.fit)]; })
      .def_prop_ro("color", [](Settings s) { return plan::color_names[static_cast<int>(s.color)]; })
      .def_ro("mean", &Preprocessing::mean)
      .def_ro("std", &Preprocessing::std)
      .def_ro("fill", &Preprocessing::fill)
      .def_ro("channels_last", &Preprocessing::channels_last)
      .def("__repr__", preprocessing_repr);
  module.def("frame_as_rgb", frame_as_rgb, "image"_a, "format"_a.none(), "options"_a);

  using Shared = const SharedPreprocessor&;
  nb::class_<SharedPreprocessor>(module, "Preprocessor",
                                 "Resizes, normalises, quantizes and lays out a frame in one pass.")
      .def(
          "__init__",
          [](SharedPreprocessor* self, Settings settings, const TensorSpec& tensor) {
            new (self) SharedPreprocessor(Preprocessor(settings, tensor));
          },
          "settings"_a, "tensor"_a)
      .def(
          "__init__",
          [](SharedPreprocessor* self, const Path& model, const std::optional<TensorSpec>& tensor) {
            new (self)
                SharedPreprocessor(without_gil([&] { return Opener{model}.preprocessor(tensor); }));
          },
          "model"_a, "tensor"_a = nb::none(),
          "Takes a model's settings, and its input unless `tensor` describes another.")
      .def("__call__", &SharedPreprocessor::call, "image"_a.none(), "format"_a = nb::none(),
           nb::kw_only(), "out"_a = nb::none(), "sample"_a = 0, "options"_a,
           "Writes one sample into `out`, or into a new buffer, and returns that. `image` is a "
           "photo's path, a PIL image, or an array whose `format` is stated: rgb, bgr, grey, rgba, "
           "bgra, nv12, nv21, i420 or yuyv. The options are matrix, full_range, area and turn, as "
           "in amble.FrameOptions.")
      .def("__repr__", preprocessor_repr)
      .def_prop_ro("settings", [](Shared self) { return self.preprocessor.settings(); })
      .def_prop_ro("tensor", [](Shared self) { return self.preprocessor.tensor(); });
}

}  // namespace

void bind_host(nb::module_& module) {
  bind_task(module);
  bind_decoder(module);
  bind_preprocessor(module);
  module.def("attach_program", &attach_program, "package"_a, "program"_a, "output"_a,
             "Writes a package of parts to `output`, with a vendor's compiled core as its device "
             "stage.");
}

}  // namespace amble::python
