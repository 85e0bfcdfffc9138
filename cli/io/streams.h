#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <vector>

#include "cli/io/stream.h"

namespace amble::cli {

/// Reads the inputs that are streams, all at once, and hands over their frames in turn. The inputs
/// must outlive it, and one thread calls it.
class Streams {
 public:
  /// Nothing is opened until `start`.
  Streams(const std::vector<Input>& inputs, const StreamOptions& options);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams() { stop(); }

  bool empty() const { return streams_.empty(); }
  void start();
  /// Ends all the streams, and waits for that.
  void stop();

  /// The oldest frame of the next stream that has one. It does not wait.
  std::optional<Frame> take();
  /// Waits until there is a frame to take, all streams have ended or the time runs out.
  void wait(std::chrono::milliseconds timeout);
  /// Whether all streams have ended, and their frames have been taken.
  bool ended();

  /// Once they have stopped: notes what each stream dropped and how often it was lost, and throws
  /// if one gave no frame or was damaged.
  void report();

 private:
  bool has_frame();
  bool threads_ended();

  StreamGroup group_;
  std::deque<Stream> streams_;
  std::vector<std::int64_t> taken_;  // By stream.
  std::size_t turn_ = 0;
};

}  // namespace amble::cli
