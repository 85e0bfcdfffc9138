#include "amble/convert.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "host/random_layouts.h"
#include "support/errors.h"
#include "support/instruction_sets.h"

namespace amble {
namespace {

using test::draw;
using testing::ElementsAre;

TensorSpec any_spec(std::mt19937& random, const Shape& shape) {
  TensorSpec spec = {"t", static_cast<ElementType>(draw(random, 0, 8)), shape};
  spec.layout = test::any_layout(random, spec.type, shape);
  spec.quantization.axis = draw(random, 1, 3);
  const std::array<std::int64_t, 3> counts = {0, 1, shape[spec.quantization.axis]};
  for (std::int64_t i = counts[draw(random, 0, 2)]; i > 0; --i) {
    spec.quantization.scales.push_back(std::ldexp(1.0f, draw(random, -4, 4)));
    spec.quantization.zero_points.push_back(draw(random, -140, 140));
  }
  return checked(spec);
}

// The code that `to` holds for element `index` of `from`.
double expected_code(const TensorSpec& from, double code, const TensorSpec& to, int index) {
  const auto a = test::scale_of(from, index);
  const auto b = test::scale_of(to, index);
  const bool plain = from.quantization.scales.empty() && to.quantization.scales.empty();
  if (from.type == to.type && plain) return code;
  const float steps = static_cast<float>(code - a.zero_point) * a.scale / b.scale;
  const double whole = std::isnan(steps) ? 0 : std::nearbyint(steps);
  const float real = steps + static_cast<float>(b.zero_point);
  std::array<std::byte, 8> bytes = {};
  store_element(to.type, is_floating(to.type) ? real : whole + b.zero_point, bytes.data());
  return load_element(to.type, bytes.data());
}

TEST(Convert, MatchesOneElementAtATimeForAnyTypesAndLayouts) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 300; ++trial) {
    Shape shape = {draw(random, 1, 2), draw(random, 1, trial % 2 ? 4 : 36), draw(random, 1, 3),
                   draw(random, 1, 36)};
    if (trial % 30 == 0) shape = {1, 3, 2, 1100};
    const TensorSpec from = any_spec(random, shape);
    TensorSpec to = any_spec(random, shape);
    const bool moves = trial % 3 == 0;
    if (moves) to = from;
    if (moves) to.layout = test::any_layout(random, to.type, shape);
    std::vector<std::byte> source(buffer_size(from));
    for (std::byte& byte : source) byte = static_cast<std::byte>(random());
    std::vector<double> expected = test::codes_in(from, source);
    for (int i = 0; !moves && i < std::ssize(expected); ++i) {
      expected[i] = expected_code(from, expected[i], to, i);
    }
    test::for_each_instruction_set([&] {
      std::vector<std::byte> result(buffer_size(to));
      convert(from, source, to, result);
      const std::vector<double> codes = test::codes_in(to, result);
      for (std::size_t i = 0; i < codes.size(); ++i) {
        if (std::isnan(codes[i]) && std::isnan(expected[i])) continue;
        ASSERT_EQ(codes[i], expected[i]) << describe(from) << " to " << describe(to) << " at " << i;
      }
    });
  }
}

TEST(Convert, PackRoundsTiesToEvenSaturatesAndFillsPadding) {
  TensorSpec spec = {"t", ElementType::int16, {1, 6}, {{0.5f}, {301}}};
  spec.layout = make_layout(spec.type, spec.shape, "nc", {.padding = {{}, {1, 1}}});
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> values = {0.25f, 0.75f, -1.25f, 1e30f, -1e30f, nan};
  std::vector<std::int16_t> codes(9, 7);
  pack(spec, values, std::as_writable_bytes(std::span(codes)));
  EXPECT_THAT(codes, ElementsAre(301, 301, 303, 299, 32767, -32768, 301, 301, 7));

  spec.buffer = "shared";
  codes.assign(8, 7);
  pack(spec, values, std::as_writable_bytes(std::span(codes)));
  EXPECT_THAT(codes, ElementsAre(7, 301, 303, 299, 32767, -32768, 301, 7));
}

TEST(Convert, NamedStepsAddUpToUnpackAndBack) {
  TensorSpec spec = {"t", ElementType::int8, {1, 2, 1, 2}, {{0.5f}, {-130}}};
  spec.layout = make_layout(spec.type, spec.shape, "nhwc", {.padding = {{}, {0, 1}, {}, {}}});
  const Tensor raw = make_tensor(spec.type, {6}, {0, 2, -128, 4, 6, -128});
  std::vector<float> values(4);
  unpack(spec, raw.bytes, values);
  EXPECT_THAT(values, ElementsAre(65, 67, 66, 68));

  const Tensor codes = depad(spec, raw.bytes);
  const Tensor real = dequantize(codes, spec.quantization);
  EXPECT_THAT(to_doubles(real), ElementsAre(65, 67, 66, 68));
  EXPECT_THAT(to_doubles(transpose(codes, {0, 2, 3, 1})), ElementsAre(0, 2, 4, 6));
  std::vector<std::byte> back(6);
  pad(spec, quantize(real, spec.type, spec.quantization), back);
  EXPECT_EQ(back, raw.bytes);
}

TEST(Convert, RefusesWhatDoesNotFit) {
  TensorSpec spec = {"head", ElementType::int8, {1, 20, 2, 3}};
  spec.layout = make_layout(spec.type, spec.shape, "nchwc", {.block = 16});
  std::vector<std::byte> bytes(192);
  std::vector<float> values(120);
  EXPECT_ERROR(unpack(spec, Bytes(bytes).first(120), values), "its layout takes 192");
  EXPECT_ERROR(unpack(spec, bytes, std::span(values).first(5)), "has 120 elements");
  EXPECT_ERROR(convert(spec, bytes, {.shape = {3}}, bytes), "same logical shape");
  EXPECT_ERROR(pad(spec, {.shape = spec.shape}, bytes), "quantize them first");
}

}  // namespace
}  // namespace amble
