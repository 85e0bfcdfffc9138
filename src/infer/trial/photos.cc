#include "infer/trial/photos.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "infer/trial/witness_photo.h"

namespace amble::infer {
namespace {

using Pixels = std::vector<std::uint8_t>;

constexpr int fewest_pictures = 4;
constexpr int least_contrast = 64;  // In levels of brightness.
constexpr float moved_zoom = 0.75f;
constexpr std::array<float, fewest_pictures - 1> copy_zooms = {moved_zoom, 0.5f, 0.35f};

Image image_of(const Pixels& rgb, Size size) {
  return {.format = PixelFormat::rgb, .size = size, .planes = {rgb.data()}};
}

Pixels fitted(const Image& image, Size size, Fit fit) {
  Preprocessor preprocessor({.size = size, .fit = fit, .std = {1, 1, 1}, .channels_last = true},
                            {"photo", ElementType::uint8, {1, size.height, size.width, 3}});
  Pixels rgb(buffer_size(preprocessor.tensor()));
  preprocessor.run(image, std::as_writable_bytes(std::span(rgb)));
  return rgb;
}

// A page with a few lines of text must pass, so this takes the extremes and not the spread.
bool has_contrast(const Image& image) {
  const Pixels thumbnail = fitted(image, {128, 128}, Fit::stretch);
  int darkest = 255;
  int brightest = 0;
  for (std::size_t i = 0; i < thumbnail.size(); i += 3) {
    const int brightness = (thumbnail[i] + thumbnail[i + 1] + thumbnail[i + 2]) / 3;
    darkest = std::min(darkest, brightness);
    brightest = std::max(brightest, brightness);
  }
  return brightest - darkest >= least_contrast;
}

Size zoomed(Size size, float zoom) {
  const auto side = [&](int length) { return std::max(1, static_cast<int>(length * zoom)); };
  return {side(size.width), side(size.height)};
}

// Mirrors the picture and shrinks it into the bottom left corner, so that x and y change unalike.
Pixels moved(const Pixels& rgb, Size size, float zoom) {
  const Size small = zoomed(size, zoom);
  const Pixels shrunk = fitted(image_of(rgb, size), small, Fit::stretch);
  Pixels result(rgb.size(), Preprocessing().fill);
  for (std::size_t y = 0; std::cmp_less(y, small.height); ++y) {
    const std::size_t row = y + size.height - small.height;
    for (std::size_t x = 0; std::cmp_less(x, small.width); ++x) {
      std::copy_n(&shrunk[3 * (y * small.width + small.width - 1 - x)], 3,
                  &result[3 * (row * size.width + x)]);
    }
  }
  return result;
}

// `bars_above` is 0, 1 or 2.
Pixels barred(const Pixels& rgb, Size size, std::ptrdiff_t bars_above) {
  const int bar = bar_height(size);
  const Pixels rows =
      fitted(image_of(rgb, size), {size.width, size.height - 2 * bar}, Fit::stretch);
  Pixels result(rgb.size(), Preprocessing().fill);
  std::ranges::copy(rows, result.begin() + bars_above * bar * size.width * 3);
  return result;
}

Pixels darkened(Pixels rgb, int divisor) {
  for (std::uint8_t& value : rgb) value /= divisor;
  return rgb;
}

Pixels changed(const Pixels& rgb, Size size, Change change) {
  switch (change) {
    case Change::none:
      break;
    case Change::dim:
      return darkened(rgb, 2);
    case Change::dark:
      return darkened(rgb, 4);
    case Change::moved:
      return moved(rgb, size, moved_zoom);
    case Change::above_bars:
      return barred(rgb, size, 0);
    case Change::between_bars:
      return barred(rgb, size, 1);
    case Change::below_bars:
      return barred(rgb, size, 2);
  }
  return rgb;
}

}  // namespace

Box moved_box(const Box& box, Size size) {
  const Size small = zoomed(size, moved_zoom);
  const auto x = [&](float value) { return small.width * (1 - value / size.width); };
  const auto y = [&](float value) {
    return size.height - small.height * (1 - value / size.height);
  };
  return {x(box.x1), y(box.y0), x(box.x0), y(box.y1)};
}

Samples witness_samples() {
  const auto* pixels = reinterpret_cast<const std::uint8_t*>(witness_photo().data());
  const Image image = {PixelFormat::rgb, {witness_photo_side, witness_photo_side}, {pixels}};
  return {1, [image](int) { return Sample{.image = image}; }};
}

TrialPhotos::TrialPhotos(const Samples& samples, const Preprocessing& settings, int most)
    : size_(settings.size) {
  const int count = std::min(samples.count, most);
  for (std::int64_t i = 0; i < count; ++i) {
    Sample sample = samples.get(static_cast<int>(i * samples.count / count));
    if (sample.image.format != PixelFormat::unstated) {
      if (has_contrast(sample.image)) clear_photos_.push_back(this->count());
      pictures_.push_back({fitted(sample.image, size_, settings.fit), std::move(sample.tensors)});
    } else if (!sample.tensors.empty()) {
      // Numbers take more room than pixels, and one sample may stack many inputs.
      can_change_ = false;
      pictures_.push_back({.tensors = std::move(sample.tensors)});
      if (std::ssize(pictures_) >= fewest_pictures) break;
    }
  }
  originals_ = this->count();
  for (int i = 0; can_change_ && originals_ > 0 && this->count() < fewest_pictures; ++i) {
    const Picture& original = pictures_[i % originals_];
    Picture copy{moved(original.rgb, size_, copy_zooms[i / originals_]), original.tensors};
    pictures_.push_back(std::move(copy));
  }
}

TrialPhotos TrialPhotos::after_witness(int count) const {
  TrialPhotos result(size_);
  result.pictures_.push_back({fitted(witness_samples().get(0).image, size_, Fit::stretch)});
  if (!can_change_ || pictures_.empty()) return result;
  result.pictures_[0].tensors = pictures_[0].tensors;
  const std::size_t taken = std::min<std::size_t>(count, clear_photos_.size());
  for (std::size_t i = 0; i < taken; ++i) {
    result.pictures_.push_back(pictures_[clear_photos_[i * clear_photos_.size() / taken]]);
  }
  return result;
}

Sample TrialPhotos::sample(int index, Change change) const {
  const Picture& picture = pictures_[index];
  if (picture.rgb.empty()) return {.tensors = picture.tensors};
  const auto rgb = std::make_shared<Pixels>(changed(picture.rgb, size_, change));
  return {image_of(*rgb, size_), picture.tensors, rgb};
}

}  // namespace amble::infer
