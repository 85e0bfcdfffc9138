#include "amble/model.h"

#include <unistd.h>

#include <atomic>
#include <future>
#include <mutex>
#include <optional>
#include <tuple>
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

// A loaded plan, and the threads that run it.
struct Pipeline {
  Pipeline(runtime::ModelParts parts, const RunOptions& options)
      : work(std::make_shared<runtime::PlanWork>(std::move(parts), options)),
        queue(runtime::JobQueue::start(work, options)) {}
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { queue->close(std::nullopt); }

  std::shared_ptr<runtime::PlanWork> work;
  std::shared_ptr<runtime::JobQueue> queue;
};

}  // namespace

class AMBLE_HIDDEN Model::Impl {
 public:
  Impl(runtime::ModelParts parts, const RunOptions& options)
      : options_(options),
        settle_(std::exchange(parts.settle, nullptr)),
        first_(std::make_unique<Pipeline>(std::move(parts), options)),
        current_(first_.get()) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // The threads and the open device belong to the parent, so a child must not end them.
  ~Impl() {
    if (!in_forked_child()) return;
    std::ignore = first_.release();
    std::ignore = settled_.release();
  }

  const runtime::PlanWork& work() const { return *current_.load()->work; }

  runtime::JobQueue& queue() const {
    require_same_process();
    return *current_.load()->queue;
  }

  JobId submit(const Request& request) {
    require_same_process();
    settle(request.images);
    return current_.load()->queue->submit(request);
  }

  bool close(Timeout timeout) {
    if (in_forked_child()) return true;
    closed_ = true;
    return current_.load()->queue->close(timeout);
  }

 private:
  bool in_forked_child() const { return getpid() != process_; }

  void require_same_process() const {
    if (!in_forked_child()) return;
    fail(ErrorCode::unsupported,
         "this process was forked after the model was loaded, and has none of its threads; load "
         "the model in the child process");
  }

  void settle(std::span<const Image> images) {
    const std::lock_guard lock(settling_);
    if (settle_ && !images.empty() && !closed_) {
      settled_ = std::make_unique<Pipeline>(settle_(images), options_);
      current_ = settled_.get();
      first_->queue->close(std::nullopt);
      if (closed_) settled_->queue->close(std::nullopt);
    }
    settle_ = nullptr;
  }

  const pid_t process_ = getpid();
  const RunOptions options_;
  std::mutex settling_;
  decltype(runtime::ModelParts::settle) settle_;
  std::unique_ptr<Pipeline> first_;  // Kept after settling, as callers may hold references into it.
  std::unique_ptr<Pipeline> settled_;
  std::atomic<Pipeline*> current_;
  std::atomic<bool> closed_ = false;
};

Model runtime::assemble_model(runtime::ModelParts parts, const RunOptions& options) {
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
  return impl_->submit(request);
}

bool Model::wait(JobId job, Outcome& outcome, Timeout timeout) {
  return impl_->queue().wait(job, outcome, timeout);
}

bool Model::wait_any(Outcome& outcome, Timeout timeout) {
  return impl_->queue().wait_any(outcome, timeout);
}

bool Model::drain(Timeout timeout) {
  return impl_->queue().drain(timeout);
}

int Model::in_flight() const {
  return impl_->queue().in_flight();
}

void Model::close() {
  impl_->close(std::nullopt);
}

bool Model::close(Timeout timeout) {
  return impl_->close(timeout);
}

const std::vector<TensorSpec>& Model::inputs() const {
  return impl_->work().schedule().inputs;
}

const std::vector<TensorSpec>& Model::outputs() const {
  return impl_->work().schedule().outputs;
}

std::map<std::string, std::string> Model::activations() const {
  return impl_->work().activations();
}

int Model::batch() const {
  return impl_->work().batch();
}

const std::optional<Preprocessing>& Model::preprocessing() const {
  return impl_->work().preprocessing();
}

const Task& Model::task() const {
  return impl_->work().task();
}

int Model::class_count() const {
  const std::optional<Decoder>& decoder = impl_->work().schedule().decoder;
  return decoder ? decoder->class_count() : 0;
}

const std::vector<StageInfo>& Model::stages() const {
  return impl_->work().stages();
}

}  // namespace amble
