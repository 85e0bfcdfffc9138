#include "compat/vart/memory.h"

#include "compat/vart/status.h"

namespace amble::vart_compat {

void* Memory::allocate(std::size_t size, int bank) {
  if (size == 0) refuse(vart_ml_error::DEVICE_BAD_DDR_LEN, "a buffer must have at least one byte");
  DeviceBuffer buffer;
  try {
    buffer = device_->allocate(size, bank);
  } catch (const Error& error) {
    refuse(vart_ml_error::DEVICE_DDR_MALLOC_FAILURE, "{}", error.what());
  }
  const std::lock_guard lock(mutex_);
  by_pointer_[reinterpret_cast<std::uintptr_t>(buffer.bytes.data())] = buffer;
  by_address_[buffer.address] = buffer;
  return buffer.bytes.data();
}

void Memory::free(const void* pointer) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_pointer_.extract(reinterpret_cast<std::uintptr_t>(pointer));
  if (!entry) {
    refuse(vart_ml_error::DEVICE_DDR_FREE_FAILURE,
           "free_buffer takes a pointer from this runner's malloc_buffer, once");
  }
  by_address_.erase(entry.mapped().address);
}

DeviceBuffer Memory::at_pointer(const void* pointer) const {
  return find(by_pointer_, reinterpret_cast<std::uintptr_t>(pointer));
}

DeviceBuffer Memory::at_address(std::uint64_t address) const {
  return find(by_address_, address);
}

DeviceBuffer Memory::find(const Index& index, std::uint64_t place) const {
  const std::lock_guard lock(mutex_);
  const auto after = index.upper_bound(place);
  if (after == index.begin()) return {};
  const auto& [start, buffer] = *std::prev(after);
  const std::uint64_t offset = place - start;
  if (offset >= buffer.bytes.size()) return {};
  return {buffer.bytes.subspan(offset), buffer.address + offset, buffer.owner};
}

}  // namespace amble::vart_compat
