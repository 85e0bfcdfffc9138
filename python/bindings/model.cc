// Devices and the asynchronous Model.
#include <nanobind/stl/shared_ptr.h>

#include <algorithm>
#include <chrono>

#include "base/strings.h"
#include "loading.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using namespace std::chrono_literals;
using Access = Borrowed::Access;
using Seconds = std::chrono::duration<double>;

constexpr std::array<std::string_view, 3> when_full_names = {"block", "refuse", "drop_oldest"};

// The function gets copies of the inputs, since it may keep them and the buffers will be reused.
void call_device(const nb::object& function, const Program& program, std::span<const Bytes> inputs,
                 std::span<const MutableBytes> outputs) {
  const std::vector<Storage> in = storages_of(program.inputs);
  const std::vector<Storage> out = storages_of(program.outputs);
  nb::list arrays;
  for (std::size_t i = 0; i < in.size(); ++i) {
    const Bytes bytes = inputs[i].first(in[i].bytes);
    arrays.append(to_array({"", in[i].type, in[i].shape, {bytes.begin(), bytes.end()}}));
  }
  const std::vector<nb::object> results = as_list(function(program.name, arrays));
  if (results.size() != out.size()) {
    fail(ErrorCode::device, "the device returned {} buffers, but stage '{}' has {} outputs",
         results.size(), program.name, out.size());
  }
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Borrowed result = out[i].borrow(results[i], Access::read);
    std::copy_n(result.bytes().begin(), out[i].bytes, outputs[i].begin());
  }
}

std::shared_ptr<Device> python_device(const std::string& name, nb::callable function) {
  return make_device(name, [name, shared = share(std::move(function))](const Program& program,
                                                                       auto inputs, auto outputs) {
    call_python(ErrorCode::device, text("device '{}'", name),
                [&] { call_device(*shared, program, inputs, outputs); });
  });
}

// Calls `attempt` with short timeouts, so that Ctrl-C is noticed. Does not need the GIL.
template <typename Attempt>
bool patiently(std::optional<double> timeout, const Attempt& attempt) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const Seconds left =
        Seconds(timeout.value_or(1e9)) - (std::chrono::steady_clock::now() - start);
    const Seconds slice = std::clamp<Seconds>(left, 0s, 50ms);
    if (attempt(std::chrono::duration_cast<std::chrono::nanoseconds>(slice))) return true;
    if (!(left > slice)) return false;
    check_signals();
  }
}

class PythonModel {
 public:
  PythonModel(Model model, const RunOptions& options)
      : model_(std::move(model)),
        when_full_(options.when_full),
        labels_(std::make_shared<std::vector<std::string>>(model_.task().labels)) {}

  PythonModel(const PythonModel&) = delete;
  PythonModel& operator=(const PythonModel&) = delete;

  // The model's threads may be waiting for the GIL.
  ~PythonModel() {
    const nb::gil_scoped_release release;
    const Model last = std::move(model_);
  }

  Model& model() { return model_; }

  JobId submit(const std::vector<Array>& images, std::optional<std::string_view> format,
               const std::vector<Array>& tensors, const nb::kwargs& options) {
    Request request;
    set_options(request.decode, options);
    std::vector<Borrowed> borrowed;
    for (const Array& array : images) {
      BorrowedImage frame(array, format);
      request.images.push_back(frame.image);
      borrowed.push_back(std::move(frame.memory));
    }
    for (const Array& array : tensors) {
      const Borrowed& memory = borrowed.emplace_back(array, Access::read, "an input tensor");
      request.tensors.push_back({memory.known_type(), memory.shape(), memory.bytes()});
    }
    return enqueue(request);
  }

  std::optional<std::vector<LabelledResults>> wait(JobId job, std::optional<double> timeout) {
    const nb::gil_scoped_release release;
    Outcome outcome;
    if (!patiently(timeout, [&](auto slice) { return model_.wait(job, outcome, slice); })) {
      return std::nullopt;
    }
    if (outcome.error) throw Error(*outcome.error);
    std::vector<LabelledResults> samples;
    samples.reserve(outcome.results.size());
    for (Results& results : outcome.results) samples.push_back({std::move(results), labels_});
    return samples;
  }

