#include "amble/preprocessor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "amble/convert.h"
#include "base/placement.h"
#include "host/random_layouts.h"
#include "support/errors.h"
#include "support/instruction_sets.h"
#include "support/shown_pixels.h"

namespace amble {
namespace {

using test::draw;
using testing::Each;
using testing::ElementsAre;
using Rgb = std::array<double, 3>;

// Random bytes. Each plane is an allocation that ends with its last pixel.
struct RandomFrame {
  RandomFrame(std::mt19937& random, PixelFormat format, Size size) : image{format, size} {
    const int pairs = (size.width + 1) / 2;
    const std::array first = {0, 3, 3, 1, 4, 4, 1, 1, 0, 1};
    std::vector<int> widths = {
        format == PixelFormat::yuyv ? 4 * pairs : first.at(static_cast<int>(format)) * size.width};
    if (format == PixelFormat::nv12 || format == PixelFormat::nv21) widths.push_back(2 * pairs);
    if (format == PixelFormat::i420) widths.insert(widths.end(), 2, pairs);
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const int rows = i == 0 ? size.height : (size.height + 1) / 2;
      image.strides[i] = widths[i] + draw(random, 0, 5);
      planes[i].resize((rows - 1) * image.strides[i] + widths[i]);
      for (std::uint8_t& byte : planes[i]) byte = random();
      image.planes[i] = planes[i].data();
    }
  }

  double byte(int plane, int y, int x) const {
    return planes[plane].at(y * image.strides[plane] + x);
  }

  // The equations of ITU-R BT.601 and BT.709. A colour outside the gamut is not clamped.
  Rgb from_yuv(double y, double u, double v) const {
    const bool hd = image.matrix == YuvMatrix::bt709;
    const double luma = image.full_range ? y : (y - 16) * 255 / 219;
    const double scale = image.full_range ? 1 : 255.0 / 224;
    const double red = luma + (hd ? 1.5748 : 1.402) * (v - 128) * scale;
    const double blue = luma + (hd ? 1.8556 : 1.772) * (u - 128) * scale;
    const Rgb shares = hd ? Rgb{0.2126, 0.7152, 0.0722} : Rgb{0.299, 0.587, 0.114};
    return {red, (luma - shares[0] * red - shares[2] * blue) / shares[1], blue};
  }

  Rgb pixel(int y, int x) const {
    const auto packed = [&](int size, int red, int green, int blue) {
      return Rgb{byte(0, y, size * x + red), byte(0, y, size * x + green),
                 byte(0, y, size * x + blue)};
    };
    const int pair = x / 2;
    switch (image.format) {
      case PixelFormat::rgb:
        return packed(3, 0, 1, 2);
      case PixelFormat::bgr:
        return packed(3, 2, 1, 0);
      case PixelFormat::rgba:
        return packed(4, 0, 1, 2);
      case PixelFormat::bgra:
        return packed(4, 2, 1, 0);
      case PixelFormat::nv12:
        return from_yuv(byte(0, y, x), byte(1, y / 2, 2 * pair), byte(1, y / 2, 2 * pair + 1));
      case PixelFormat::nv21:
        return from_yuv(byte(0, y, x), byte(1, y / 2, 2 * pair + 1), byte(1, y / 2, 2 * pair));
      case PixelFormat::i420:
        return from_yuv(byte(0, y, x), byte(1, y / 2, pair), byte(2, y / 2, pair));
      case PixelFormat::yuyv:
        return from_yuv(byte(0, y, 2 * x), byte(0, y, 4 * pair + 1), byte(0, y, 4 * pair + 3));
      default:
        return packed(1, 0, 0, 0);
    }
  }

