#include <array>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/shape.h"
#include "ort_devices/graph_device.h"
#include "ort_devices/ort_devices.h"

namespace amble::ort_devices {
namespace {

constexpr int bank_count = 2;
constexpr std::uint64_t bank_size = std::uint64_t{1} << 31;
constexpr std::uint64_t page = 4096;

// The address space of one memory bank. A free page follows each buffer, so that the address one
// past its end belongs to no other.
class Bank {
 public:
  // The offset of the first gap that fits, or 0 if none does.
  std::uint64_t reserve(std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    const std::uint64_t length = round_up(size, page) + page;
    std::uint64_t start = page;
    for (const auto& [begin, end] : used_) {
      if (begin - start >= length) break;
      start = end;
    }
    if (start + length > bank_size) return 0;
    used_[start] = start + length;
    return start;
  }

  void release(std::uint64_t offset) {
    const std::lock_guard lock(mutex_);
    used_.erase(offset);
  }

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, std::uint64_t> used_;
};

class Emulator final : public GraphDevice {
 public:
  explicit Emulator(int threads) : GraphDevice("emulator", {.threads = threads}) {}

  int memory_banks() const override { return bank_count; }

  DeviceBuffer allocate(std::size_t size, int bank) override {
    DeviceBuffer buffer = Device::allocate(size, bank);
    const std::uint64_t offset = (*banks_)[bank].reserve(size);
    if (offset == 0) {
      fail(ErrorCode::device,
           "memory bank {} of the emulator has no room for {} bytes; free buffers, or lower "
           "queue_depth",
           bank, size);
    }
    buffer.address = (static_cast<std::uint64_t>(bank + 1) << 36) + offset;
    const auto release = [banks = banks_, bank, offset, memory = buffer.owner](void*) {
      (*banks)[bank].release(offset);
    };
    buffer.owner = std::shared_ptr<void>(buffer.bytes.data(), release);
    return buffer;
  }

 private:
  using Banks = std::array<Bank, bank_count>;
  std::shared_ptr<Banks> banks_ = std::make_shared<Banks>();
};

}  // namespace

std::shared_ptr<Device> open_emulator(const devices::DeviceDescription& description) {
  description.allow_options({"threads"});
  if (!description.argument.empty()) {
    fail(ErrorCode::invalid_argument,
         "the emulator takes no argument '{}'; it emulates the target that the model was compiled "
         "for",
         description.argument);
  }
  return std::make_shared<Emulator>(description.threads());
}

}  // namespace amble::ort_devices
