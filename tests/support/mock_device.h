#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "amble/device.h"

namespace amble::test {

/// Holds threads back until it is opened.
class Gate {
 public:
  void pass() {
    std::unique_lock lock(mutex_);
    ++arrived_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return open_; });
  }

  void wait_for_arrivals(int count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return arrived_ >= count; });
  }

  void open() {
    const std::lock_guard lock(mutex_);
    open_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrived_ = 0;
  bool open_ = false;
};

/// Runs a function, counts what is alive, and can fail any one call of load, allocate or run.
class MockDevice final : public Device {
 public:
  struct Counts {
    std::atomic<int> calls = 0;
    std::atomic<int> failing_call = -1;
    std::atomic<int> buffers = 0;
    std::atomic<int> programs = 0;

    void call() {
      if (calls++ == failing_call) throw std::runtime_error("injected fault");
    }
  };

  explicit MockDevice(DeviceFunction function) : function_(std::move(function)) {}

  std::string name() const override { return "mock"; }

  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    counts->call();
    const auto run = [counted = counts, function = function_, alive = token(&Counts::programs)](
                         const Program& loaded, auto inputs, auto outputs) {
      counted->call();
      function(loaded, inputs, outputs);
    };
    return make_device("mock", run)->load(program);
  }

  DeviceBuffer allocate(std::size_t size, int bank) override {
    counts->call();
    DeviceBuffer buffer = Device::allocate(size, bank);
    buffer.owner = std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(
        token(&Counts::buffers), buffer.owner);
    return buffer;
  }

  const std::shared_ptr<Counts> counts = std::make_shared<Counts>();

 private:
  // Adds one to a count for as long as it lives.
  std::shared_ptr<void> token(std::atomic<int> Counts::* count) const {
    ++(*counts.*count);
    return {nullptr, [counted = counts, count](void*) { --(*counted.*count); }};
  }

  DeviceFunction function_;
};

}  // namespace amble::test