  Image image;
  std::array<std::vector<std::uint8_t>, 3> planes;
};

// The colour of a pixel of the fitted frame, by exact bilinear interpolation.
Rgb fitted_pixel(const RandomFrame& frame, const test::ShownPixels& shown,
                 const Preprocessing& settings, int y, int x) {
  const Size source = shown.size;
  const auto [scaled, left, top] = place(source, settings.size, settings.fit);
  const double fill = settings.fill;
  if (x < left || x >= left + scaled.width || y < top || y >= top + scaled.height) {
    return {fill, fill, fill};
  }
  const double sx = (x - left + 0.5) * source.width / scaled.width - 0.5;
  const double sy = (y - top + 0.5) * source.height / scaled.height - 0.5;
  Rgb sum = {};
  for (const double row : {std::floor(sy), std::floor(sy) + 1}) {
    for (const double column : {std::floor(sx), std::floor(sx) + 1}) {
      const auto [frame_x, frame_y] =
          shown.at(std::clamp(static_cast<int>(column), 0, source.width - 1),
                   std::clamp(static_cast<int>(row), 0, source.height - 1));
      const Rgb rgb = frame.pixel(frame_y, frame_x);
      const double weight = (1 - std::abs(sy - row)) * (1 - std::abs(sx - column));
      for (int color = 0; color < 3; ++color) sum[color] += rgb[color] * weight;
    }
  }
  for (double& level : sum) level = std::clamp(level, 0.0, 255.0);
  return sum;
}

View any_view(std::mt19937& random, Size frame) {
  const int x = draw(random, 0, frame.width / 2);
  const int y = draw(random, 0, frame.height / 2);
  const Rect area = {x, y, draw(random, 1, frame.width - x), draw(random, 1, frame.height - y)};
  return {draw(random, 0, 1) ? area : Rect{}, draw(random, 0, 1) * draw(random, 1, 3) * 90};
}

// The raw levels that the Preprocessor gives, as dense NCHW.
std::vector<std::uint8_t> levels_of(const Image& image, Preprocessing settings) {
  settings = {settings.size, settings.fit, settings.color, {}, {1, 1, 1}, settings.fill};
  const int colors = settings.color == ColorOrder::grey ? 1 : 3;
  const Shape shape = {1, colors, settings.size.height, settings.size.width};
  std::vector<std::uint8_t> levels(element_count(shape));
  Preprocessor(settings, {"x", ElementType::uint8, shape})
      .run(image, std::as_writable_bytes(std::span(levels)));
  return levels;
}

Preprocessing any_settings(std::mt19937& random) {
  return {.size = {2 * draw(random, 1, 22), 2 * draw(random, 1, 10)},
          .fit = static_cast<Fit>(draw(random, 0, 3)),
          .color = static_cast<ColorOrder>(draw(random, 0, 4) / 2),
          .fill = static_cast<std::uint8_t>(random())};
}

TEST(Preprocessor, ResizesEveryFormatAndViewAsExactArithmeticDoes) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 252; ++trial) {
    Preprocessing settings = any_settings(random);
    // Most rows are shorter than the widest vector, so some are long, and some shrink a lot.
    Size size = {draw(random, 1, 120), draw(random, 1, 60)};
    if (trial % 5 == 0) size = {draw(random, 1, 4), draw(random, 1, 2)};
    if (trial % 7 == 0) {
      settings = {.size = {draw(random, 60, 140), 3}, .fit = Fit::stretch, .color = settings.color};
      size = {draw(random, 60, trial % 2 ? 600 : 2500), 4};
    }
    const auto format = static_cast<PixelFormat>(1 + trial % 9);
    RandomFrame frame(random, format, size);
    frame.image.matrix = static_cast<YuvMatrix>(draw(random, 0, 1));
    frame.image.full_range = draw(random, 0, 1) == 1;
    frame.image.view = any_view(random, size);
    const test::ShownPixels shown(size, frame.image.view);

    // A weight in 256ths is off by up to a 512th of the step between two pixels, and outside the
    // gamut that step can be 840 levels. Grey rounds once more.
    const bool grey = settings.color == ColorOrder::grey;
    const double tolerance = (format >= PixelFormat::nv12 ? 2.2 : 1.01) + (grey ? 0.5 : 0);
    const std::vector<std::uint8_t> first = levels_of(frame.image, settings);
    const auto [width, height] = settings.size;
    for (int i = 0; i < width * height; ++i) {
      Rgb exact = fitted_pixel(frame, shown, settings, i / width, i % width);
      if (settings.color == ColorOrder::bgr) std::swap(exact[0], exact[2]);
      if (grey) exact[0] = 0.299 * exact[0] + 0.587 * exact[1] + 0.114 * exact[2];
      for (int color = 0; color < (grey ? 1 : 3); ++color) {
        ASSERT_NEAR(first[color * width * height + i], exact[color], tolerance)
            << "trial " << trial << " at " << i;
      }
    }
    test::for_each_instruction_set([&] { EXPECT_EQ(levels_of(frame.image, settings), first); });
  }
}

