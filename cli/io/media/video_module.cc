#include <cstdarg>

extern "C" {
#include <libavdevice/avdevice.h>
}

#include "cli/io/media/ffmpeg.h"

namespace amble::cli {
namespace {

thread_local std::int64_t errors_on_this_thread = 0;

// The log is never printed, since it quotes addresses with their passwords.
void count_errors(void* /*context*/, int level, const char* /*format*/, std::va_list /*values*/) {
  if (level <= AV_LOG_ERROR) ++errors_on_this_thread;
}

class FfmpegVideo final : public VideoModule {
 public:
  FfmpegVideo() {
    av_log_set_callback(count_errors);
    avdevice_register_all();
  }

  std::unique_ptr<VideoReader> open(const VideoSource& source) const override {
    return make_reader(source);
  }

  std::unique_ptr<VideoWriter> create(const VideoTarget& target) const override {
    return make_writer(target);
  }
};

}  // namespace

std::int64_t logged_errors() {
  return errors_on_this_thread;
}

}  // namespace amble::cli

const amble::cli::VideoModule* amble_video_module() {
  static const amble::cli::FfmpegVideo module;
  return &module;
}
