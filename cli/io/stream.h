#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cli/io/frame.h"
#include "cli/io/stream_source.h"

namespace amble::cli {

/// What the streams of a run share with each other and with the thread that takes their frames.
struct StreamGroup {
  StreamOptions options;
  bool is_one_input = false;  ///< The run has no other input, so it reports a failure itself.
  std::mutex mutex;
  std::condition_variable changed;
  bool started = false;  ///< The model is ready for frames.
  std::atomic<bool> stopping = false;
  int hopeful = 0;  ///< The streams that have given a frame, or are still at their first try.
};

/// Reads a stream on a thread of its own, into a short queue.
///
/// A live stream cannot wait, so its oldest frame is dropped when the queue stays full, and it is
/// opened again whenever it is lost. A recording waits for room, and ends.
class Stream {
 public:
  /// All that the thread has to show. The group's mutex guards it.
  struct Status {
    std::deque<Frame> queue;
    std::int64_t dropped = 0;
    int losses = 0;
    bool ended = false;
    std::string error;  ///< A whole message, if it never gave a frame or is a damaged recording.
  };

  /// Both must outlive it. The group must be stopping before it is destroyed.
  Stream(const Input& input, StreamGroup& group);

  const Input& input() const { return input_; }
  Status& status() { return status_; }

 private:
  using Clock = std::chrono::steady_clock;

  void run();
  void play_pipe();
  void play_and_reopen();
  std::string play(VideoSource source);
  void stamp(Frame& frame, std::optional<double> step);
  void push(Frame frame, double interval);
  void fail_to_start(const std::string& failure);
  void set_error(std::string message);

  const Input& input_;
  StreamGroup& group_;
  Status status_;

  // The thread's own.
  bool is_live_ = true;
  bool is_lost_ = false;
  std::int64_t frames_ = 0;
  double time_ = 0;  // Of the latest frame, as are the next two.
  Clock::time_point arrival_;
  Clock::time_point queued_;

  std::jthread thread_;  // Last, so that it starts after the rest exists, and ends before.
};

}  // namespace amble::cli
