#include "amble/model.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "capi/support.h"
#include "devices/devices.h"
#include "devices/plugin/c_tensor.h"

// The members after the first keep their memory from job to job.
struct amble_model {
  amble::Model model;
  amble::Request request;
  amble::Outcome outcome;
  std::vector<std::vector<amble_output>> outputs;  // For each of the outcome's results.
};

namespace amble::capi {
namespace {

static_assert(AMBLE_DROP_OLDEST == static_cast<int>(WhenFull::drop_oldest));

RunOptions run_options_of(const amble_run_options* given) {
  RunOptions options;
  if (given == nullptr) return options;
  if (given->queue_depth != 0) options.queue_depth = given->queue_depth;
  options.when_full = devices::enum_from_c(given->when_full, WhenFull::drop_oldest, "when_full");
  if (given->instances != 0) options.instances = given->instances;
  if (given->host_threads != 0) options.host_threads = given->host_threads;
  options.witness = !given->no_witness;
  if (given->device_timeout_ms != 0) {
    options.device_timeout = std::chrono::milliseconds(given->device_timeout_ms);
  }
  return options;
}

Model::Timeout timeout_of(int milliseconds) {
  if (milliseconds < 0) return std::nullopt;
  return std::chrono::milliseconds(milliseconds);
}

void view_outcome(amble_model& self, std::span<amble_results> views) {
  if (self.outcome.error) throw Error(*self.outcome.error);
  const std::vector<Results>& results = self.outcome.results;
  if (views.size() < results.size()) {
    fail(ErrorCode::invalid_argument,
         "the job has {} frames, but there is room for {} results; pass one for each frame",
         results.size(), views.size());
  }
  self.outputs.resize(std::max(self.outputs.size(), results.size()));
  for (std::size_t i = 0; i < results.size(); ++i) {
    views[i] = view_results(results[i], self.outputs[i]);
  }
}

amble_status submit(amble_model* model, const amble_image* images, size_t count,
                    const amble_options* options, bool lent, int64_t* job) {
  return guarded([&] {
    *required(job, "job") = -1;
    amble_model& self = *required(model, "model");
    set_options(self.request.decode, options);
    self.request.images.clear();
    for (const amble_image& image : list(images, count, "images")) {
      self.request.images.push_back(image_of(image));
    }
    // The caller keeps lent frames alive, so this pointer owns nothing.
    self.request.image_owner = {std::shared_ptr<void>(), lent ? model : nullptr};
    *job = self.model.submit(self.request);
  });
}

}  // namespace
}  // namespace amble::capi

using amble::capi::guarded;
using amble::capi::list;
using amble::capi::required;

amble_status amble_register_device(const char* name, const amble_plugin* plugin) {
  return guarded([&] {
    amble::devices::register_plugin(required(name, "name"), *required(plugin, "plugin"));
  });
}

amble_status amble_model_open(const char* package, const char* device,
                              const amble_run_options* options, amble_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    const char* path = required(package, "package");
    const amble::RunOptions run_options = amble::capi::run_options_of(options);
    *model = new amble_model{
        amble::open_model(path, amble::open_device(required(device, "device")), run_options)};
  });
}

void amble_model_close(amble_model* model) {
  delete model;
}

amble_status amble_model_submit(amble_model* model, const amble_image* images, size_t count,
                                const amble_options* options, int64_t* job) {
  return amble::capi::submit(model, images, count, options, /*lent=*/false, job);
}

amble_status amble_model_submit_lent(amble_model* model, const amble_image* images, size_t count,
                                     const amble_options* options, int64_t* job) {
  return amble::capi::submit(model, images, count, options, /*lent=*/true, job);
}

amble_status amble_model_wait(amble_model* model, int64_t job, int timeout_ms,
                              amble_results* results, size_t count) {
  bool ended = true;
  const amble_status status = guarded([&] {
    const std::span<amble_results> views = list(results, count, "results");
    std::ranges::fill(views, amble_results{});
    amble_model& self = *required(model, "model");
    ended = self.model.wait(job, self.outcome, amble::capi::timeout_of(timeout_ms));
    if (!ended) amble::fail(amble::ErrorCode::timeout, "job {} has not ended; wait again", job);
    amble::capi::view_outcome(self, views);
  });
  return ended ? status : AMBLE_NOT_READY;
}

amble_status amble_model_run(amble_model* model, const amble_image* image,
                             const amble_options* options, amble_results* results) {
  int64_t job = 0;
  amble_status status = guarded([&] { *required(results, "results") = {}; });
  if (status == AMBLE_OK) status = amble_model_submit(model, image, 1, options, &job);
  return status == AMBLE_OK ? amble_model_wait(model, job, -1, results, 1) : status;
}

int amble_model_batch(const amble_model* model) {
  return model == nullptr ? 0 : model->model.batch();
}

const char* amble_model_label(const amble_model* model, int32_t class_index) {
  return model == nullptr ? nullptr : amble::capi::label_of(model->model.task(), class_index);
}
