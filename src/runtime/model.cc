#include "amble/model.h"

#include <future>
#include <utility>

#include "base/error.h"
#include "runtime/assemble.h"
#include "runtime/job_queue.h"
#include "runtime/plan_work.h"

namespace amble {
namespace {

void require_count(std::string_view option, int count) {
  constexpr int most = 1024;
  if (count >= 1 && count <= most) return;
  fail(ErrorCode::invalid_argument, "{} is {}; give a number from 1 to {}", option, count, most);
}

}  // namespace

class AMBLE_HIDDEN Model::Impl {
 public:
  Impl(ModelParts parts, const RunOptions& options)
      : work(std::make_shared<PlanWork>(std::move(parts), options)),
        queue(JobQueue::start(work, options)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { queue->close(); }

  std::shared_ptr<PlanWork> work;
  std::shared_ptr<JobQueue> queue;
};

Model assemble_model(ModelParts parts, const RunOptions& options) {
  require_count("queue_depth", options.queue_depth);
  require_count("instances", options.instances);
  require_count("host_threads", options.host_threads);
  if (options.device_timeout.count() <= 0) {
    fail(ErrorCode::invalid_argument, "device_timeout must be at least a millisecond");
  }
  return Model(std::make_unique<Model::Impl>(std::move(parts), options));
}

Model::Model(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Results Model::run(const Image& image, const DecodeOptions& options) {
  // A callback keeps the outcome away from other threads' wait_any.
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> future = promise->get_future();
  submit({.images = {image}, .decode = options, .on_done = [promise](Outcome& outcome) {
            promise->set_value(std::move(outcome));
          }});
  Outcome outcome = future.get();
  if (outcome.error) throw Error(*outcome.error);
  return outcome.results.empty() ? Results() : std::move(outcome.results[0]);
}

JobId Model::submit(const Request& request) {
  return impl_->queue->submit(request);
}

bool Model::wait(JobId job, Outcome& outcome, Timeout timeout) {
  return impl_->queue->wait(job, outcome, timeout);
}

bool Model::wait_any(Outcome& outcome, Timeout timeout) {
  return impl_->queue->wait_any(outcome, timeout);
}

bool Model::drain(Timeout timeout) {
  return impl_->queue->drain(timeout);
}

int Model::in_flight() const {
  return impl_->queue->in_flight();
}

void Model::close() {
  impl_->queue->close();
}

const std::vector<TensorSpec>& Model::inputs() const {
  return impl_->work->schedule().inputs;
}

const std::vector<TensorSpec>& Model::outputs() const {
  return impl_->work->schedule().outputs;
}

int Model::batch() const {
  return impl_->work->batch();
}

const std::optional<Preprocessing>& Model::preprocessing() const {
  return impl_->work->preprocessing();
}

const Task& Model::task() const {
  return impl_->work->task();
}

const std::vector<StageInfo>& Model::stages() const {
  return impl_->work->stages();
}

}  // namespace amble
