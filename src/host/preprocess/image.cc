#include "host/preprocess/image.h"

#include <cstdlib>

#include "base/error.h"
#include "base/placement.h"
#include "base/shape.h"

namespace amble::host {

std::int64_t row_bytes(PixelFormat format, int width, int plane) {
  const std::int64_t pairs = divide_up(width, 2);
  if (plane >= plane_count(format)) return 0;
  if (plane > 0) return format == PixelFormat::i420 ? pairs : 2 * pairs;
  if (format == PixelFormat::rgb || format == PixelFormat::bgr) return std::int64_t{3} * width;
  if (format == PixelFormat::rgba || format == PixelFormat::bgra) return std::int64_t{4} * width;
  return format == PixelFormat::yuyv ? 4 * pairs : width;
}

Image resolved(Image image) {
  if (image.format <= PixelFormat::unstated || image.format > PixelFormat::nv21) {
    fail(ErrorCode::invalid_argument,
         "the frame has no stated pixel format; say whether it is rgb, bgr, grey, rgba, bgra, "
         "nv12, nv21, i420 or yuyv");
  }
  if (image.matrix != YuvMatrix::bt601 && image.matrix != YuvMatrix::bt709) {
    fail(ErrorCode::invalid_argument, "the frame's matrix is unknown; give bt601 or bt709");
  }
  image.view = checked(image.view, image.size);
  if (image.planes[0] == nullptr) {
    fail(ErrorCode::invalid_argument, "the frame has no pixels; set its first plane");
  }
  const std::int64_t luma_stride = image.strides[0];
  for (int plane = 0; plane < 3; ++plane) {
    const std::int64_t bytes = row_bytes(image.format, image.size.width, plane);
    if (bytes <= 0) break;
    std::ptrdiff_t& stride = image.strides[plane];
    if (plane > 0 && image.planes[plane] == nullptr) {
      const std::int64_t rows = plane == 1 ? image.size.height : divide_up(image.size.height, 2);
      image.planes[plane] = image.planes[plane - 1] + rows * image.strides[plane - 1];
      // One allocation has one pitch, which I420's narrow planes halve.
      if (stride == 0) stride = luma_stride / (image.format == PixelFormat::i420 ? 2 : 1);
      if (luma_stride == image.size.width && std::abs(stride) < bytes) stride = 0;
    }
    if (stride == 0) stride = bytes;
    if (std::abs(stride) < bytes) {
      fail(ErrorCode::invalid_argument,
           "plane {} of the frame has a stride of {} bytes, but a row of {} {} pixels takes {}; "
           "give strides in bytes",
           plane, stride, image.size.width, pixel_format_names[static_cast<int>(image.format)],
           bytes);
    }
  }
  return image;
}

}  // namespace amble::host
