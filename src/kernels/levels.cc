#include "kernels/levels.h"

#include <algorithm>
#include <cstring>

#include "kernels/quantize.h"
#include "kernels/with_avx512.inc"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/levels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/pixel_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

using F32 = hn::ScalableTag<float>;
constexpr std::int64_t vector_bytes = hn::MaxLanes(U8());

// Calls `step` on each vector of levels. A shorter rest goes through a copy.
template <int CodeSize, typename Step>
HWY_INLINE void for_each_vector(const std::uint8_t* levels, std::int64_t count, std::uint8_t* codes,
                                const Step& step) {
  std::int64_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes) {
    for (int line = 0; line < vector_bytes * CodeSize; line += 64) {
      prefetch_output(codes + i * CodeSize + line);
    }
    step(levels + i, codes + i * CodeSize);
  }
  if (i == count) return;
  std::uint8_t in[vector_bytes] = {};
  std::uint8_t out[vector_bytes * CodeSize];
  std::memcpy(in, levels + i, count - i);
  step(in, out);
  std::memcpy(codes + i * CodeSize, out, (count - i) * CodeSize);
}

struct Affine {
  explicit Affine(const LevelMap& map)
      : gains(hn::LoadDup128(F32(), map.gains.data())),
        offsets(hn::LoadDup128(F32(), map.offsets.data())) {}

  HWY_INLINE hn::Vec<F32> operator()(hn::Vec<hn::RebindToSigned<F32>> levels) const {
    return hn::Add(hn::Mul(hn::ConvertTo(F32(), levels), gains), offsets);
  }

  hn::Vec<F32> gains;
  hn::Vec<F32> offsets;
};

HWY_NOINLINE void to_bits(ByteMask mask, const std::uint8_t* levels, std::int64_t count,
                          std::uint8_t* codes) {
  const hn::ScalableTag<std::uint32_t> words;
  const auto keep = hn::BitCast(U8(), hn::Set(words, hwy::BitCastScalar<std::uint32_t>(mask.keep)));
  const auto flip = hn::BitCast(U8(), hn::Set(words, hwy::BitCastScalar<std::uint32_t>(mask.flip)));
  for_each_vector<1>(levels, count, codes, [&](const std::uint8_t* in, std::uint8_t* out) HWY_ATTR {
    hn::StoreU(hn::Xor(hn::And(hn::LoadU(U8(), in), keep), flip), U8(), out);
  });
}

// Widening and narrowing stay inside 128-bit blocks, where the one undoes the other's order.
template <typename T>
HWY_NOINLINE void to_bytes(const LevelMap& map, const std::uint8_t* levels, std::int64_t count,
                           std::uint8_t* codes) {
  const hn::ScalableTag<std::int16_t> shorts;
  const hn::ScalableTag<std::int32_t> ints;
  const Affine affine(map);
  const auto whole = [&](auto level) HWY_ATTR { return hn::NearestInt(affine(level)); };
  const auto half = [&](auto level) HWY_ATTR {
    return hn::ReorderDemote2To(shorts, whole(hn::ZipLower(ints, level, hn::Zero(shorts))),
                                whole(hn::ZipUpper(ints, level, hn::Zero(shorts))));
  };
  for_each_vector<1>(levels, count, codes, [&](const std::uint8_t* in, std::uint8_t* out) HWY_ATTR {
    const hn::ScalableTag<std::int8_t> d;
    const auto bytes = hn::BitCast(d, hn::LoadU(U8(), in));
    const auto code =
        hn::ReorderDemote2To(hn::ScalableTag<T>(), half(hn::ZipLower(shorts, bytes, hn::Zero(d))),
                             half(hn::ZipUpper(shorts, bytes, hn::Zero(d))));
    hn::StoreU(hn::BitCast(U8(), code), U8(), out);
  });
}

template <typename T>
HWY_NOINLINE void to_floats(const LevelMap& map, const std::uint8_t* levels, std::int64_t count,
                            std::uint8_t* codes) {
  const Affine affine(map);
  for_each_vector<sizeof(T)>(
      levels, count, codes, [&](const std::uint8_t* in, std::uint8_t* out) HWY_ATTR {
        // All loads come before the stores, so that an in-order core can overlap the four
        // conversions.
        const hn::ScalableTag<std::int32_t> ints;
        const auto low = hn::PromoteLowerTo(I16(), hn::LoadU(U8(), in));
        const auto high = hn::PromoteUpperTo(I16(), hn::LoadU(U8(), in));
        const auto store = [&](auto whole, int quarter) HWY_ATTR {
          const hn::Rebind<T, F32> d;
          const hn::Repartition<std::uint8_t, decltype(d)> raw;
          std::uint8_t* to = out + quarter * hn::MaxLanes(raw);
          if constexpr (hwy::IsSame<T, float>()) {
            hn::StoreU(hn::BitCast(raw, affine(whole)), raw, to);
          } else {
            hn::StoreU(hn::BitCast(raw, hn::DemoteTo(d, affine(whole))), raw, to);
          }
        };
        store(hn::PromoteLowerTo(ints, low), 0);
        store(hn::PromoteUpperTo(ints, low), 1);
        store(hn::PromoteLowerTo(ints, high), 2);
        store(hn::PromoteUpperTo(ints, high), 3);
      });
}

