// Stands before <hwy/aligned_allocator.h>, and adds the AlignedVector of Highway 1.1.
#pragma once
#pragma GCC system_header

#include_next <hwy/aligned_allocator.h>

#ifdef AMBLE_HIGHWAY_BEFORE_1_1
#include <new>
#include <vector>

namespace hwy {

template <typename T>
struct AlignedAllocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{HWY_ALIGNMENT};

  AlignedAllocator() = default;
  template <typename Other>
  AlignedAllocator(const AlignedAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), alignment)); }
  void deallocate(T* items, size_t /*count*/) { operator delete(items, alignment); }
  bool operator==(const AlignedAllocator&) const = default;
};

template <typename T>
using AlignedVector = std::vector<T, AlignedAllocator<T>>;

}  // namespace hwy
#endif
