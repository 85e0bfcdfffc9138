#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "amble/error.h"

// The GIL, and what other threads need when Python exits or forks.
//
// While Python exits, it ends any other thread that asks for the GIL, by unwinding its stack.
// C++ destructors would then abort the process, or touch Python's objects without the GIL. So
// such a thread is parked here, and sleeps until the process is gone. Use these classes in place
// of nanobind's gil_scoped_release and gil_scoped_acquire.
namespace amble::python {

namespace nb = nanobind;

[[noreturn]] void park_thread();

/// Its destructor parks the thread if Python is ending that thread. A `catch` cannot do
/// this, as catching that unwinding aborts while another exception is being handled.
class ParkingGuard {
 public:
  ParkingGuard() = default;
  ParkingGuard(const ParkingGuard&) = delete;
  ParkingGuard& operator=(const ParkingGuard&) = delete;
  ~ParkingGuard();
};

/// Makes a call into Python that may give up the GIL and take it again.
template <typename Call>
auto parking_at_exit(const Call& call) {
  const ParkingGuard guard;
  return call();
}

/// Marks a thread as running Amble's code without the GIL. The process does not destroy its
/// static objects while there is one.
class NativeWork {
 public:
  NativeWork();
  NativeWork(const NativeWork&) = delete;
  NativeWork& operator=(const NativeWork&) = delete;
  ~NativeWork();
};

/// Gives up the GIL for as long as it lives.
class GilRelease {
 public:
  GilRelease();
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease();

 private:
  PyThreadState* state_;
};

/// Holds the GIL for as long as it lives, on any thread.
class GilAcquire {
 public:
  GilAcquire();
  GilAcquire(const GilAcquire&) = delete;
  GilAcquire& operator=(const GilAcquire&) = delete;
  ~GilAcquire();

 private:
  PyGILState_STATE state_;
};

template <typename Action>
auto without_gil(const Action& action) {
  const GilRelease release;
  return action();
}

/// Lets threads take turns at an object. In a forked child, locking it throws if another thread
/// had it at the fork, since that thread does not exist there and has left the object half changed.
class ForkAwareMutex {
 public:
  ForkAwareMutex();
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<int> forks_seen_;
};

/// A Python object that C++ may copy and drop on any thread.
std::shared_ptr<nb::object> share(nb::object object);

/// Runs a user's Python code from any thread, with the GIL. An exception becomes an Error that
/// names `who`, except for Ctrl-C.
void call_python(ErrorCode code, std::string_view who, const std::function<void()>& action);

/// Throws if Ctrl-C was pressed. It takes the GIL itself.
void check_signals();

/// Call this from Python's atexit.
void begin_exit();

/// True if Python is exiting, and this is not the thread that does it.
bool is_left_behind();

}  // namespace amble::python
