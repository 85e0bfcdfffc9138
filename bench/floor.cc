#include "floor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "floor.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace amble::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Four rows at a time, so that the loop over a row's few vectors costs little.
std::int8_t read_rows(const std::byte* first, std::size_t rows, std::size_t stride,
                      std::size_t length) {
  constexpr hn::CappedTag<std::int8_t, 32> d;
  const auto* codes = reinterpret_cast<const std::int8_t*>(first);
  auto highest = hn::Set(d, -128);
  for (std::size_t row = 0; row + 4 <= rows; row += 4) {
    for (std::size_t i = 0; i < length; i += hn::Lanes(d)) {
      const std::int8_t* at = codes + row * stride + i;
      const auto upper = hn::Max(hn::LoadU(d, at), hn::LoadU(d, at + stride));
      const auto lower = hn::Max(hn::LoadU(d, at + 2 * stride), hn::LoadU(d, at + 3 * stride));
      highest = hn::Max(highest, hn::Max(upper, lower));
    }
  }
  return hn::ReduceMax(d, highest);
}

}  // namespace amble::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::bench {

HWY_EXPORT(read_rows);

std::int8_t read_rows(const std::byte* first, std::size_t rows, std::size_t stride,
                      std::size_t length) {
  return HWY_DYNAMIC_DISPATCH(read_rows)(first, rows, stride, length);
}

}  // namespace amble::bench
#endif
