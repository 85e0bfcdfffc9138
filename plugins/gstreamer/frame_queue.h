#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "amble/model.h"
#include "gstreamer/pointers.h"

namespace amble::gstreamer {

struct FinishedFrame {
  BufferPointer buffer;
  Rect picture;
  Outcome outcome;
};

/// Holds the buffers whose jobs are in a Model, and gives them back in the order that they came.
/// One thread submits and another takes. Flushing, from any thread, ends every wait at once.
class FrameQueue {
 public:
  /// The most buffers that it holds, counting the one that is being passed on.
  static constexpr int depth = 4;

  /// A job that has been started. Its callback fills in the outcome.
  struct Job {
    Rect picture;
    std::shared_ptr<std::optional<Outcome>> outcome;
  };

  /// Waits until `submit` would not block. False if the queue is flushing.
  bool wait_for_room();

  /// Preprocesses the image and starts its job. The model must be destroyed before the queue is.
  Job submit(Model& model, const Image& image, const DecodeOptions& options);

  /// Queues the job's buffer. It must no longer be mapped, or adding metadata would copy it.
  void add(BufferPointer buffer, Job job);

  /// Waits until the oldest job has ended, and calls `take` with its frame. False if the queue is
  /// flushing.
  bool take_oldest(const std::function<void(FinishedFrame)>& take);

  /// Waits until every frame has been passed on, or the queue is flushing.
  void drain();

  /// Flushing drops the buffers. Their jobs run to the end, and the results are thrown away.
  void set_flushing(bool flushing);

 private:
  struct Entry {
    BufferPointer buffer;
    Job job;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  int running_jobs_ = 0;  ///< After a flush, these may outnumber the entries.
  bool taking_ = false;
  bool flushing_ = true;
};

}  // namespace amble::gstreamer
