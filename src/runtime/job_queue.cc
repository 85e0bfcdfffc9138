#include "runtime/job_queue.h"

#include <cxxabi.h>
#include <sched.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace amble::runtime {
namespace {

// Runs users' and devices' code, which may throw anything.
template <typename Action>
std::optional<Error> attempt(ErrorCode code, const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(code, error.what());
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being ended, as Python does to its callers when it exits.
  } catch (...) {
    return Error(code, "something threw a value that is not a std::exception");
  }
}

Error cancellation() {
  return {ErrorCode::cancelled, "the model was closed before the job ended"};
}

std::chrono::steady_clock::time_point deadline_after(Model::Timeout timeout) {
  const std::chrono::nanoseconds longest = longest_wait;
  return std::chrono::steady_clock::now() + std::min(timeout.value_or(longest), longest);
}

// Linux often runs a woken thread at once, on the core of its waker. A host thread would thus delay
// the device's thread just as that is about to start the next job. A batch thread waits its turn.
void never_preempt_on_waking() {
  const sched_param no_priority = {};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

void join_unless_self(std::thread& thread) {
  if (!thread.joinable()) return;
  if (thread.get_id() == std::this_thread::get_id()) return thread.detach();
  thread.join();
}

}  // namespace

JobQueue::JobQueue(std::shared_ptr<Work> work, const RunOptions& options)
    : work_(std::move(work)), options_(options), free_(*work_, options) {
  const std::vector<StageInfo>& stages = work_->stages();
  const auto first_on_device = std::ranges::find_if(stages, &StageInfo::on_device);
  if (first_on_device != stages.end()) last_droppable_stage_ = first_on_device - stages.begin();
  for (int i = 0; i < options.instances; ++i) workers_.push_back({.on_device = true, .index = i});
  for (int i = 0; i < options.host_threads; ++i) workers_.push_back({.index = i});
}

std::shared_ptr<JobQueue> JobQueue::start(std::shared_ptr<Work> work, const RunOptions& options) {
  auto queue = std::make_shared<JobQueue>(std::move(work), options);
  try {
    for (Worker& worker : queue->workers_) {
      worker.thread = std::thread([queue, &worker] { queue->serve(worker); });
    }
    queue->watchdog_ = std::thread([queue] { queue->watch(); });
  } catch (const std::system_error& error) {
    queue->close(std::nullopt);
    fail(ErrorCode::limit, "cannot start the model's threads ({}); ask for fewer", error.what());
  }
  return queue;
}

// Makes room as the options say, and returns a new job, with a workspace if one is free.
JobQueue::Jobs::iterator JobQueue::admit(Lock& lock, Model::Timeout timeout) {
  const Clock::time_point deadline = deadline_after(timeout);
  while (!closing_ && in_flight_ >= options_.queue_depth) {
    const auto unstarted = std::ranges::find_if(active_, [&](const Job& job) {
      return job.state == State::waiting && job.stage <= last_droppable_stage_;
    });
    if (options_.when_full == WhenFull::drop_oldest && unstarted != active_.end()) {
      end(lock, unstarted, Error(ErrorCode::queue_full, "the job was dropped for a newer one"));
    } else if (options_.when_full == WhenFull::refuse || Clock::now() >= deadline) {
      fail(ErrorCode::queue_full, "{} jobs are in flight; wait for one, or raise queue_depth",
           in_flight_);
    } else {
      room_.wait_until(lock, deadline);
    }
  }
  if (closing_) fail(ErrorCode::cancelled, "the model is closed; load it again to run more jobs");
  if (spare_.empty()) spare_.emplace_back();
  const auto job = spare_.begin();
  active_.splice(active_.end(), spare_, job);
  job->workspace = free_.take();
  job->state = State::preparing;
  job->outcome.id = next_id_++;
  ++in_flight_;
  return job;
}

JobId JobQueue::submit(const Request& request) {
  Lock lock(mutex_);
  const auto job = admit(lock, request.room_timeout);
  const JobId id = job->outcome.id;
  job->collected_by_wait = !request.on_done;
  lock.unlock();
  try {
    // The pool runs out only while a device that hangs holds a workspace.
    if (!job->workspace) job->workspace = work_->make_workspace(std::nullopt);
    const auto begin = Clock::now();
    work_->begin(request, *job->workspace);
    job->on_done = request.on_done;
    job->outcome.tag = request.tag;
    job->outcome.times.assign(job->workspace->first_stage_waits ? 0 : 1, {begin, Clock::now()});
  } catch (...) {
    if (job->workspace) work_->end(*job->workspace);
    job->on_done = nullptr;
    lock.lock();
    release(*job);
    spare_.splice(spare_.begin(), active_, job);
    ended_.notify_all();
    throw;
  }
  lock.lock();
  advance(lock, job);
  return id;
}

