#include "threads.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/error.h"

namespace amble::python {
namespace {

std::atomic<int> working_threads = 0;
std::atomic<int> forks = 0;
std::atomic<std::thread::id> exiting_thread;

// A child has only the thread that forked.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  ++forks;
  working_threads = 0;
});

// Runs after Python has finished, and before the destructors of static objects. If a thread still
// needs those after a second, the process ends without running them.
void wait_for_native_work(int status, void* /*argument*/) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  while (working_threads > 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      std::fflush(nullptr);
      _exit(status);
    }
    std::this_thread::sleep_for(1ms);
  }
}

// True from the moment at which Python ends any thread that asks for the GIL.
// Python clears this flag in the same step, and the stable ABI of 3.12 has no Py_IsFinalizing.
bool is_finalizing() {
  return Py_IsInitialized() == 0;
}

void park_if_python_is_gone() {
  if (is_finalizing() && is_left_behind()) park_thread();
}

PyGILState_STATE acquire_gil() {
  park_if_python_is_gone();
  return parking_at_exit(PyGILState_Ensure);
}

}  // namespace

void park_thread() {
  while (true) pause();
}

ParkingGuard::~ParkingGuard() {
  park_if_python_is_gone();
}

NativeWork::NativeWork() {
  ++working_threads;
}

NativeWork::~NativeWork() {
  --working_threads;
}

GilRelease::GilRelease() {
  ++working_threads;
  state_ = PyEval_SaveThread();
}

GilRelease::~GilRelease() {
  --working_threads;
  parking_at_exit([&] { PyEval_RestoreThread(state_); });
}

GilAcquire::GilAcquire() : state_(acquire_gil()) {}

GilAcquire::~GilAcquire() {
  parking_at_exit([&] { PyGILState_Release(state_); });
}

ForkAwareMutex::ForkAwareMutex() : forks_seen_(forks.load()) {}

void ForkAwareMutex::lock() {
  if (forks_seen_ != forks) {
    static std::mutex first_use;
    const std::lock_guard guard(first_use);
    if (forks_seen_ != forks && !std::unique_lock(mutex_, std::try_to_lock)) {
      fail(ErrorCode::unsupported,
           "another thread was using this object when the process forked; make a new one in the "
           "child process");
    }
    forks_seen_ = forks.load();
  }
  mutex_.lock();
}

std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* shared) {
            const nb::handle last = shared->release();
            delete shared;
            if (!nb::is_alive() || is_finalizing()) return;
            const GilAcquire gil;
            parking_at_exit([&] { Py_XDECREF(last.ptr()); });
          }};
}

void call_python(ErrorCode code, std::string_view who, const std::function<void()>& action) {
  const GilAcquire gil;
  try {
    parking_at_exit(action);
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) throw;
    const nb::str message = parking_at_exit([&] { return nb::str(error.value()); });
    if (error.matches(nb::module_::import_("amble._errors").attr("Error"))) {
      fail(code, "{}: {}", who, message.c_str());
    }
    fail(code, "{} raised {}: {}", who, nb::type_name(error.type()).c_str(), message.c_str());
  }
}

void check_signals() {
  const GilAcquire gil;
  if (PyErr_CheckSignals() != 0) nb::raise_python_error();
}

void begin_exit() {
  exiting_thread = std::this_thread::get_id();
  // Exit handlers run in reverse order, so this one comes before all that exist now.
  on_exit(wait_for_native_work, nullptr);
}

bool is_left_behind() {
  const std::thread::id exiting = exiting_thread;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

}  // namespace amble::python
