#include "camera_frames.h"

#include <cmath>
#include <opencv2/imgproc.hpp>

namespace amble::bench {
namespace {

cv::Mat yuyv_scene(Size size) {
  cv::Mat frame(size.height, size.width, CV_8UC2);
  cv::randu(frame, 70, 180);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const double wave = x % 2 == 0 ? std::sin(x / 90.0) : std::cos(y / 70.0);
      frame.at<cv::Vec2b>(y, x)[1] = cv::saturate_cast<std::uint8_t>(128 + 28 * wave);
    }
  }
  return frame;
}

cv::Mat scene_as(PixelFormat format, Size size) {
  cv::Mat frame = yuyv_scene(size);
  if (format == PixelFormat::yuyv) return frame;
  cv::cvtColor(frame, frame, cv::COLOR_YUV2BGR_YUY2);
  if (format == PixelFormat::bgr) return frame;
  cv::cvtColor(frame, frame, cv::COLOR_BGR2YUV_I420);
  if (format == PixelFormat::i420) return frame;
  cv::Mat chroma = frame.rowRange(size.height, frame.rows);
  const cv::Mat woven = chroma.reshape(1, 2).t();
  woven.reshape(1, chroma.rows).copyTo(chroma);
  return frame;
}

}  // namespace

CameraFrames::CameraFrames(PixelFormat format, Size size, Cache cache)
    : format_(format), size_(size), copies_{scene_as(format, size)} {
  const std::size_t bytes = copies_[0].total() * copies_[0].elemSize();
  while (cache == Cache::cold && copies_.size() * bytes < cold_bytes) {
    copies_.push_back(copies_[0].clone());
  }
}

cv::Mat CameraFrames::rgb() const {
  int code = cv::COLOR_BGR2RGB;
  if (format_ == PixelFormat::nv12) code = cv::COLOR_YUV2RGB_NV12;
  if (format_ == PixelFormat::i420) code = cv::COLOR_YUV2RGB_I420;
  if (format_ == PixelFormat::yuyv) code = cv::COLOR_YUV2RGB_YUY2;
  cv::Mat rgb;
  cv::cvtColor(copies_[0], rgb, code);
  return rgb;
}

void CameraFrames::touch_rows(std::size_t frame, int height) const {
  const cv::Mat& pixels = copies_[frame];
  const std::size_t width = pixels.step;
  unsigned sum = 0;
  const auto touch = [&](const std::uint8_t* row, std::size_t bytes) {
    for (std::size_t x = 0; x < bytes; x += 64) sum += row[x];
  };
  for (int y = 0; y < height; ++y) {
    const double centre = (y + 0.5) * size_.height / height - 0.5;
    for (auto row = static_cast<int>(centre); row <= std::ceil(centre); ++row) {
      touch(pixels.ptr(row), width);
      if (format_ == PixelFormat::nv12) touch(pixels.ptr(size_.height + row / 2), width);
      if (format_ != PixelFormat::i420) continue;
      const std::uint8_t* u = pixels.ptr(size_.height) + row / 2 * width / 2;
      touch(u, width / 2);
      touch(u + size_.height * width / 4, width / 2);
    }
  }
  benchmark::DoNotOptimize(sum);
}

void PlaneResizer::to_rgb(const Image& image, cv::Mat& picture) {
  auto* bytes = const_cast<std::uint8_t*>(image.planes[0]);
  const cv::Size whole(image.size.width, image.size.height);
  const cv::Size size = picture.size();
  const auto resize = [](const cv::Mat& from, cv::OutputArray to, cv::Size wanted) {
    cv::resize(from, to, wanted, 0, 0, cv::INTER_LINEAR);
  };
  if (image.format == PixelFormat::bgr) {
    resize({whole, CV_8UC3, bytes}, small_, size);
    cv::cvtColor(small_, picture, cv::COLOR_BGR2RGB);
  } else if (image.format == PixelFormat::i420) {
    small_.create(size.height * 3 / 2, size.width, CV_8UC1);
    resize({whole, CV_8UC1, bytes}, small_.rowRange(0, size.height), size);
    for (const int quarters : {4, 5}) {
      resize({whole / 2, CV_8UC1, bytes + whole.area() / 4 * quarters},
             cv::Mat(size / 2, CV_8UC1, small_.data + size.area() / 4 * quarters), size / 2);
    }
    cv::cvtColor(small_, picture, cv::COLOR_YUV2RGB_I420);
  } else if (image.format == PixelFormat::nv12) {
    resize({whole, CV_8UC1, bytes}, luma_, size);
    resize({whole / 2, CV_8UC2, bytes + whole.area()}, chroma_, size / 2);
    cv::cvtColorTwoPlane(luma_, chroma_, picture, cv::COLOR_YUV2RGB_NV12);
  } else {
    // YUYV's chroma is two channels of the frame read as pairs of pixels.
    cv::extractChannel(cv::Mat(whole, CV_8UC2, bytes), small_, 0);
    resize(small_, luma_, size);
    resize({cv::Size(whole.width / 2, whole.height), CV_8UC4, bytes}, pairs_, size / 2);
    chroma_.create(size / 2, CV_8UC2);
    cv::mixChannels(pairs_, chroma_, std::vector{1, 0, 3, 1});
    cv::cvtColorTwoPlane(luma_, chroma_, picture, cv::COLOR_YUV2RGB_NV12);
  }
}

}  // namespace amble::bench
