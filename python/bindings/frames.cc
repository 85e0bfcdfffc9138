// Frames from Python, as one array, as a tuple of planes, or as a photo.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/shape.h"
#include "base/strings.h"
#include "host/preprocess/image.h"
#include "support.h"

namespace amble::python {
namespace {

using Access = Borrowed::Access;

PixelFormat pixel_format(std::optional<std::string_view> name) {
  const auto names = std::span(host::pixel_format_names).subspan(1);
  return static_cast<PixelFormat>(
      1 + parse_enum<int>(name.value_or("not stated"), names, "the frame's format"));
}

std::string_view name_of(PixelFormat format) {
  return host::pixel_format_names[static_cast<int>(format)];
}

bool is_planar(PixelFormat format) {
  return host::plane_count(format) > 1;
}

// A side that is too large for an int stays too large for the preprocessor, which refuses it.
int as_side(Py_ssize_t length) {
  return static_cast<int>(std::min<Py_ssize_t>(length, 1 << 30));
}

Py_ssize_t depth_of(const Py_buffer& array) {
  return array.ndim == 3 ? array.shape[2] : 1;
}

// Reads an array in place if its only gaps are between rows. Otherwise copies it.
Borrowed borrow_rows(nb::handle array) {
  Borrowed memory(array, Access::read_strided, "the frame");
  const Py_buffer& info = memory.info();
  const bool in_place = info.ndim >= 2 && info.strides[1] == depth_of(info) &&
                        info.strides[info.ndim - 1] == 1 &&
                        std::abs(info.strides[0]) >= info.shape[1] * depth_of(info);
  if (in_place) return memory;
  return {array, Access::read, "the frame"};
}

Borrowed borrow_first_plane(nb::handle frame, PixelFormat format) {
  if (!nb::isinstance<nb::tuple>(frame)) {
    // In one array, I420's narrow planes have no stride of their own, so rows may have no gaps.
    if (format == PixelFormat::i420) return {frame, Access::read, "the frame"};
    return borrow_rows(frame);
  }
  if (!is_planar(format) || std::cmp_not_equal(nb::len(frame), host::plane_count(format))) {
    fail(ErrorCode::invalid_argument,
         "the {} frame is a tuple of {}; give one array, or the planes (y, uv) of nv12 and nv21, "
         "or (y, u, v) "
         "of i420",
         name_of(format), nb::len(frame));
  }
  return borrow_rows(frame[0]);
}

Size size_of_one_array(const Borrowed& memory, PixelFormat format) {
  const Py_buffer& info = memory.info();
  const bool planar = is_planar(format);
  const bool has_pairs = planar || format == PixelFormat::yuyv;
  const std::int64_t depth = host::row_bytes(format, 2, 0) / 2;
  const bool shaped = (info.ndim == 2 || info.ndim == 3) && depth_of(info) == depth;
  if (memory.type() != ElementType::uint8 || !shaped || (planar && info.shape[0] % 3 != 0) ||
      (has_pairs && info.shape[1] % 2 != 0)) {
    fail(ErrorCode::invalid_argument, "the frame is {}, but {} must be uint8 {}xW{}{}{}",
         memory.describe(), name_of(format), planar ? "(H*3/2)" : "H",
         depth > 1 ? text("x{}", depth) : "", has_pairs ? " with even sides" : "",
         planar ? ", or a tuple of its planes" : "");
  }
  return {as_side(info.shape[1]), as_side(planar ? info.shape[0] / 3 * 2 : info.shape[0])};
}

Size size_of_luma(const Borrowed& luma) {
  const Py_buffer& info = luma.info();
  const bool shaped = (info.ndim == 2 || info.ndim == 3) && depth_of(info) == 1;
  if (luma.type() == ElementType::uint8 && shaped) {
    return {as_side(info.shape[1]), as_side(info.shape[0])};
  }
  fail(ErrorCode::invalid_argument, "the frame's plane 0 is {}, but must be uint8 HxW",
       luma.describe());
}

// An odd side rounds up. For an odd width, NV12's rows are thus one byte longer than the luma's.
void check_chroma(const Borrowed& chroma, const Image& image, int plane) {
  const Py_buffer& info = chroma.info();
  const std::int64_t rows = divide_up(image.size.height, 2);
  const std::int64_t bytes = host::row_bytes(image.format, image.size.width, plane);
  const bool shaped = (info.ndim == 2 || info.ndim == 3) && info.shape[0] == rows &&
                      depth_of(info) <= (image.format == PixelFormat::i420 ? 1 : 2) &&
                      info.shape[1] * depth_of(info) == bytes;
  if (chroma.type() == ElementType::uint8 && shaped) return;
  fail(
      ErrorCode::invalid_argument,
      "the frame's plane {} is {}, but must be uint8 {}x{} for {} of {} rows and {} columns; slice "
      "each plane to its visible part",
      plane, chroma.describe(), rows, bytes, name_of(image.format), image.size.height,
      image.size.width);
}

void set_plane(Image& image, int plane, const Borrowed& memory) {
  const Py_buffer& info = memory.info();
  image.planes[plane] = static_cast<const std::uint8_t*>(info.buf);
  image.strides[plane] = info.strides[0];
}

}  // namespace

BorrowedImage::Pixels BorrowedImage::pixels_of(nb::handle frame,
                                               std::optional<std::string_view> format) {
  if (frame.is_none()) {
    fail(ErrorCode::invalid_argument,
         "the frame is None, which is what cv2.imread gives for a file that it cannot read, and a "
         "video for a read past its end; check the path, or stop at the last frame");
  }
  if (PyObject_CheckBuffer(frame.ptr()) != 0 || nb::isinstance<nb::tuple>(frame)) {
    return {nb::borrow(frame), pixel_format(format)};
  }
  const auto read = [&] {
    return nb::module_::import_("amble._photos").attr("pixels_of")(frame, format);
  };
  return {parking_at_exit(read), PixelFormat::rgb};
}

BorrowedImage::BorrowedImage(nb::handle frame, std::optional<std::string_view> format)
    : BorrowedImage(pixels_of(frame, format)) {}

BorrowedImage::BorrowedImage(const Pixels& pixels)
    : memory(borrow_first_plane(pixels.arrays, pixels.format)), image{pixels.format} {
  const nb::object& frame = pixels.arrays;
  const bool in_planes = nb::isinstance<nb::tuple>(frame);
  image.size = in_planes ? size_of_luma(memory) : size_of_one_array(memory, image.format);
  set_plane(image, 0, memory);
  if (!in_planes) return;
  const auto planes = static_cast<int>(nb::len(frame));
  chroma.reserve(planes - 1);
  for (int plane = 1; plane < planes; ++plane) {
    chroma.push_back(borrow_rows(frame[plane]));
    check_chroma(chroma.back(), image, plane);
    set_plane(image, plane, chroma.back());
  }
}

nb::object BorrowedImage::owner() const {
  nb::list planes;
  planes.append(nb::handle(memory.info().obj));
  for (const Borrowed& plane : chroma) planes.append(nb::handle(plane.info().obj));
  return planes;
}

}  // namespace amble::python