void through_floats(const LevelMap& map, const std::uint8_t* levels, std::int64_t count,
                    std::byte* codes) {
  constexpr std::int64_t piece = 1024;
  const float one = 1;
  const std::int32_t zero = 0;
  alignas(64) std::uint8_t floats[piece * 4];
  for (std::int64_t i = 0; i < count; i += piece) {
    const std::int64_t length = std::min(piece, count - i);
    to_floats<float>(map, levels + i, length, floats);
    quantize_run(map.type, reinterpret_cast<const std::byte*>(floats), length, {&one, &zero},
                 codes + i * element_size(map.type));
  }
}

void encode_levels(const LevelMap& map, const std::uint8_t* levels, std::int64_t count,
                   std::byte* codes) {
  auto* out = reinterpret_cast<std::uint8_t*>(codes);
  if (map.mask) {
    to_bits(*map.mask, levels, count, out);
  } else if (map.type == ElementType::int8) {
    to_bytes<std::int8_t>(map, levels, count, out);
  } else if (map.type == ElementType::uint8) {
    to_bytes<std::uint8_t>(map, levels, count, out);
  } else if (map.type == ElementType::float32) {
    to_floats<float>(map, levels, count, out);
  } else if (map.type == ElementType::float16) {
    to_floats<hwy::float16_t>(map, levels, count, out);
  } else {
    through_floats(map, levels, count, codes);
  }
}

// Whole pixels are stored while they fit. With a short stride, each overwrites the excess of the
// one before.
template <int Size>
void space(const std::byte* pixels, std::int64_t first, std::int64_t count, std::int64_t stride,
           std::byte* row) {
  const std::int64_t whole = count - (Size - 1) / stride;
  std::int64_t i = first;
  HWY_UNROLL(4)
  for (; i < whole; ++i) std::memcpy(row + i * stride, pixels + i * Size, Size);
  for (; i < count; ++i) std::memcpy(row + i * stride, pixels + i * Size, stride);
}

// The same for bytes at a stride of three, four pixels at a time. Returns how many it moved.
std::int64_t space_by_three(const std::byte* pixels, std::int64_t count, std::byte* row) {
  const hn::Full128<std::uint8_t> d;
  const auto picks = hn::Dup128VecFromValues(d, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
  std::int64_t i = 0;
  for (; 3 * i + 16 <= 3 * count; i += 4) {
    const auto quads = hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(pixels + 4 * i));
    hn::StoreU(hn::TableLookupBytes(quads, picks), d, reinterpret_cast<std::uint8_t*>(row + 3 * i));
  }
  return i;
}

void space_pixels(const std::byte* pixels, std::int64_t count, int code_size, std::int64_t stride,
                  std::byte* row) {
  if (code_size == 1) {
    space<4>(pixels, stride == 3 ? space_by_three(pixels, count, row) : 0, count, stride, row);
  } else if (code_size == 2) {
    space<8>(pixels, 0, count, stride, row);
  } else {
    space<16>(pixels, 0, count, stride, row);
  }
}

}  // namespace
}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(encode_levels);
HWY_EXPORT(space_pixels);

LevelMap with_shortcut(LevelMap map) {
  if (element_size(map.type) != 1) return map;
  std::array<std::uint8_t, 256 * 4> levels = {};
  std::array<std::uint8_t, 256 * 4> codes = {};
  for (std::size_t i = 0; i < levels.size(); ++i) levels[i] = i / 4;
  encode_levels(map, levels.data(), levels.size(), reinterpret_cast<std::byte*>(codes.data()));
  ByteMask mask;
  for (int lane = 0; lane < 4; ++lane) {
    mask.flip[lane] = codes[lane];
    mask.keep[lane] = codes[lane] ^ codes[255 * 4 + lane];
  }
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (codes[i] != ((levels[i] & mask.keep[i % 4]) ^ mask.flip[i % 4])) return map;
  }
  map.mask = mask;
  return map;
}

void encode_levels(const LevelMap& map, const std::uint8_t* levels, std::int64_t count,
                   std::byte* codes) {
  HWY_DYNAMIC_DISPATCH(encode_levels)(map, levels, count, codes);
}

void space_pixels(const std::byte* pixels, std::int64_t count, int code_size, std::int64_t stride,
                  std::byte* row) {
  HWY_DYNAMIC_DISPATCH(space_pixels)(pixels, count, code_size, stride, row);
}

}  // namespace amble::kernels
#endif
