#pragma once

#include <atomic>
#include <chrono>
#include <deque>

namespace amble::gstreamer {

/// The latency that the element reports. Nothing states how long a device takes, so it follows the
/// times of recent jobs. It changes seldom, since each change makes a live pipeline stumble, and a
/// short stall does not change it.
class Latency {
 public:
  /// Takes the time of one job, always from the same thread. True if the latency has changed.
  bool record(std::chrono::nanoseconds time);
  void reset();

  /// Any thread may ask.
  std::chrono::nanoseconds get() const { return reported_; }

 private:
  std::deque<std::chrono::nanoseconds> recent_;
  std::atomic<std::chrono::nanoseconds> reported_ = {};
};

}  // namespace amble::gstreamer
