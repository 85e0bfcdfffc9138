#include "base/element.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace amble {
namespace {

std::uint16_t bits_of(ElementType type, double value) {
  return elements<std::uint16_t>(make_tensor(type, {1}, {value}))[0];
}

TEST(Element, Float16RoundsToEven) {
  EXPECT_EQ(bits_of(ElementType::float16, 0), 0);
  EXPECT_EQ(bits_of(ElementType::float16, -2), 0xc000);
  EXPECT_EQ(bits_of(ElementType::float16, 1 + 0x1p-11), 0x3c00);
  EXPECT_EQ(bits_of(ElementType::float16, 1 + 0x3p-11), 0x3c02);
  EXPECT_EQ(bits_of(ElementType::float16, 0x1p-24), 1);
  EXPECT_EQ(bits_of(ElementType::float16, 65520), 0x7c00);
}

TEST(Element, Bfloat16IsTheTopOfAFloat) {
  for (std::uint32_t bits = 0; bits < 0x10000; bits += 7) {
    const auto value = std::bit_cast<float>(bits << 16);
    if (std::isnan(value)) continue;
    ASSERT_EQ(load_element(ElementType::bfloat16, reinterpret_cast<std::byte*>(&bits)), value);
    ASSERT_EQ(bits_of(ElementType::bfloat16, value), bits);
  }
}

TEST(Element, IntegersSaturate) {
  const Tensor codes = make_tensor(ElementType::int8, {4}, {-130, 2.5, 1e9, NAN});
  EXPECT_EQ(to_doubles(codes), (std::vector<double>{-128, 2, 127, 0}));
}

}  // namespace
}  // namespace amble
