#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <opencv2/core/mat.hpp>

#include "cli/io/media/media.h"

namespace amble::cli {

/// The photo's pixels, not a copy.
inline cv::Mat as_mat(const Photo& photo) {
  return {photo.size.height, photo.size.width, CV_8UC3,
          const_cast<std::uint8_t*>(photo.pixels.data())};
}

inline void copy_to(const cv::Mat& pixels, Photo& photo) {
  photo.size = {pixels.cols, pixels.rows};
  photo.pixels.resize(pixels.total() * 3);
  pixels.copyTo(as_mat(photo));
}

/// Shuts standard error while it lives. Codecs print there even about sound files, and cannot be
/// told not to.
class Silence {
 public:
  Silence() : saved_(dup(STDERR_FILENO)) {
    const int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDERR_FILENO);
    close(nowhere);
  }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence() {
    dup2(saved_, STDERR_FILENO);
    close(saved_);
  }

 private:
  int saved_;
};

void draw_results(const Results& results, const std::vector<std::string>& labels, cv::Mat canvas);

}  // namespace amble::cli
