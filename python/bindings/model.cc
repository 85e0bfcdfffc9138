// The asynchronous Model.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <thread>

#include "base/strings.h"
#include "devices.h"
#include "frame_options.h"
#include "loading.h"

namespace amble::python {
namespace {

using namespace nb::literals;
using namespace std::chrono_literals;
using Access = Borrowed::Access;
using Seconds = std::chrono::duration<double>;

constexpr std::array<std::string_view, 3> when_full_names = {"block", "refuse", "drop_oldest"};

std::chrono::nanoseconds in_nanoseconds(Seconds time) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time);
}

// Calls `attempt` without the GIL and with short timeouts, so that Ctrl-C is noticed in between.
template <typename Attempt>
bool patiently(std::optional<double> timeout, const Attempt& attempt) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const Seconds left =
        Seconds(timeout.value_or(1e9)) - (std::chrono::steady_clock::now() - start);
    const Seconds slice = std::clamp<Seconds>(left, 0s, 50ms);
    if (without_gil([&] { return attempt(in_nanoseconds(slice)); })) return true;
    if (!(left > slice)) return false;
    if (PyErr_CheckSignals() != 0) nb::raise_python_error();
  }
}

// If a job is still running after `patience`, a thread of its own waits for it. Call it without the
// GIL, which the model's threads may need.
void close_in_background(std::shared_ptr<Model> model, Seconds patience) {
  if (model->close(in_nanoseconds(patience))) return;
  std::thread([work = std::make_unique<NativeWork>(), closing = std::move(model)]() mutable {
    closing->close();
    closing.reset();
  }).detach();
}

class PythonModel {
 public:
  PythonModel(Model model, const RunOptions& options)
      : model_(std::make_shared<Model>(std::move(model))), when_full_(options.when_full) {}

  PythonModel(const PythonModel&) = delete;
  PythonModel& operator=(const PythonModel&) = delete;

  // The garbage collector may call this on any thread, even the device's, so it must not wait for a
  // job.
  ~PythonModel() {
    const GilRelease release;
    close_in_background(std::move(model_), 0s);
  }

  Model& model() { return *model_; }

  void close() {
    patiently(std::nullopt, [&](auto slice) { return model_->close(slice); });
  }

  void close_soon(double patience) {
    const GilRelease release;
    close_in_background(model_, Seconds(patience));
  }

  JobId submit(const std::vector<Frame>& images, std::optional<std::string_view> format,
               const std::vector<Array>& tensors, bool lend, nb::kwargs options) {
    Request request;
    const FrameOptions described(options);
    set_options(request.decode, options, *labels());
    std::vector<BorrowedImage> frames;
    frames.reserve(images.size());
    for (const Frame& frame : images) {
      request.images.push_back(described.applied_to(frames.emplace_back(frame, format).image));
    }
    std::vector<Borrowed> borrowed;
    for (const Array& array : tensors) {
      const Borrowed& memory = borrowed.emplace_back(array, Access::read, "an input tensor");
      request.tensors.push_back({memory.known_type(), memory.shape(), memory.bytes()});
    }
    if (!lend) return enqueue(request);
    using Frames = std::vector<BorrowedImage>;
    const auto drop = [](void* held) noexcept { delete static_cast<Frames*>(held); };
    request.image_owner = share(nb::capsule(new Frames(std::move(frames)), drop));
    const JobId job = enqueue(request);
    lent_[job] = request.image_owner;
    return job;
  }

  std::optional<std::vector<ResultsObject>> wait(JobId job, std::optional<double> timeout) {
    Outcome outcome;
    if (!patiently(timeout, [&](auto slice) { return model_->wait(job, outcome, slice); })) {
      return std::nullopt;
    }
    lent_.erase(job);
    if (outcome.error) throw Error(*outcome.error);
    std::vector<ResultsObject> samples;
    samples.reserve(outcome.results.size());
    for (Results& results : outcome.results) {
      samples.push_back(to_python({std::move(results), labels()}));
    }
    return samples;
  }

  // Raw buffers in and out. The job keeps its own copies, so it may outlive an interrupted call.
  std::vector<Array> run_raw(const std::vector<Array>& arrays) {
    const std::vector<Storage> in = storages_of(model_->inputs());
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
    request.on_buffers = [results, out = storages_of(model_->outputs())](auto buffers) {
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
  // A model of an ONNX file may replace its task when it sees its first frame.
  std::shared_ptr<const std::vector<std::string>> labels() {
    const Task& task = model_->task();
    if (std::exchange(labelled_task_, &task) != &task) {
      labels_ = std::make_shared<std::vector<std::string>>(task.labels);
    }
    return labels_;
  }

  JobId enqueue(Request& request) {
    JobId job = 0;
    patiently(std::nullopt, [&](std::chrono::nanoseconds slice) {
      request.room_timeout = slice;
      try {
        job = model_->submit(request);
        return true;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::queue_full || when_full_ == WhenFull::refuse) throw;
        return false;
      }
    });
    return job;
  }

  std::shared_ptr<Model> model_;
  WhenFull when_full_;
  // Kept until their jobs are collected, so that no host thread waits for the GIL to drop them.
  std::map<JobId, std::shared_ptr<const void>> lent_;
  const Task* labelled_task_ = nullptr;
  std::shared_ptr<const std::vector<std::string>> labels_;
};

void make_model(PythonModel* self, const Opener& opener, const DeviceHandle* handle,
                int queue_depth, std::string_view when_full, int instances, int host_threads,
                double device_timeout, bool witness) {
  const Seconds timeout(std::isnan(device_timeout) ? 0 : std::clamp(device_timeout, 0.0, 1e8));
  const RunOptions options = {
      queue_depth,  parse_enum<WhenFull>(when_full, when_full_names, "when_full"), instances,
      host_threads, std::chrono::ceil<std::chrono::milliseconds>(timeout),         witness};
  std::shared_ptr<Device> device = handle == nullptr ? nullptr : handle->device;
  new (self)
      PythonModel(without_gil([&] { return opener.model(std::move(device), options); }), options);
}

}  // namespace

void bind_model(nb::module_& module) {
  using Self = PythonModel&;
  nb::class_<PythonModel>(module, "Model", nb::is_weak_referenceable(), nb::dynamic_attr())
      .def("__init__", make_model, "opener"_a, "device"_a.none(), "queue_depth"_a = 1,
           "when_full"_a = "block", "instances"_a = 1, "host_threads"_a = 1,
           "device_timeout"_a = 60, "witness"_a = true)
      .def("submit", &PythonModel::submit, "images"_a, "format"_a.none(), "tensors"_a, "lend"_a,
           "options"_a)
      .def("wait", &PythonModel::wait, "job"_a, "timeout"_a.none())
      .def("run_raw", &PythonModel::run_raw, "buffers"_a)
      .def("close", &PythonModel::close)
      .def("close_soon", &PythonModel::close_soon, "patience"_a)
      .def_prop_ro("in_flight", [](Self self) { return self.model().in_flight(); })
      .def_prop_ro("inputs", [](Self self) { return self.model().inputs(); })
      .def_prop_ro("outputs", [](Self self) { return self.model().outputs(); })
      .def_prop_ro("batch", [](Self self) { return self.model().batch(); })
      .def_prop_ro("class_count", [](Self self) { return self.model().class_count(); })
      .def_prop_ro("preprocessing", [](Self self) { return self.model().preprocessing(); })
      .def_prop_ro("task", [](Self self) { return self.model().task(); });
}

}  // namespace amble::python
