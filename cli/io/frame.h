#pragma once

#include <cstdint>
#include <memory>

#include "cli/io/inputs.h"
#include "cli/io/media/media.h"

namespace amble::cli {

/// A photo, or one upright frame of a video.
struct Frame {
  const Input* input = nullptr;
  Image image;                        ///< With the input's view.
  std::shared_ptr<const void> owner;  ///< Keeps the image's pixels alive.

  // Of a video:
  std::int64_t index = 0;  ///< Its place in the video, with lost and dropped frames counted.
  double time = 0;         ///< Seconds from the video's start.
  double frames_per_second = 0;

  // Of a stream:
  double clock = 0;          ///< When it was read, in seconds since 1970.
  std::int64_t dropped = 0;  ///< The stream's earlier frames that the model had no time for.
};

/// The view of an image, in BGR. If that has another size than `size`, it is
/// scaled to fit between black bars.
Photo to_photo(const Image& image, Size size);

}  // namespace amble::cli