void JobQueue::advance(Lock& lock, Jobs::iterator job) {
  job->stage = static_cast<int>(job->outcome.times.size());  // Each finished stage has a time.
  if (job->stage == std::ssize(work_->stages())) return end(lock, job, std::nullopt);
  if (closing_) return end(lock, job, cancellation());
  const bool on_device = work_->stages()[job->stage].on_device;
  if (on_device && device_is_stuck()) return end(lock, job, timeout_error());
  job->state = State::waiting;
  const bool needs_one_instance = on_device && job->workspace->instance;
  lock.unlock();  // Or the woken thread would at once sleep again, on the mutex.
  if (needs_one_instance) {
    device_ready_.notify_all();
  } else {
    (on_device ? device_ready_ : host_ready_).notify_one();
  }
  if (options_.when_full == WhenFull::drop_oldest) room_.notify_all();
  lock.lock();
}

void JobQueue::serve(Worker& worker) {
  if (!worker.on_device) never_preempt_on_waking();
  Lock lock(mutex_);
  const auto is_needed = [&] { return closing_ || oldest_waiting(worker) != active_.end(); };
  while (true) {
    waiter_.wait(worker.on_device ? device_ready_ : host_ready_, lock, {}, is_needed);
    if (closing_) return;
    run_stage(lock, worker, oldest_waiting(worker));
  }
}

void JobQueue::run_stage(Lock& lock, Worker& worker, Jobs::iterator job) {
  const int stage = job->stage;
  Workspace& workspace = *job->workspace;
  Outcome* outcome = worker.on_device ? nullptr : &job->outcome;
  job->state = State::running;
  worker.job = job;
  worker.busy = true;
  worker.since = Clock::now();
  lock.unlock();

  const auto begin = Clock::now();
  auto error = attempt(worker.on_device ? ErrorCode::device : ErrorCode::internal,
                       [&] { work_->run(stage, worker.index, workspace, outcome); });
  const StageTime time{begin, Clock::now(), worker.index};

  lock.lock();
  worker.busy = false;
  if (worker.stuck) {  // The watchdog has ended the job.
    std::unique_ptr<Workspace> abandoned = std::move(worker.abandoned);
    worker.stuck = false;
    lock.unlock();
    work_->end(*abandoned);
    lock.lock();
    free_.give_back(std::move(abandoned));
  } else if (error) {
    end(lock, job, std::move(error));
  } else {
    job->outcome.times.push_back(time);
    advance(lock, job);
  }
}

// Sleeps until the earliest moment at which a call could time out, so jobs need not wake it.
void JobQueue::watch() {
  Lock lock(mutex_);
  for (auto next = abandon_overdue(lock); !stopped_; next = abandon_overdue(lock)) {
    watchdog_wake_.wait_until(lock, next);
  }
}

// Ends the jobs whose device calls have timed out, and returns when the next one could.
JobQueue::Clock::time_point JobQueue::abandon_overdue(Lock& lock) {
  const auto limit = std::min<std::chrono::milliseconds>(options_.device_timeout, longest_wait);
  while (true) {
    const auto now = Clock::now();
    Worker* oldest = nullptr;
    for (Worker& worker : workers_) {
      if (!worker.on_device || !worker.busy || worker.stuck) continue;
      if (oldest == nullptr || worker.since < oldest->since) oldest = &worker;
    }
    if (oldest == nullptr) return now + limit;
    if (oldest->since + limit > now) return oldest->since + limit;
    abandon(lock, *oldest);
  }
}

void JobQueue::abandon(Lock& lock, Worker& worker) {
  worker.stuck = true;
  worker.abandoned = std::move(worker.job->workspace);
  device_ready_.notify_all();  // The other instances take over the jobs that wait for this one.
  end(lock, worker.job, timeout_error());
  while (device_is_stuck()) {
    const auto job = oldest_waiting(worker);
    if (job == active_.end()) break;
    end(lock, job, timeout_error());
  }
}

// The one place where a job ends. The lock is given up while the caller's functions run or are
// destroyed, since they may take locks of their own.
void JobQueue::end(Lock& lock, Jobs::iterator job, std::optional<Error> error) {
  job->state = State::ending;
  job->ended_on = std::this_thread::get_id();
  if (error) job->outcome.results.clear();
  job->outcome.error = std::move(error);
  if (job->workspace) {
    lock.unlock();
    work_->end(*job->workspace);
    lock.lock();
  }
  release(*job);
  if (job->collected_by_wait) {
    finished_.splice(finished_.end(), active_, job);
  } else {
    lock.unlock();
    Outcome& outcome = job->outcome;
    if (const auto thrown = attempt(ErrorCode::internal, [&] { job->on_done(outcome); })) {
      warn("a job's callback threw: {}", thrown->what());
    }
    job->on_done = nullptr;
    lock.lock();
    spare_.splice(spare_.begin(), active_, job);
  }
  lock.unlock();
  ended_.notify_all();
  lock.lock();
}

