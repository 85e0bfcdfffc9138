#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "amble/device.h"

namespace amble::vart_compat {

/// The buffers that a runner's caller has allocated on the device. Any thread may call it.
class Memory {
 public:
  explicit Memory(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  int banks() const { return device_->memory_banks(); }
  void* allocate(std::size_t size, int bank);
  void free(const void* pointer);

  /// From a pointer or an address to the end of the buffer that holds it. Empty if none does.
  DeviceBuffer at_pointer(const void* pointer) const;
  DeviceBuffer at_address(std::uint64_t address) const;

 private:
  using Index = std::map<std::uint64_t, DeviceBuffer>;
  DeviceBuffer find(const Index& index, std::uint64_t place) const;

  std::shared_ptr<Device> device_;
  mutable std::mutex mutex_;
  Index by_pointer_;
  Index by_address_;
};

}  // namespace amble::vart_compat
