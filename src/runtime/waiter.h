#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

namespace amble::runtime {

/// Longer waits would overflow the clock.
inline constexpr std::chrono::hours longest_wait{24 * 365 * 10};

/// Waits for conditions under one mutex, which also guards this object. It polls for a moment
/// first, since waking an idle core can cost more than a short job, above all in a virtual machine.
class Waiter {
 public:
  using Lock = std::unique_lock<std::mutex>;

  /// Returns done(). With no timeout it waits for ever, and with zero not at all.
  template <typename Predicate>
  bool wait(std::condition_variable& condition, Lock& lock,
            std::optional<std::chrono::nanoseconds> timeout, const Predicate& done) {
    if (done()) return true;
    if (timeout && timeout->count() <= 0) return false;
    const Clock::time_point start = Clock::now();
    while (yield(lock, start)) {
      if (done()) return true;
    }
    if (timeout && *timeout < longest_wait) {
      return condition.wait_until(lock, start + *timeout, done);
    }
    condition.wait(lock, done);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Lets other threads run, or returns false if it is time to sleep. On a busy core that gives away
  // a whole time slice, so then polling rests for long enough to make the loss negligible.
  bool yield(Lock& lock, Clock::time_point start) {
    constexpr std::chrono::microseconds polling_time{20};
    constexpr std::chrono::microseconds slow_yield{500};
    constexpr int rest_per_loss = 200;
    const Clock::time_point before = Clock::now();
    if (before < resting_until_ || before - start > polling_time) return false;
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
    const Clock::duration loss = Clock::now() - before;
    if (loss > slow_yield) resting_until_ = before + loss * rest_per_loss;
    return true;
  }

  Clock::time_point resting_until_;
};

}  // namespace amble::runtime
