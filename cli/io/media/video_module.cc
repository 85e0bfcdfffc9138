#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <opencv2/videoio.hpp>
#include <random>
#include <string_view>

extern "C" {
#include <libavutil/log.h>
}

#include "cli/io/media/opencv.h"

namespace amble::cli {
namespace {

// What FFmpeg has logged since the latest video was opened. Its log is one for the process, and
// its decoders write to it from their own threads.
std::atomic<bool> logged_error = false;
std::atomic<bool> logged_repair = false;

void listen_to_log(void* /*context*/, int level, const char* format, std::va_list /*values*/) {
  if (level <= AV_LOG_ERROR) logged_error = true;
  // A decoder says this when it paints over the blocks of a frame that it could not read.
  if (std::string_view(format).starts_with("concealing")) logged_repair = true;
}

class Reader final : public VideoReader {
 public:
  explicit Reader(const std::string& path) : capture_(path, cv::CAP_FFMPEG) {}

  bool is_open() const { return capture_.isOpened(); }

  std::optional<std::int64_t> read(Photo& frame) override {
    if (frames_read_ == 0) logged_error = logged_repair = false;
    // OpenCV sets its own listener whenever it opens a file.
    av_log_set_callback(listen_to_log);
    // OpenCV answers alike for a frame that it cannot decode and for the end, so only many
    // failures in a row mean the end.
    const std::int64_t attempts =
        std::clamp<std::int64_t>(frame_count() - frames_read_, 250, 100'000);
    for (std::int64_t attempt = 0; attempt < attempts; ++attempt) {
      if (!capture_.read(pixels_) || pixels_.type() != CV_8UC3) continue;
      skipped_frames_ = skipped_frames_ || attempt > 0;
      copy_to(pixels_, frame);
      return advance();
    }
    return std::nullopt;
  }

  // Sound files make FFmpeg log errors too, as for a webcam's private headers, and a header's
  // count may be an estimate. Only both together show a loss.
  bool is_damaged() const override {
    return skipped_frames_ || logged_repair || (logged_error && frames_read_ < frame_count());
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
  // The place of the frame just read. Once there are signs of damage, the frames' times tell how
  // many were lost in between.
  std::int64_t advance() {
    const double time = capture_.get(cv::CAP_PROP_POS_MSEC) / 1000;
    const double steps = (time - latest_time_) * frames_per_second();
    const bool after_gap = (skipped_frames_ || logged_error) && steps > 1.5 && steps < 1e9;
    index_ += after_gap ? std::llround(steps) + (frames_read_ == 0 ? 1 : 0) : 1;
    latest_time_ = std::max(latest_time_, time);
    ++frames_read_;
    return index_;
  }

  cv::VideoCapture capture_;
  cv::Mat pixels_;
  std::int64_t frames_read_ = 0;
  std::int64_t index_ = -1;
  double latest_time_ = 0;
  bool skipped_frames_ = false;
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
