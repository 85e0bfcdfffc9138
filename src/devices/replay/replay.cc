#include <sys/prctl.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <numeric>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/tensor_spec.h"
#include "devices/devices.h"

namespace amble::devices {
namespace {

// Shared by the instances of the program, which take the frames in turn.
struct Recording {
  std::string bytes;
  std::chrono::nanoseconds latency{};
  std::atomic<std::uint64_t> calls = 0;
};

class ReplayProgram final : public LoadedProgram {
 public:
  ReplayProgram(const Program& program, std::shared_ptr<Recording> recording)
      : LoadedProgram(program.inputs, program.outputs),
        recording_(std::move(recording)),
        sizes_(map_buffers(outputs()).sizes) {}

  std::size_t call_size() const {
    return std::accumulate(sizes_.begin(), sizes_.end(), std::int64_t{0});
  }

 private:
  void execute(std::span<const Bytes> /*inputs*/, std::span<const MutableBytes> outputs) override {
    const auto done = std::chrono::steady_clock::now() + recording_->latency;
    const std::size_t frames = recording_->bytes.size() / call_size();
    const char* frame = recording_->bytes.data() + recording_->calls++ % frames * call_size();
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      std::memcpy(outputs[i].data(), frame, sizes_[i]);
      frame += sizes_[i];
    }
    sleep_until(done);
  }

  // By default Linux lets a sleep run 50 microseconds long.
  static void sleep_until(std::chrono::steady_clock::time_point time) {
    if (std::chrono::steady_clock::now() >= time) return;
    const int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1UL);
    std::this_thread::sleep_until(time);
    prctl(PR_SET_TIMERSLACK, static_cast<unsigned long>(slack));
  }

  std::shared_ptr<Recording> recording_;
  std::vector<std::int64_t> sizes_;
};

class Replay final : public Device {
 public:
  Replay(std::string path, double latency_ms) : path_(std::move(path)) {
    recording_->bytes = read_file(path_);
    recording_->latency = std::chrono::nanoseconds(static_cast<std::int64_t>(latency_ms * 1e6));
  }

  std::string name() const override { return "replay"; }

  std::unique_ptr<LoadedProgram> load(const Program& program) override {
    const std::lock_guard lock(mutex_);
    if (stage_.value_or(program.name) != program.name) {
      fail(ErrorCode::unsupported,
           "a recording serves one device stage, but the model has '{}' and '{}'; use `amble "
           "decode` on the frames",
           *stage_, program.name);
    }
    auto loaded = std::make_unique<ReplayProgram>(program, recording_);
    const std::size_t size = recording_->bytes.size();
    if (size == 0 || loaded->call_size() == 0 || size % loaded->call_size() != 0) {
      fail(ErrorCode::invalid_argument,
           "'{}' has {} bytes, but a call of stage '{}' gives {}; replay whole frames that were "
           "recorded from this model",
           path_, size, program.name, loaded->call_size());
    }
    stage_ = program.name;
    return loaded;
  }

 private:
  std::string path_;
  std::shared_ptr<Recording> recording_ = std::make_shared<Recording>();
  std::mutex mutex_;
  std::optional<std::string> stage_;
};

}  // namespace

std::shared_ptr<Device> open_replay(const DeviceDescription& description) {
  description.allow_options({"latency"});
  if (description.argument.empty()) {
    fail(ErrorCode::invalid_argument, "name the frames to replay, as in replay:frames.bin");
  }
  return std::make_shared<Replay>(description.argument,
                                  description.number("latency", 0, 0, 3'600'000));
}

}  // namespace amble::devices
