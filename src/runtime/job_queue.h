#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "amble/model.h"
#include "runtime/waiter.h"
#include "runtime/work.h"

namespace amble::runtime {

/// Moves jobs through their stages on two sets of threads, the device's and the host's. A free
/// thread takes the oldest job that waits for its processor. A job in one instance's own memory
/// waits for that instance, unless it hangs. Model documents the public methods.
///
/// The threads share ownership of the queue, so one that is stuck in a device keeps its program
/// and buffers alive after everything else has gone.
class JobQueue {
 public:
  static std::shared_ptr<JobQueue> start(std::shared_ptr<Work> work, const RunOptions& options);

  /// Use start.
  JobQueue(std::shared_ptr<Work> work, const RunOptions& options);

  JobId submit(const Request& request);
  bool wait(JobId id, Outcome& outcome, Model::Timeout timeout);
  bool wait_any(Outcome& outcome, Model::Timeout timeout);
  bool drain(Model::Timeout timeout);
  int in_flight() const;
  bool close(Model::Timeout timeout);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  enum class State { preparing, waiting, running, ending };

  struct Job {
    Outcome outcome;
    std::function<void(Outcome&)> on_done;
    bool collected_by_wait = true;
    State state = State::preparing;
    int stage = 0;
    std::thread::id ended_on;
    std::unique_ptr<Workspace> workspace;
  };
  // Jobs move between lists by splicing, so a warm queue allocates nothing.
  using Jobs = std::list<Job>;

  struct Worker {
    bool on_device = false;
    int index = 0;
    std::thread thread;
    bool busy = false;
    bool stuck = false;  ///< Its device call timed out and has not returned.
    Jobs::iterator job;
    Clock::time_point since;
    std::unique_ptr<Workspace> abandoned;  ///< What the device may still write to.
  };

  Jobs::iterator admit(Lock& lock, Model::Timeout timeout);
  void serve(Worker& worker);
  void run_stage(Lock& lock, Worker& worker, Jobs::iterator job);
  void advance(Lock& lock, Jobs::iterator job);
  void watch();
  Clock::time_point abandon_overdue(Lock& lock);
  void abandon(Lock& lock, Worker& worker);
  void end(Lock& lock, Jobs::iterator job, std::optional<Error> error);
  void release(Job& job);
  void collect(Jobs::iterator job, Outcome& outcome);
  void cancel_waiting(Lock& lock);
  void stop_threads(Lock& lock);

  bool can_take(const Worker& worker, const Job& job) const;
  Jobs::iterator oldest_waiting(const Worker& worker);
  bool device_is_stuck() const;
  Error timeout_error() const;

  const std::shared_ptr<Work> work_;
  const RunOptions options_;
  std::ptrdiff_t last_droppable_stage_ = 1;

  mutable std::mutex mutex_;
  Waiter waiter_;
  std::condition_variable device_ready_;
  std::condition_variable host_ready_;
  std::condition_variable room_;
  std::condition_variable ended_;
  std::condition_variable watchdog_wake_;

  Jobs active_;    ///< By id.
  Jobs finished_;  ///< Not yet collected, in the order of ending.
  Jobs spare_;
  WorkspacePool free_;
  int in_flight_ = 0;
  JobId next_id_ = 0;
  bool closing_ = false;
  bool stopped_ = false;

  std::deque<Worker> workers_;  ///< The device's come first, by instance.
  std::thread watchdog_;
};

}  // namespace amble::runtime
