#include "cli/io/video.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "cli/io/photos.h"

namespace amble::cli {
namespace {

// A pixel format of FFmpeg's that the preprocessor reads in place.
struct ReadableFormat {
  std::string_view name;
  PixelFormat format;
  int chroma_row_step = 1;  // 4:2:2, which most webcams send, is read as I420 by skipping rows.
};

constexpr auto readable_formats = std::to_array<ReadableFormat>({
    {"yuv420p", PixelFormat::i420},
    {"yuvj420p", PixelFormat::i420},
    {"yuv422p", PixelFormat::i420, 2},
    {"yuvj422p", PixelFormat::i420, 2},
    {"nv12", PixelFormat::nv12},
    {"nv21", PixelFormat::nv21},
    {"yuyv422", PixelFormat::yuyv},
    {"rgb24", PixelFormat::rgb},
    {"bgr24", PixelFormat::bgr},
});

// The matrices that the preprocessor has, as H.273 numbers them. The others here stand for none,
// for an unstated one, and for BT.601 under two names.
constexpr int bt709_matrix = 1;
constexpr std::array readable_matrices = {bt709_matrix, 0, 2, 5, 6};

Image image_of(const DecodedFrame& frame) {
  const auto* format =
      std::ranges::find(readable_formats, frame.pixel_format, &ReadableFormat::name);
  ensure(format != readable_formats.end());
  const int step = format->chroma_row_step;
  return {.format = format->format,
          .size = frame.size,
          .planes = frame.planes,
          .strides = {frame.strides[0], frame.strides[1] * step, frame.strides[2] * step},
          .matrix = frame.matrix == bt709_matrix ? YuvMatrix::bt709 : YuvMatrix::bt601,
          .full_range = frame.full_range || frame.pixel_format.starts_with("yuvj")};
}

Image upside_down(Image image) {
  for (std::size_t plane = 0; plane < image.planes.size(); ++plane) {
    if (image.planes[plane] == nullptr) continue;
    const int rows = plane == 0 ? image.size.height : (image.size.height + 1) / 2;
    image.planes[plane] += image.strides[plane] * (rows - 1);
    image.strides[plane] = -image.strides[plane];
  }
  return image;
}

// Phones store frames as the sensor lay, and say how to show them. Results are to be in the pixels
// that a player shows, so such a frame is copied upright.
Frame upright_frame(const DecodedFrame& decoded) {
  const auto [a, b, c, d] = decoded.display;
  const bool mirrored = a * d < b * c;
  Image image = mirrored ? upside_down(image_of(decoded)) : image_of(decoded);
  const auto quarters = static_cast<int>(std::lround(std::atan2(b, a) / std::numbers::pi * 2));
  if (quarters == 0) return {.image = image, .owner = decoded.owner};
  image.view.turn = (quarters + 4) % 4 * 90;
  const Size size = quarters % 2 == 0 ? image.size : Size{image.size.height, image.size.width};
  const auto photo = std::make_shared<const Photo>(to_photo(image, size));
  return {.image = photo->image(), .owner = photo};
}

}  // namespace

VideoSource file_source(const std::filesystem::path& path) {
  return {.address = "file:" + std::filesystem::absolute(path).string(),
          .options = {{"protocol_whitelist", "file"}},
          .give_up = [] { return false; }};
}

Video::Video(const Input& input, VideoSource source) : input_(&input) {
  for (const ReadableFormat& format : readable_formats) {
    source.pixel_formats.emplace_back(format.name);
  }
  source.matrices.assign(readable_matrices.begin(), readable_matrices.end());
  reader_ = video_module().open(source);
}

std::optional<Frame> Video::read() {
  const std::optional<DecodedFrame> decoded = reader_->read();
  if (!decoded) return std::nullopt;
  advance(decoded->time);
  Frame frame = upright_frame(*decoded);
  frame.input = input_;
  frame.image.view = input_->view;
  frame.index = index_;
  frame.time = time_;
  frame.frames_per_second = frames_per_second();
  return frame;
}

void Video::advance(std::optional<double> stated_time) {
  const double rate = frames_per_second();
  const double expected = frames_read_ == 0 ? 0 : time_ + 1 / rate;
  has_times_ = stated_time.has_value();
  double time = stated_time ? *stated_time + time_shift_ : expected;
  // Times start again where two recordings were joined. A step back of a few frames is only noise.
  if (time < time_ - 4 / rate) {
    time_shift_ += expected - time;
    time = expected;
  }
  // Once there are signs of damage, the frames' times tell how many were lost in between.
  const double lost = (time - expected) * rate;
  const bool after_gap = (state().damaged || state().logged_error) && lost > 0.5 && lost < 1e9;
  index_ += 1 + (after_gap ? std::llround(lost) : 0);
  time_ = std::max(time_, time);
  ++frames_read_;
}

double Video::frames_per_second() const {
  const double rate = state().frames_per_second;
  return rate > 0 && rate <= 1000 ? rate : 25;
}

std::int64_t Video::frame_count() const {
  if (state().frame_count > 0) return state().frame_count;
  const double count = state().seconds * frames_per_second();
  return count > 0 && count < 1e12 ? std::llround(count) : 0;
}

std::string Video::damage() const {
  // Sound files make FFmpeg log errors too, as for a webcam's private headers, and a header's
  // count may be an estimate. Only both together show a loss.
  const bool lost_frames = state().logged_error && frames_read_ < frame_count();
  if (!state().damaged && !lost_frames && state().failure.empty()) return "";
  return text(
      "'{}' is damaged or cut short: {} of its {} frames were read, and some may be garbled",
      input_->path.string(), frames_read_, std::max(frame_count(), frames_read_));
}

}  // namespace amble::cli
