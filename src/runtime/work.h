#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "amble/model.h"

// What a JobQueue runs, without knowing what it is.
namespace amble::runtime {

/// The buffers that one job in flight works on.
class Workspace {
 public:
  virtual ~Workspace() = default;

  /// The device instance whose own memory this holds. Any other would have to copy the buffers.
  std::optional<int> instance;
  /// Set by Work::begin if it has left the first stage for a host thread to run.
  bool first_stage_waits = false;
};

/// The stages that every job passes through, in order.
class Work {
 public:
  virtual ~Work() = default;

  /// The first normally runs in `begin`, on the submitting thread. At least one more follows.
  virtual const std::vector<StageInfo>& stages() const = 0;

  /// It may ask `instance` for memory, so one is given only before any job runs.
  virtual std::unique_ptr<Workspace> make_workspace(std::optional<int> instance) = 0;
  virtual void begin(const Request& request, Workspace& workspace) = 0;

  /// Runs a stage on one of its processor's threads. Only host stages get the outcome,
  /// since a job may end while the device is still working on it.
  virtual void run(int stage, int thread, Workspace& workspace, Outcome* outcome) = 0;

  /// Drops what the workspace borrowed from its request.
  virtual void end(Workspace& workspace) = 0;
};

/// The free workspaces. It hands them out so that jobs spread evenly over the device's instances.
class WorkspacePool {
 public:
  WorkspacePool(Work& work, const RunOptions& options) : taken_(options.instances) {
    free_.reserve(options.queue_depth);
    for (int i = 0; i < options.queue_depth; ++i) {
      free_.push_back(work.make_workspace(i % options.instances));
    }
  }

  /// Null if none is free. Among equals it gives the one used last, which the cache may still hold.
  std::unique_ptr<Workspace> take() {
    if (free_.empty()) return nullptr;
    const auto load = [this](const std::unique_ptr<Workspace>& workspace) {
      return workspace->instance ? taken_[*workspace->instance] : std::numeric_limits<int>::max();
    };
    std::swap(*std::ranges::min_element(free_.rbegin(), free_.rend(), {}, load), free_.back());
    std::unique_ptr<Workspace> workspace = std::move(free_.back());
    free_.pop_back();
    if (workspace->instance) ++taken_[*workspace->instance];
    return workspace;
  }

  void give_back(std::unique_ptr<Workspace> workspace) {
    if (workspace->instance) --taken_[*workspace->instance];
    free_.push_back(std::move(workspace));
  }

 private:
  std::vector<std::unique_ptr<Workspace>> free_;
  std::vector<int> taken_;  // By instance.
};

}  // namespace amble::runtime