void add_focus(Preprocessing& settings, int colors) {
  settings.step = 2;
  for (int i = 0; i < 4 * colors; ++i) {
    settings.channels.push_back({i % colors, i / colors % 2, i / colors / 2, i % 2 ? 1.0f : -2.0f,
                                 0.25f * static_cast<float>(i)});
  }
}

// Two samples of NCHW values, from the levels of one.
std::vector<float> normalised(const std::vector<std::uint8_t>& levels, const Preprocessing& s,
                              const Shape& shape) {
  std::vector<float> values(element_count(shape));
  for (int i = 0; i < std::ssize(values); ++i) {
    const Shape at = unravel(i, shape);
    const ChannelSource c =
        s.channels.empty() ? ChannelSource{static_cast<int>(at[1])} : s.channels[at[1]];
    const float level = levels[(c.color * s.size.height + at[2] * s.step + c.dy) * s.size.width +
                               at[3] * s.step + c.dx];
    values[i] = (level - s.mean[c.color]) / s.std[c.color] * c.scale + c.bias;
  }
  return values;
}

TEST(Preprocessor, WritesTheBytesThatPackDoesForAnyTypeAndLayout) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 240; ++trial) {
    Preprocessing settings = any_settings(random);
    const int colors = settings.color == ColorOrder::grey ? 1 : 3;
    if (trial % 13 == 0) settings.size = {134, 4};
    if (trial % 7 == 0) add_focus(settings, colors);
    const Shape shape = {draw(random, 1, 2), colors * settings.step * settings.step,
                         settings.size.height / settings.step, settings.size.width / settings.step};
    TensorSpec tensor = {"x", static_cast<ElementType>(trial % 8), shape};
    tensor.layout = test::any_layout(random, tensor.type, shape);
    // Powers of two keep the arithmetic exact, and even zero points the ties.
    settings.std = {256, 256, 256};
    tensor.quantization = {{0x1p-8f}, {tensor.type == ElementType::int8 ? -128 : 0}};
    if (trial % 3 == 0) {
      settings.mean = {120, 101, 7};
      settings.std = {64, 32, 128};
      tensor.quantization = {};
      for (int c = 0; c < shape[1]; ++c) {
        tensor.quantization.scales.push_back(c % 2 ? 0x1p-5f : 0x1p-6f);
        tensor.quantization.zero_points.push_back(10 - 4 * c);
      }
    }
    RandomFrame frame(random, trial % 11 < 4 ? PixelFormat::nv12 : PixelFormat::bgr,
                      {draw(random, 1, 50), draw(random, 1, 12)});
    frame.image.view = any_view(random, frame.image.size);
    std::vector<std::byte> expected(buffer_size(tensor));
    pack(tensor, normalised(levels_of(frame.image, settings), settings, shape), expected);
    settings.channels_last = trial % 5 == 0;
    if (settings.channels_last) tensor = transposed(tensor, {0, 2, 3, 1});
    test::for_each_instruction_set([&] {
      std::vector<std::byte> buffer(expected.size(), std::byte{0x5a});
      Preprocessor preprocessor(settings, tensor);
      for (int i = 0; i < shape[0]; ++i) {
        preprocessor.run(frame.image, buffer, (i + trial / 8) % static_cast<int>(shape[0]));
      }
      EXPECT_TRUE(buffer == expected) << "trial " << trial;
    });
  }
}

TEST(Preprocessor, ACopyFollowsChangesOfSizeFormatAndView) {
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed)
  const Preprocessing settings = {.size = {24, 16}, .std = {1, 1, 1}};
  Preprocessor preprocessor(settings, {"x", ElementType::uint8, {1, 3, 16, 24}});
  std::vector<std::uint8_t> levels(std::size_t{3} * 16 * 24);
  for (int trial = 0; trial < 72; ++trial) {
    RandomFrame frame(random, static_cast<PixelFormat>(1 + trial / 8 % 9),
                      {trial / 4 % 2 ? 2 : 31, 9});
    frame.image.view = any_view(random, frame.image.size);
    frame.image.full_range = trial % 2 == 0;
    preprocessor = Preprocessor(preprocessor);
    preprocessor.run(frame.image, std::as_writable_bytes(std::span(levels)));
    EXPECT_EQ(levels, levels_of(frame.image, settings));
  }
}

