#include "host/preprocess/fitted_frame.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/shape.h"
#include "host/preprocess/image.h"

namespace amble::host {
namespace {

// A resized index lies `weight` parts of the way from `first` to the frame index after it.
struct Between {
  int first = 0;
  int weight = 0;
};

// Half-pixel centres. The weight is below `parts`, and is 0 at the last frame index.
Between locate(int index, int frame, int scaled, int parts) {
  const double position = std::clamp((index + 0.5) * frame / scaled - 0.5, 0.0, frame - 1.0);
  const std::int64_t fixed = std::llrint(position * parts);
  return {static_cast<int>(fixed / parts), static_cast<int>(fixed % parts)};
}

// Where a colour of the network lies in a pixel of the frame. A grey network starts from RGB.
int byte_of_color(PixelFormat format, ColorOrder order, int color) {
  if (format == PixelFormat::grey) return 0;
  const bool source_is_bgr = format == PixelFormat::bgr || format == PixelFormat::bgra;
  return source_is_bgr == (order == ColorOrder::bgr) ? color : 2 - color;
}

kernels::YuvRow yuv_row(const Image& image, int y) {
  const std::uint8_t* luma = image.planes[0] + y * image.strides[0];
  if (image.format == PixelFormat::yuyv) return {luma, luma + 1, luma + 3, 2, 4};
  const std::uint8_t* u = image.planes[1] + y / 2 * image.strides[1];
  if (image.format == PixelFormat::nv12) return {luma, u, u + 1, 1, 2};
  return {luma, u, image.planes[2] + y / 2 * image.strides[2], 1, 1};
}

}  // namespace

FittedFrame::FittedFrame(const Preprocessing& settings, std::array<int, 4> lane_colors)
    : size_(settings.size),
      fit_(settings.fit),
      color_(settings.color),
      fill_(settings.fill),
      lane_colors_(color_ == ColorOrder::grey ? std::array{0, 1, 2, 0} : lane_colors),
      bar_(std::size_t{4} * (size_.width + kernels::resample_group), fill_) {}

void FittedFrame::set(const Image& image) {
  const Placement placement = place(image.size, size_, fit_);
  const Image whole = resolved(image);
  if (image.format == PixelFormat::nv21 || image.view != View{} || image.full_range ||
      image.matrix != YuvMatrix::bt601) {
    fail(ErrorCode::unsupported,
         "the frame must be whole, upright, and not NV21, BT.709 or full range");
  }
  if (whole.size != image_.size || whole.format != image_.format) {
    image_ = {};
    placement_ = placement;
    plan(whole);
  }
  image_ = whole;
  for (FrameRow& copy : copies_) copy.y = -1;
}

void FittedFrame::plan(const Image& image) {
  const int width = image.size.width;
  const int pixel_bytes = is_yuv(image.format) ? 4 : row_bytes(image.format, 1, 0);
  const int readable = std::max(width * pixel_bytes, kernels::resample_window);
  const bool copied = is_yuv(image.format) || width * pixel_bytes < kernels::resample_window;
  for (FrameRow& copy : copies_) copy.bytes.resize(copied ? readable : 0);
  row_ = bar_;
  left_ = std::max(placement_.left, 0);
  right_ = std::min(placement_.left + placement_.scaled.width, size_.width);

  windows_.resize(round_up(right_ - left_, kernels::resample_group));
  picks_.resize(windows_.size() * 8);
  weights_.resize(picks_.size());
  for (int i = 0; i < std::ssize(windows_); ++i) {
    const Between x = locate(left_ + i - placement_.left, width, placement_.scaled.width, 256);
    windows_[i] = std::min(x.first * pixel_bytes, readable - kernels::resample_window);
    const int pixel = x.first * pixel_bytes - windows_[i] + i % 2 * kernels::resample_window;
    // A byte cannot hold the weight 256, so such a pixel is taken twice, at half weight.
    const int next = x.weight == 0 ? 0 : pixel_bytes;
    const int weight = x.weight == 0 ? 128 : x.weight;
    for (int lane = 0; lane < 4; ++lane) {
      const int entry = 8 * i + 2 * lane;
      picks_[entry] = pixel + byte_of_color(image.format, color_, lane_colors_[lane]);
      picks_[entry + 1] = picks_[entry] + next;
      weights_[entry] = 256 - weight;
      weights_[entry + 1] = weight;
    }
  }
}

const std::uint8_t* FittedFrame::frame_row(int y) {
  const std::uint8_t* in_place = image_.planes[0] + y * image_.strides[0];
  FrameRow& copy = copies_[y % 2];
  if (copy.bytes.empty()) return in_place;
  if (copy.y == y) return copy.bytes.data();
  copy.y = y;
  if (is_yuv(image_.format)) {
    kernels::yuv_to_quads(yuv_row(image_, y), image_.size.width, copy.bytes.data());
  } else {
    std::copy_n(in_place, row_bytes(image_.format, image_.size.width, 0), copy.bytes.begin());
  }
  return copy.bytes.data();
}

kernels::RowPair FittedFrame::frame_rows(int y) {
  const Between at =
      locate(y - placement_.top, image_.size.height, placement_.scaled.height, 32768);
  const std::uint8_t* upper = frame_row(at.first);
  return {upper, at.weight == 0 ? upper : frame_row(at.first + 1), at.weight};
}

const std::uint8_t* FittedFrame::row(int y) {
  if (is_bar(y)) return bar_.data();
  const kernels::RowPair rows = frame_rows(y);
  const bool in_place = copies_[0].bytes.empty();
  const kernels::RowPair next = in_place ? frame_rows(y + 1) : rows;
  const int pixels = static_cast<int>(windows_.size());
  std::uint8_t* quads = &row_[std::size_t{4} * left_];
  kernels::resample_row({windows_.data(), picks_.data(), weights_.data(), pixels}, rows, next,
                        quads);
  if (color_ == ColorOrder::grey && image_.format != PixelFormat::grey) {
    kernels::quads_to_grey(quads, pixels);
  }
  std::fill(quads + 4 * (right_ - left_), quads + 4 * pixels, fill_);
  return row_.data();
}

}  // namespace amble::host