  // Raw buffers in and out. The job keeps its own copies, so it may outlive an interrupted call.
  std::vector<Array> run_raw(const std::vector<Array>& arrays) {
    const std::vector<Storage> in = storages_of(model_.inputs());
    if (arrays.size() != in.size()) {
      fail(ErrorCode::invalid_argument, "the model takes {} input buffers, but was given {}",
           in.size(), arrays.size());
    }
    std::vector<Borrowed> borrowed;
    borrowed.reserve(in.size());
    for (std::size_t i = 0; i < in.size(); ++i) {
      borrowed.push_back(in[i].borrow(arrays[i], Access::read));
    }
    const auto results = std::make_shared<std::vector<Tensor>>();
    Request request;
    request.prepare = [&](std::span<MutableBytes> inputs, std::span<MutableBytes>) {
      for (std::size_t i = 0; i < in.size(); ++i) {
        std::copy_n(borrowed[i].bytes().begin(), in[i].bytes, inputs[i].begin());
      }
    };
    request.on_buffers = [results, out = storages_of(model_.outputs())](auto buffers) {
      for (std::size_t i = 0; i < out.size(); ++i) {
        const Bytes bytes = buffers[i].first(out[i].bytes);
        results->push_back({"", out[i].type, out[i].shape, {bytes.begin(), bytes.end()}});
      }
    };
    const JobId job = enqueue(request);
    wait(job, std::nullopt);
    std::vector<Array> outputs;
    for (Tensor& tensor : *results) outputs.push_back(to_array(std::move(tensor)));
    return outputs;
  }

 private:
  JobId enqueue(Request& request) {
    const nb::gil_scoped_release release;
    JobId job = 0;
    patiently(std::nullopt, [&](std::chrono::nanoseconds slice) {
      request.room_timeout = slice;
      try {
        job = model_.submit(request);
        return true;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::queue_full || when_full_ == WhenFull::refuse) throw;
        return false;
      }
    });
    return job;
  }

  Model model_;
  WhenFull when_full_;
  std::shared_ptr<const std::vector<std::string>> labels_;
};

void make_model(PythonModel* self, const Source& source, std::shared_ptr<Device> device,
                int queue_depth, std::string_view when_full, int instances, int host_threads,
                double device_timeout) {
  const Seconds timeout(std::isnan(device_timeout) ? 0 : std::clamp(device_timeout, 0.0, 1e8));
  const RunOptions options = {
      queue_depth, parse_enum<WhenFull>(when_full, when_full_names, "when_full"), instances,
      host_threads, std::chrono::ceil<std::chrono::milliseconds>(timeout)};
  new (self)
      PythonModel(without_gil([&] { return source.model(std::move(device), options); }), options);
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Device>(module, "Device", "An accelerator, or what stands in for one.")
      .def_prop_ro("name", &Device::name);
  module.def("make_device", python_device, "name"_a, "function"_a);

  using Self = PythonModel&;
  nb::class_<PythonModel>(module, "Model", nb::is_weak_referenceable())
      .def("__init__", make_model, "source"_a, "device"_a.none(), "queue_depth"_a = 1,
           "when_full"_a = "block", "instances"_a = 1, "host_threads"_a = 1,
           "device_timeout"_a = 60)
      .def("submit", &PythonModel::submit, "images"_a, "format"_a.none(), "tensors"_a, "options"_a)
      .def("wait", &PythonModel::wait, "job"_a, "timeout"_a.none())
      .def("run_raw", &PythonModel::run_raw, "buffers"_a)
      .def("close", [](Self self) { without_gil([&] { self.model().close(); }); })
      .def_prop_ro("in_flight", [](Self self) { return self.model().in_flight(); })
      .def_prop_ro("inputs", [](Self self) { return self.model().inputs(); })
      .def_prop_ro("outputs", [](Self self) { return self.model().outputs(); })
      .def_prop_ro("batch", [](Self self) { return self.model().batch(); })
      .def_prop_ro("preprocessing", [](Self self) { return self.model().preprocessing(); })
      .def_prop_ro("task", [](Self self) { return self.model().task(); });
}

}  // namespace amble::python