TEST(Preprocessor, RowsStartAtTheDevicesStrideAndFramesAtTheirs) {
  std::vector<std::uint8_t> pixels(96);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i + 1;
  TensorSpec tensor = {"x", ElementType::uint8, {1, 3, 2, 10}};
  tensor.layout = make_layout(tensor.type, tensor.shape, "nhwc", {.padding = {{}, {}, {}, {0, 6}}});
  std::vector<std::uint8_t> buffer(96, 9);
  Preprocessor preprocessor({.std = {1, 1, 1}}, tensor);
  const MutableBytes bytes = std::as_writable_bytes(std::span(buffer));
  preprocessor.run({PixelFormat::rgb, {10, 2}, {pixels.data()}, {48}}, bytes);
  for (std::size_t i = 0; i < 96; ++i) EXPECT_EQ(buffer[i], i % 48 < 30 ? pixels[i] : 0);
  preprocessor.run({PixelFormat::rgb, {10, 2}, {&pixels[48]}, {-48}}, bytes);
  EXPECT_EQ(buffer[48], pixels[0]);
}

TEST(Preprocessor, RedLandsInOneChannelFromEveryFormat) {
  const auto from = [](PixelFormat format, std::vector<std::uint8_t> bytes, int stride = 0) {
    const Size size = format < PixelFormat::nv12 ? Size{1, 1} : Size{2, 2};
    return levels_of({format, size, {bytes.data()}, {stride}}, {.size = {1, 1}});
  };
  const auto red = ElementsAre(254, 0, 0);
  EXPECT_THAT(from(PixelFormat::rgb, {254, 0, 0}), red);
  EXPECT_THAT(from(PixelFormat::bgr, {0, 0, 254}), red);
  EXPECT_THAT(from(PixelFormat::nv12, {81, 81, 81, 81, 90, 240}), red);
  EXPECT_THAT(from(PixelFormat::nv21, {81, 81, 81, 81, 240, 90}), red);
  EXPECT_THAT(from(PixelFormat::i420, {81, 81, 0, 0, 81, 81, 0, 0, 90, 0, 240}, 4), red);
  EXPECT_THAT(from(PixelFormat::yuyv, {81, 90, 81, 240, 81, 90, 81, 240}), red);
  EXPECT_ERROR(from(PixelFormat::unstated, {254, 0, 0}), "no stated pixel format");
}

TEST(Preprocessor, AnOddBarGoesBelow) {
  const std::vector<std::uint8_t> white(8, 255);
  const auto levels = levels_of({PixelFormat::grey, {4, 2}, {white.data()}},
                                {.size = {2, 4}, .color = ColorOrder::grey});
  EXPECT_THAT(levels, ElementsAre(114, 114, 255, 255, 114, 114, 114, 114));
}

TEST(Preprocessor, RefusesWhatDoesNotFitAndWritesNothing) {
  const TensorSpec tensor = {"x", ElementType::int8, {1, 3, 4, 6}, {{0.01f}}};
  EXPECT_ERROR(Preprocessor({}, {"x", tensor.type, tensor.shape}), "cannot hold the normalised");
  EXPECT_ERROR(Preprocessor({.size = {4, 6}}, tensor), "does not fit a preprocessing");
  EXPECT_ERROR(Preprocessor({.channels_last = true}, tensor), "read as NHWC");
  EXPECT_ERROR(Preprocessor({.std = {1, 0, 1}}, tensor), "a std that is not 0");
  EXPECT_ERROR(Preprocessor({.channels = {{3}}}, tensor), "reads colour 3");
  EXPECT_ERROR(Preprocessor({}, {"x", ElementType::int8, {1, 10}}), "cannot hold a photo");
  Preprocessor preprocessor({}, tensor);
  std::vector<std::byte> buffer(72);
  const std::vector<std::uint8_t> pixels(12, 200);
  const Image image = {PixelFormat::rgb, {2, 2}, {pixels.data()}};
  EXPECT_ERROR(preprocessor.run(image, MutableBytes(buffer).first(71)), "has 71 bytes");
  EXPECT_ERROR(preprocessor.run(image, buffer, 1), "no sample 1");
  EXPECT_ERROR(preprocessor.run({image.format, {0, 2}, image.planes}, buffer), "0x2 pixels");
  EXPECT_ERROR(preprocessor.run({image.format, {2, 2}}, buffer), "has no pixels");
  EXPECT_ERROR(preprocessor.run({image.format, {2, 2}, image.planes, {2}}, buffer), "in bytes");
  EXPECT_THAT(buffer, Each(std::byte{0}));
}

}  // namespace
}  // namespace amble
