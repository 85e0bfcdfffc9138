#include "gstreamer/frame_reader.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace amble::gstreamer {
namespace {

struct ReadableFormat {
  GstVideoFormat video;
  PixelFormat pixels;
};

constexpr std::array<ReadableFormat, 12> readable_formats = {{
    {GST_VIDEO_FORMAT_NV12, PixelFormat::nv12},
    {GST_VIDEO_FORMAT_I420, PixelFormat::i420},
    {GST_VIDEO_FORMAT_RGB, PixelFormat::rgb},
    {GST_VIDEO_FORMAT_BGR, PixelFormat::bgr},
    {GST_VIDEO_FORMAT_RGBx, PixelFormat::rgba},
    {GST_VIDEO_FORMAT_BGRx, PixelFormat::bgra},
    {GST_VIDEO_FORMAT_RGBA, PixelFormat::rgba},
    {GST_VIDEO_FORMAT_BGRA, PixelFormat::bgra},
    {GST_VIDEO_FORMAT_NV21, PixelFormat::nv21},
    {GST_VIDEO_FORMAT_YV12, PixelFormat::i420},
    {GST_VIDEO_FORMAT_YUY2, PixelFormat::yuyv},
    {GST_VIDEO_FORMAT_GRAY8, PixelFormat::grey},
}};

// A buffer's planes in memory. Its size and strides are those of the video meta, if there is one.
class MappedFrame {
 public:
  MappedFrame(const GstVideoInfo& info, GstBuffer* buffer, GstMapFlags access) {
    if (gst_video_frame_map(&frame_, &info, buffer, access) != FALSE) return;
    fail(ErrorCode::invalid_argument,
         "a buffer of {} bytes cannot be read as the {}x{} {} frame that its caps describe; "
         "correct the caps, or add a video meta",
         gst_buffer_get_size(buffer), info.width, info.height, GST_VIDEO_INFO_NAME(&info));
  }
  MappedFrame(const MappedFrame&) = delete;
  MappedFrame& operator=(const MappedFrame&) = delete;
  ~MappedFrame() { gst_video_frame_unmap(&frame_); }

  GstVideoFrame* get() { return &frame_; }
  const GstVideoInfo& info() const { return frame_.info; }

  Image image(const View& view) const {
    const GstVideoFormat format = GST_VIDEO_FRAME_FORMAT(&frame_);
    const auto readable = std::ranges::find(readable_formats, format, &ReadableFormat::video);
    ensure(readable != readable_formats.end());
    const GstVideoColorimetry& colors = info().colorimetry;
    Image image = {.format = readable->pixels,
                   .size = {info().width, info().height},
                   .matrix = colors.matrix == GST_VIDEO_COLOR_MATRIX_BT709 ? YuvMatrix::bt709
                                                                           : YuvMatrix::bt601,
                   .full_range = colors.range == GST_VIDEO_COLOR_RANGE_0_255,
                   .view = view};
    for (guint plane = 0; plane < GST_VIDEO_FRAME_N_PLANES(&frame_); ++plane) {
      // YV12 is I420 with its planes of colour in the other order.
      const guint place = format == GST_VIDEO_FORMAT_YV12 && plane > 0 ? 3 - plane : plane;
      image.planes[place] = static_cast<const std::uint8_t*>(frame_.data[plane]);
      image.strides[place] = GST_VIDEO_FRAME_PLANE_STRIDE(&frame_, plane);
    }
    return image;
  }

 private:
  GstVideoFrame frame_;  // The constructor maps it, or throws.
};

bool has_readable_colors(const GstVideoInfo& info) {
  const GstVideoColorMatrix matrix = info.colorimetry.matrix;
  return !GST_VIDEO_INFO_IS_YUV(&info) || matrix == GST_VIDEO_COLOR_MATRIX_BT601 ||
         matrix == GST_VIDEO_COLOR_MATRIX_BT709;
}

Rect picture_of(GstBuffer* buffer, const GstVideoInfo& info) {
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(buffer);
  if (crop == nullptr || crop->width == 0) return {0, 0, info.width, info.height};
  return {static_cast<int>(crop->x), static_cast<int>(crop->y), static_cast<int>(crop->width),
          static_cast<int>(crop->height)};
}

// A mirrored picture is turned until it is upright, and stays mirrored.
int turn_of(GstVideoOrientationMethod orientation) {
  switch (orientation) {
    case GST_VIDEO_ORIENTATION_90R:
    case GST_VIDEO_ORIENTATION_UL_LR:
      return 90;
    case GST_VIDEO_ORIENTATION_180:
    case GST_VIDEO_ORIENTATION_VERT:
      return 180;
    case GST_VIDEO_ORIENTATION_90L:
    case GST_VIDEO_ORIENTATION_UR_LL:
      return 270;
    default:
      return 0;
  }
}

}  // namespace

GstCaps* readable_caps() {
  std::array<GstVideoFormat, readable_formats.size()> formats = {};
  std::ranges::transform(readable_formats, formats.begin(), &ReadableFormat::video);
  return gst_video_make_raw_caps(formats.data(), formats.size());
}

bool FrameReader::set_caps(const GstCaps* caps) {
  GstVideoInfo info;
  if (gst_video_info_from_caps(&info, caps) == FALSE) return false;
  info_ = info;
  converter_.reset();
  rgb_.reset();
  return true;
}

void FrameReader::set_tags(GstTagList* tags) {
  GstVideoOrientationMethod orientation = GST_VIDEO_ORIENTATION_IDENTITY;
  if (gst_video_orientation_from_tag(tags, &orientation) != FALSE) turn_ = turn_of(orientation);
}

void FrameReader::read(GstBuffer* buffer, const std::function<void(const Image&)>& use) {
  if (info_.finfo == nullptr) {
    fail(ErrorCode::invalid_argument, "a buffer came before any caps; give its source video caps");
  }
  const View view = {picture_of(buffer, info_), turn_};
  MappedFrame stored(info_, buffer, GST_MAP_READ);
  if (has_readable_colors(info_)) return use(stored.image(view));

  prepare_conversion(stored.info());
  MappedFrame rgb(rgb_info_, rgb_.get(), GST_MAP_READWRITE);
  gst_video_converter_frame(converter_.get(), stored.get(), rgb.get());
  use(rgb.image(view));
}

void FrameReader::prepare_conversion(const GstVideoInfo& stored) {
  if (converter_ && stored.width == rgb_info_.width && stored.height == rgb_info_.height) return;
  gst_video_info_set_interlaced_format(&rgb_info_, GST_VIDEO_FORMAT_RGB, stored.interlace_mode,
                                       stored.width, stored.height);
  rgb_info_.fps_n = stored.fps_n;  // The converter refuses to change the rate.
  rgb_info_.fps_d = stored.fps_d;
  rgb_.reset(gst_buffer_new_allocate(nullptr, rgb_info_.size, nullptr));
  converter_.reset(gst_video_converter_new(&stored, &rgb_info_, nullptr));
  ensure(converter_ != nullptr);
}

}  // namespace amble::gstreamer
