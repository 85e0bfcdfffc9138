#pragma once

#include <array>
#include <memory>
#include <stdexcept>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

#include "cli/io/media/video.h"

// Owners of FFmpeg's objects, and what the reader and the writer share.
namespace amble::cli {

struct FfmpegDeleter {
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwsContext* scaler) const { sws_free_context(&scaler); }
};

template <typename T>
using Owned = std::unique_ptr<T, FfmpegDeleter>;

/// Takes over what one of FFmpeg's functions has allocated.
template <typename T>
Owned<T> own(T* object) {
  if (object == nullptr) throw std::bad_alloc();
  return Owned<T>(object);
}

inline std::string status_text(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> words = {};
  return av_make_error_string(words.data(), words.size(), status);
}

/// Throws if the status is an error, and otherwise returns it.
inline int check(int status) {
  if (status < 0) throw std::runtime_error(status_text(status));
  return status;
}

class Dictionary {
 public:
  explicit Dictionary(const FfmpegOptions& options) {
    for (const auto& [key, value] : options) av_dict_set(&entries_, key.c_str(), value.c_str(), 0);
  }
  Dictionary(const Dictionary&) = delete;
  Dictionary& operator=(const Dictionary&) = delete;
  ~Dictionary() { av_dict_free(&entries_); }

  AVDictionary** address() { return &entries_; }

 private:
  AVDictionary* entries_ = nullptr;
};

/// The errors that FFmpeg has logged on the calling thread.
std::int64_t logged_errors();

std::unique_ptr<VideoReader> make_reader(const VideoSource& source);
std::unique_ptr<VideoWriter> make_writer(const VideoTarget& target);

}  // namespace amble::cli
