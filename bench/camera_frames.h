#pragma once

#include <opencv2/core.hpp>
#include <vector>

#include "amble/preprocessor.h"
#include "compare.h"

namespace amble::bench {

/// One frame of BGR, NV12, I420 or YUYV or, cold, more copies of it than any cache holds. Its
/// brightness is noise, and its colours change slowly and stay inside the RGB gamut.
class CameraFrames {
 public:
  CameraFrames(PixelFormat format, Size size, Cache cache);

  std::size_t size() const { return copies_.size(); }
  Image image(std::size_t frame) const { return {format_, size_, {copies_[frame].data}}; }

  /// The frame as OpenCV converts it.
  cv::Mat rgb() const;

  /// Reads a byte of each cache line that a bilinear resize to `height` rows needs.
  void touch_rows(std::size_t frame, int height) const;

 private:
  PixelFormat format_;
  Size size_;
  std::vector<cv::Mat> copies_;
};

/// OpenCV's quickest way from a frame to a smaller RGB picture: it resizes each plane, and converts
/// the small ones.
class PlaneResizer {
 public:
  void to_rgb(const Image& image, cv::Mat& picture);

 private:
  cv::Mat small_;
  cv::Mat luma_;
  cv::Mat pairs_;
  cv::Mat chroma_;
};

}  // namespace amble::bench
