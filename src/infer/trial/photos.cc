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

constexpr int most_photos = 32;
constexpr int fewest_pictures = 4;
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

TrialPhotos::TrialPhotos(const Samples& samples, const Preprocessing& settings)
    : size_(settings.size) {
  const int count = std::min(samples.count, most_photos);
  for (std::int64_t i = 0; i < count; ++i) {
    Sample sample = samples.get(static_cast<int>(i * samples.count / count));
    if (sample.image.format != PixelFormat::unstated) {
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
  count = can_change_ ? std::min(count, originals_) : 0;
  for (int i = 0; i < count; ++i) result.pictures_.push_back(pictures_[i * originals_ / count]);
  if (count > 0) result.pictures_[0].tensors = pictures_[0].tensors;
  result.originals_ = result.count();
  return result;
}

Sample TrialPhotos::sample(int index, Change change) const {
  const Picture& picture = pictures_[index];
  if (picture.rgb.empty()) return {.tensors = picture.tensors};
  const auto rgb = std::make_shared<Pixels>(
      change == Change::moved ? moved(picture.rgb, size_, moved_zoom) : picture.rgb);
  if (change == Change::dim || change == Change::dark) {
    for (std::uint8_t& value : *rgb) value /= change == Change::dim ? 2 : 4;
  }
  return {image_of(*rgb, size_), picture.tensors, rgb};
}

}  // namespace amble::infer
