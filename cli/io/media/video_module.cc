#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <opencv2/videoio.hpp>
#include <random>

#include "cli/media/opencv.h"

namespace amble::cli {
namespace {

class Reader final : public VideoReader {
 public:
  explicit Reader(const std::string& path) : capture_(path, cv::CAP_FFMPEG) {}

  bool is_open() const { return capture_.isOpened(); }

  bool read(Photo& frame) override {
    if (!capture_.read(pixels_) || pixels_.type() != CV_8UC3) return false;
    copy_to(pixels_, frame);
    return true;
  }

  double frames_per_second() const override {
    const double rate = capture_.get(cv::CAP_PROP_FPS);
    return rate > 0 && rate <= 1000 ? rate : 25;
  }

  std::int64_t frame_count() const override {
    const double count = capture_.get(cv::CAP_PROP_FRAME_COUNT);
    return count > 0 && count < 1e12 ? static_cast<std::int64_t>(count) : 0;
  }

 private:
  cv::VideoCapture capture_;
  cv::Mat pixels_;
};

class Writer final : public VideoWriter {
 public:
  Writer(const std::string& path, Size size, double rate)
      : writer_(path, cv::CAP_FFMPEG, cv::VideoWriter::fourcc('m', 'p', '4', 'v'), rate,
                {size.width, size.height}) {}

  bool is_open() const { return writer_.isOpened(); }

  void write(const Photo& frame) override {
    const Silence silence;
    writer_.write(as_mat(frame));
  }

 private:
  cv::VideoWriter writer_;
};

class OpenCvVideo final : public VideoModule {
 public:
  OpenCvVideo() {
    // FFmpeg prints nothing, and a playlist in a video's place cannot make it use the network.
    setenv("OPENCV_FFMPEG_LOGLEVEL", "-8", 0);
    setenv("OPENCV_FFMPEG_CAPTURE_OPTIONS", "protocol_whitelist;file", 0);
  }

  std::unique_ptr<VideoReader> open(const std::string& path) const override {
    const Silence silence;
    auto reader = std::make_unique<Reader>(path);
    return reader->is_open() ? std::move(reader) : nullptr;
  }

  std::unique_ptr<VideoWriter> create(const std::string& path, Size size,
                                      double frames_per_second) const override {
    const Silence silence;
    // OpenCV takes the format from the name, so it opens the file through a link.
    const std::filesystem::path link = std::filesystem::temp_directory_path() /
                                       ("amble-" + std::to_string(std::random_device()()) + ".mp4");
    std::filesystem::create_symlink(path, link);
    auto writer = std::make_unique<Writer>(link, size, frames_per_second);
    std::filesystem::remove(link);
    return writer->is_open() ? std::move(writer) : nullptr;
  }
};

}  // namespace
}  // namespace amble::cli

const amble::cli::VideoModule* amble_video_module() {
  static const amble::cli::OpenCvVideo module;
  return &module;
}