void JobQueue::release(Job& job) {
  if (job.workspace) free_.give_back(std::move(job.workspace));
  --in_flight_;
  room_.notify_one();
}

void JobQueue::collect(Jobs::iterator job, Outcome& outcome) {
  std::swap(job->outcome, outcome);
  spare_.splice(spare_.begin(), finished_, job);
}

bool JobQueue::wait(JobId id, Outcome& outcome, Model::Timeout timeout) {
  const auto is_it = [id](const Job& job) { return job.collected_by_wait && job.outcome.id == id; };
  Lock lock(mutex_);
  if (!waiter_.wait(ended_, lock, timeout, [&] { return std::ranges::none_of(active_, is_it); })) {
    return false;
  }
  const auto job = std::ranges::find_if(finished_, is_it);
  if (job == finished_.end()) {
    fail(ErrorCode::invalid_argument,
         "there is no job {} to wait for; wait once for each job that has no callback", id);
  }
  collect(job, outcome);
  return true;
}

bool JobQueue::wait_any(Outcome& outcome, Model::Timeout timeout) {
  Lock lock(mutex_);
  waiter_.wait(ended_, lock, timeout, [&] {
    return !finished_.empty() || std::ranges::none_of(active_, &Job::collected_by_wait);
  });
  if (finished_.empty()) return false;
  collect(finished_.begin(), outcome);
  return true;
}

bool JobQueue::drain(Model::Timeout timeout) {
  Lock lock(mutex_);
  return waiter_.wait(ended_, lock, timeout, [&] { return active_.empty(); });
}

int JobQueue::in_flight() const {
  const Lock lock(mutex_);
  return in_flight_;
}

bool JobQueue::close(Model::Timeout timeout) {
  const Clock::time_point deadline = deadline_after(timeout);
  Lock lock(mutex_);
  const bool in_callback = std::ranges::any_of(active_, [](const Job& job) {
    return job.state == State::ending && job.ended_on == std::this_thread::get_id();
  });
  const bool first = !std::exchange(closing_, true);
  if (!first && in_callback) return true;  // The first call may be waiting for this thread.
  for (auto* condition : {&device_ready_, &host_ready_, &room_}) condition->notify_all();
  cancel_waiting(lock);
  // A callback cannot wait for callbacks, its own among them.
  const auto is_over = [&](const Job& job) { return in_callback && job.state == State::ending; };
  // This thread keeps the time too, since it may be the watchdog's.
  for (auto next = abandon_overdue(lock); !std::ranges::all_of(active_, is_over);
       next = abandon_overdue(lock)) {
    if (Clock::now() >= deadline) return false;
    ended_.wait_until(lock, std::min(next, deadline));
  }
  if (!stopped_) stop_threads(lock);
  return true;
}

void JobQueue::cancel_waiting(Lock& lock) {
  const auto oldest = [&] { return std::ranges::find(active_, State::waiting, &Job::state); };
  for (auto job = oldest(); job != active_.end(); job = oldest()) end(lock, job, cancellation());
}

void JobQueue::stop_threads(Lock& lock) {
  stopped_ = true;
  watchdog_wake_.notify_all();
  for (Worker& worker : workers_) {
    if (worker.busy) worker.thread.detach();
  }
  lock.unlock();
  for (Worker& worker : workers_) join_unless_self(worker.thread);
  join_unless_self(watchdog_);
}

bool JobQueue::can_take(const Worker& worker, const Job& job) const {
  if (job.state != State::waiting) return false;
  if (work_->stages()[job.stage].on_device != worker.on_device) return false;
  const std::optional<int> instance = job.workspace->instance;
  return !worker.on_device || !instance || *instance == worker.index || workers_[*instance].stuck;
}

JobQueue::Jobs::iterator JobQueue::oldest_waiting(const Worker& worker) {
  return std::ranges::find_if(active_, [&](const Job& job) { return can_take(worker, job); });
}

bool JobQueue::device_is_stuck() const {
  return std::ranges::all_of(
      workers_, [](const Worker& worker) { return !worker.on_device || worker.stuck; });
}

Error JobQueue::timeout_error() const {
  return {ErrorCode::timeout,
          text("the device has not answered a call in {} ms; reset it, or raise device_timeout",
               options_.device_timeout.count())};
}

}  // namespace amble::runtime
