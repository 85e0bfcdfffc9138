// The module itself: errors, messages, files, how a model is opened, and MPK manifests.
#include <nanobind/stl/map.h>

#include "amble/mpk.h"
#include "base/files.h"
#include "base/strings.h"
#include "devices.h"
#include "formats/model_files.h"
#include "loading.h"
#include "plan/names.h"

namespace amble::python {
namespace {

using namespace nb::literals;

constexpr std::array<std::string_view, 11> code_names = {
    "invalid_argument", "io",      "bad_model",  "bad_task",  "unsupported", "limit",
    "device",           "timeout", "queue_full", "cancelled", "internal"};

// Messages quote files, whose bytes need not be UTF-8.
nb::object to_str(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::object from_errors(const char* name) {
  return nb::module_::import_("amble._errors").attr(name);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  // This is how it looks when Python ends the thread in a call that our code made.
  if (!thrown) park_thread();
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // Models are closed at exit. That ends a daemon thread quietly, with no traceback.
    if (error.code() == ErrorCode::cancelled && is_left_behind()) {
      return PyErr_SetNone(PyExc_SystemExit);
    }
    const bool argument = error.code() == ErrorCode::invalid_argument;
    const nb::object type = from_errors(argument ? "ArgumentError" : "Error");
    const nb::object message = to_str(error.what());
    const std::string_view code = code_names[static_cast<int>(error.code())];
    const nb::object value = parking_at_exit([&] { return type(message, code); });
    PyErr_SetObject(type.ptr(), value.ptr());
  }
}

void log_message(Severity severity, std::string_view message) {
  call_python(ErrorCode::internal, "the logger", [&] {
    const nb::object log =
        from_errors("logger").attr(severity == Severity::note ? "info" : "warning");
    const nb::object line = to_str(message);
    parking_at_exit([&] { log(line); });
  });
}

void make_opener(Opener* self, const Path& path, const std::optional<Task>& task,
                 std::string_view engine, const std::optional<std::string>& postamble,
                 const std::optional<Path>& tail, const std::vector<TensorSpec>& tensors,
                 SizePair input_size, const std::optional<Path>& source,
                 const std::map<std::string, std::string>& bind,
                 const std::optional<Preprocessing>& preprocessing) {
  LoadOptions options = {.task = task,
                         .tail = tail.value_or(""),
                         .engine = parse_enum<Engine>(engine, plan::engine_names, "engine"),
                         .tensors = tensors,
                         .input_size = {input_size.first, input_size.second},
                         .source = source.value_or(""),
                         .bind = bind,
                         .preprocessing = preprocessing};
  if (postamble) options.postamble = Postamble::from_spec(*postamble);
  new (self) Opener{path, std::move(options)};
}

std::optional<std::string> stored_postamble(const Path& path) {
  const std::optional<plan::Plan> plan = formats::plan_if_package(path);
  if (!plan || !plan->postamble) return std::nullopt;
  return plan->postamble->as_spec();
}

void bind_opener(nb::module_& module) {
  nb::class_<Opener>(module, "Opener")
      .def("__init__", make_opener, "path"_a, "task"_a.none(), "engine"_a, "postamble"_a.none(),
           "tail"_a = nb::none(), "tensors"_a = nb::tuple(), "input_size"_a = SizePair(),
           "source"_a = nb::none(), "bind"_a = nb::dict(), "preprocessing"_a = nb::none());
  module.def("stored_postamble", stored_postamble, nb::call_guard<GilRelease>());
}

void bind_files(nb::module_& module) {
  module.def("read_bytes", [](const Path& path) {
    const std::string bytes = read_file(path);
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("write_text", &write_file);
}

// Manifests cross as JSON text.
void bind_mpk(nb::module_& module) {
  using Json = std::string_view;
  module.def("mpk_read", [](const Path& path) { return mpk::to_json(mpk::read(path)); });
  module.def("mpk_parse", [](Json json) { return mpk::to_json(mpk::parse(json)); });
  module.def("mpk_check", [](Json json) { mpk::check(mpk::parse(json)); });
  module.def("mpk_batch_size", [](Json json) { return mpk::parse(json).actual_batch_size(); });
  module.def("mpk_distribution",
             [](Json json) { return mpk::parse(json).plugins_backend_distribution(); });
}

}  // namespace
}  // namespace amble::python

NB_MODULE(_core, module) {
  using namespace amble::python;
  // Kernels that are registered live as long as the process.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  amble::set_message_handler(log_message);
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { amble::set_message_handler(nullptr); }));
  module.def("begin_exit", begin_exit);
  module.def("version", [] { return AMBLE_VERSION; });
  bind_tensors(module);
  bind_opener(module);
  bind_results(module);
  bind_host(module);
  bind_devices(module);
  bind_witness(module);
  bind_model(module);
  bind_variant(module);
  bind_files(module);
  bind_data_sets(module);
  bind_mpk(module);
}
