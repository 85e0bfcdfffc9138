#include "kernels/colors.h"

#include <cmath>
#include <cstring>

#include "kernels/with_avx512.inc"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/colors.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/pixel_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace amble::kernels::HWY_NAMESPACE {
namespace {

constexpr int pixels_at_once = hn::MaxLanes(U8());

// Levels less 128, in 64ths. No sum reaches 512 levels, so none overflows.
struct FineRgb {
  hn::Vec<I16> red;
  hn::Vec<I16> green;
  hn::Vec<I16> blue;
};

HWY_INLINE hn::Vec<I16> times(hn::Vec<I16> samples, std::int16_t factor) {
  return hn::MulFixedPoint15(samples, hn::Set(I16(), factor));
}

template <bool Woven>
HWY_INLINE FineRgb colors_at(const FineYuv& yuv, const YuvFactors& factors, int x) {
  const I16 d;
  hn::Vec<I16> u;
  hn::Vec<I16> v;
  if constexpr (Woven) {
    hn::LoadInterleaved2(d, yuv.u + 2 * x, u, v);
  } else {
    u = hn::LoadU(d, yuv.u + x);
    v = hn::LoadU(d, yuv.v + x);
  }
  const auto grey = hn::Add(times(hn::LoadU(d, yuv.y + x), factors.y), hn::Set(d, factors.grey));
  return {hn::Add(grey, times(v, factors.red_v)),
          hn::Add(grey, hn::Add(times(u, factors.green_u), times(v, factors.green_v))),
          hn::Add(grey, times(u, factors.blue_u))};
}

// Three vectors of levels, as pixels of 3 lanes, or of 4 with `fourth`.
template <int Lanes>
HWY_INLINE void store_pixels(hn::Vec<U8> a, hn::Vec<U8> b, hn::Vec<U8> c, hn::Vec<U8> fourth,
                             std::uint8_t* row) {
  const U8 d;
  for (int i = 0; i < Lanes * pixels_at_once; i += 64) prefetch_output(row + i);
  if constexpr (Lanes == 4) return hn::StoreInterleaved4(a, b, c, fourth, d, row);
#if HWY_TARGET == HWY_AVX3_DL
  // Look-ups across whole vectors take a third of the instructions of Highway's general way.
  alignas(64) static constexpr auto pixel_of_byte = [] {
    std::array<std::uint8_t, 3 * 64> pixels = {};
    for (int i = 0; i < 3 * 64; ++i) pixels[i] = i / 3;
    return pixels;
  }();
  constexpr std::uint64_t every_third[] = {0x9249249249249249, 0x2492492492492492,
                                           0x4924924924924924};
  HWY_UNROLL(3)
  for (int i = 0; i < 3; ++i) {
    const __m512i picks = hn::Load(d, &pixel_of_byte[64 * i]).raw;
    __m512i bytes = _mm512_maskz_permutexvar_epi8(every_third[(3 - i) % 3], picks, a.raw);
    bytes = _mm512_mask_permutexvar_epi8(bytes, every_third[(4 - i) % 3], picks, b.raw);
    bytes = _mm512_mask_permutexvar_epi8(bytes, every_third[(5 - i) % 3], picks, c.raw);
    hn::StoreU(hn::Vec<U8>{bytes}, d, row + 64 * i);
  }
#else
  hn::StoreInterleaved3(a, b, c, d, row);
#endif
}

// Calls `store` with a pixel's number, and vectors of red, green and blue from there on, less 128.
template <bool Woven, typename Store>
HWY_INLINE void convert_yuv(const FineYuv& yuv, const YuvFactors& factors, int pixels,
                            const Store& store) {
  const FineYuv own_yuv = {yuv.y, yuv.u, yuv.v};
  const YuvFactors own_factors = factors;
  for (int x = 0; x < pixels; x += pixels_at_once) {
    const FineRgb low = colors_at<Woven>(own_yuv, own_factors, x);
    const FineRgb high = colors_at<Woven>(own_yuv, own_factors, x + pixels_at_once / 2);
    store(x, narrow<6>(low.red, high.red), narrow<6>(low.green, high.green),
          narrow<6>(low.blue, high.blue));
  }
}

template <bool Woven>
HWY_NOINLINE void convert_to_planes(const FineYuv& yuv, const YuvFactors& factors, int pixels,
                                    const MutablePlanes& rgb) {
  const U8 d;
  const MutablePlanes to = {rgb[0], rgb[1], rgb[2]};
  convert_yuv<Woven>(yuv, factors, pixels, [&](int x, auto red, auto green, auto blue) HWY_ATTR {
    hn::StoreU(hn::Xor(red, hn::Set(d, 0x80)), d, to[0] + x);
    hn::StoreU(hn::Xor(green, hn::Set(d, 0x80)), d, to[1] + x);
    hn::StoreU(hn::Xor(blue, hn::Set(d, 0x80)), d, to[2] + x);
  });
}

void yuv_to_planes(const FineYuv& yuv, const YuvFactors& factors, int pixels,
                   const MutablePlanes& rgb) {
  (yuv.v == nullptr ? convert_to_planes<true> : convert_to_planes<false>)(yuv, factors, pixels,
                                                                          rgb);
}

// The last pixels, if they are fewer than a vector, go through a copy.
template <bool Woven, int Lanes>
HWY_NOINLINE void convert_to_pixels(const FineYuv& yuv, const YuvFactors& factors, int pixels,
                                    const ByteMask& mask, std::uint8_t* row) {
  const U8 d;
  const auto flip = hn::Set(d, mask.flip[0] ^ 0x80);
  const auto fourth = hn::Set(d, mask.flip[3]);
  const int whole = pixels / pixels_at_once * pixels_at_once;
  std::uint8_t rest[Lanes * pixels_at_once];
  convert_yuv<Woven>(yuv, factors, pixels, [&](int x, auto red, auto green, auto blue) HWY_ATTR {
    store_pixels<Lanes>(hn::Xor(red, flip), hn::Xor(green, flip), hn::Xor(blue, flip), fourth,
                        x < whole ? row + Lanes * x : rest);
  });
  if (pixels > whole) std::memcpy(row + Lanes * whole, rest, Lanes * (pixels - whole));
}

void yuv_to_pixels(const FineYuv& yuv, const YuvFactors& factors, int pixels, int lanes,
                   const ByteMask& mask, std::uint8_t* row) {
  const auto woven = lanes == 3 ? convert_to_pixels<true, 3> : convert_to_pixels<true, 4>;
  const auto apart = lanes == 3 ? convert_to_pixels<false, 3> : convert_to_pixels<false, 4>;
  (yuv.v == nullptr ? woven : apart)(yuv, factors, pixels, mask, row);
}

void rgb_to_grey(const Planes& rgb, int pixels, std::uint8_t* grey) {
  const hn::Rebind<std::uint8_t, I16> half;
  const auto part = [&](const std::uint8_t* levels, double share) HWY_ATTR {
    const auto wide = hn::ShiftLeft<7>(hn::PromoteTo(I16(), hn::LoadU(half, levels)));
    return times(wide, static_cast<std::int16_t>(std::lround(share * 32768)));
  };
  for (int x = 0; x < pixels; x += hn::MaxLanes(half)) {
    const auto sum =
        hn::Add(hn::Add(part(rgb[0] + x, 0.299), part(rgb[1] + x, 0.587)), part(rgb[2] + x, 0.114));
    hn::StoreU(hn::DemoteTo(half, times(sum, 256)), half, grey + x);
  }
}

void split_pixels(const std::uint8_t* row, int pixels, const MutablePlanes& planes) {
  const U8 d;
  const auto [first, second, third] = planes;
  for (int x = 0; x < pixels; x += pixels_at_once, row += 3 * pixels_at_once) {
    hn::Vec<U8> a;
    hn::Vec<U8> b;
    hn::Vec<U8> c;
    hn::LoadInterleaved3(d, row, a, b, c);
    hn::StoreU(a, d, first + x);
    hn::StoreU(b, d, second + x);
    hn::StoreU(c, d, third + x);
  }
}

// `pixels` is a multiple of pixels_at_once.
template <int Lanes>
HWY_NOINLINE void weave_vectors(const Planes& planes, int pixels, const ByteMask& mask,
                                std::uint8_t* row) {
  const U8 d;
  const auto [first, second, third] = planes;
  const ByteMask own = mask;
  const auto masked = [&](const std::uint8_t* levels, int lane) HWY_ATTR {
    const auto kept = hn::And(hn::LoadU(d, levels), hn::Set(d, own.keep[lane]));
    return hn::Xor(kept, hn::Set(d, own.flip[lane]));
  };
  for (int x = 0; x < pixels; x += pixels_at_once, row += Lanes * pixels_at_once) {
    store_pixels<Lanes>(masked(first + x, 0), masked(second + x, 1), masked(third + x, 2),
                        hn::Set(d, own.flip[3]), row);
  }
}

void weave_planes(const Planes& planes, int pixels, int lanes, const ByteMask& mask,
                  std::uint8_t* row) {
  const auto weave = lanes == 3 ? weave_vectors<3> : weave_vectors<4>;
  const int whole = pixels / pixels_at_once * pixels_at_once;
  weave(planes, whole, mask, row);
  const std::size_t rest = pixels - whole;
  if (rest == 0) return;
  std::uint8_t in[3][pixels_at_once] = {};
  std::uint8_t out[4 * pixels_at_once];
  for (int i = 0; i < 3; ++i) std::memcpy(in[i], planes[i] + whole, rest);
  weave({in[0], in[1], in[2]}, pixels_at_once, mask, out);
  std::memcpy(row + whole * lanes, out, rest * lanes);
}

}  // namespace
}  // namespace amble::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace amble::kernels {

