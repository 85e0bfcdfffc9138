#pragma once

#include <gst/video/video.h>

#include <functional>
#include <memory>

#include "amble/preprocessor.h"
#include "gstreamer/pointers.h"

namespace amble::gstreamer {

/// The caps of every format that FrameReader takes. The caller owns them.
GstCaps* readable_caps();

/// Shows a stream's buffers to Amble, as its caps and tags describe them.
class FrameReader {
 public:
  /// False if they are not the caps of raw video.
  bool set_caps(const GstCaps* caps);

  /// Takes the orientation from the tags, if they state one, so that the network sees the picture
  /// upright.
  void set_tags(GstTagList* tags);
  void forget_tags() { turn_ = 0; }

  /// Calls `use` with the buffer's pixels, or throws. The image is the whole stored frame, and the
  /// area of its view is the picture: what is left after the buffer's crop.
  void read(GstBuffer* buffer, const std::function<void(const Image&)>& use);

 private:
  struct FreeConverter {
    void operator()(GstVideoConverter* converter) const { gst_video_converter_free(converter); }
  };

  void prepare_conversion(const GstVideoInfo& stored);

  GstVideoInfo info_ = {};
  int turn_ = 0;

  // For a colorimetry that Amble does not read, such as BT.2020, GStreamer converts to RGB first.
  std::unique_ptr<GstVideoConverter, FreeConverter> converter_;
  GstVideoInfo rgb_info_ = {};
  BufferPointer rgb_;
};

}  // namespace amble::gstreamer