HWY_EXPORT(yuv_to_planes);
HWY_EXPORT(yuv_to_pixels);
HWY_EXPORT(rgb_to_grey);
HWY_EXPORT(split_pixels);
HWY_EXPORT(weave_planes);

// In the limited range, black to white takes 219 codes from 16 on, and U and V take 224.
YuvFactors yuv_factors(double red_share, double blue_share, bool full_range) {
  const double y = full_range ? 1 : 255.0 / 219;
  const double chroma = full_range ? 1 : 255.0 / 224;
  const double red = 2 * (1 - red_share) * chroma;
  const double blue = 2 * (1 - blue_share) * chroma;
  const double green_share = 1 - red_share - blue_share;
  const auto fixed = [](double value, int parts = 8192) {
    return static_cast<std::int16_t>(std::lround(value * parts));
  };
  return {.y = fixed(y),
          .red_v = fixed(red),
          .green_u = fixed(-blue * blue_share / green_share),
          .green_v = fixed(-red * red_share / green_share),
          .blue_u = fixed(blue),
          .grey = fixed(y * (full_range ? 128 : 112) - 128, 64)};
}

void yuv_to_planes(const FineYuv& yuv, const YuvFactors& factors, int pixels,
                   const MutablePlanes& rgb) {
  HWY_DYNAMIC_DISPATCH(yuv_to_planes)(yuv, factors, pixels, rgb);
}

void yuv_to_pixels(const FineYuv& yuv, const YuvFactors& factors, int pixels, int lanes,
                   const ByteMask& mask, std::uint8_t* row) {
  HWY_DYNAMIC_DISPATCH(yuv_to_pixels)(yuv, factors, pixels, lanes, mask, row);
}

void rgb_to_grey(const Planes& rgb, int pixels, std::uint8_t* grey) {
  HWY_DYNAMIC_DISPATCH(rgb_to_grey)(rgb, pixels, grey);
}

void split_pixels(const std::uint8_t* row, int pixels, const MutablePlanes& planes) {
  HWY_DYNAMIC_DISPATCH(split_pixels)(row, pixels, planes);
}

void weave_planes(const Planes& planes, int pixels, int lanes, const ByteMask& mask,
                  std::uint8_t* row) {
  HWY_DYNAMIC_DISPATCH(weave_planes)(planes, pixels, lanes, mask, row);
}

}  // namespace amble::kernels
#endif
