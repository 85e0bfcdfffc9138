#include "gstreamer/metadata.h"

#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "formats/results_json.h"

namespace amble::gstreamer {
namespace {

// Keypoints travel as a tensor that is related to their box, which GStreamer 1.26 cannot hold.
#define AMBLE_HAS_TENSOR_MTD GST_CHECK_VERSION(1, 28, 0)

// An oriented box is not clipped to the frame, so a corner may lie anywhere.
int nearest_pixel(float position) {
  constexpr float farthest = 1 << 29;
  return static_cast<int>(std::lround(std::clamp(position, -farthest, farthest)));
}

// A grey image of the size of `window`, whose pixel (x, y) is `region_at(x, y)`.
template <typename Region, typename RegionAt>
GstBuffer* region_image(const Rect& window, const RegionAt& region_at) {
  static_assert(G_BYTE_ORDER == G_LITTLE_ENDIAN);
  const GstVideoFormat format =
      sizeof(Region) == 1 ? GST_VIDEO_FORMAT_GRAY8 : GST_VIDEO_FORMAT_GRAY16_LE;
  GstVideoInfo info;
  gst_video_info_set_format(&info, format, window.width, window.height);
  auto* pixels = static_cast<Region*>(g_malloc0(info.size));
  const std::size_t pitch = info.stride[0] / sizeof(Region);
  for (int y = 0; y < window.height; ++y) {
    for (int x = 0; x < window.width; ++x) pixels[y * pitch + x] = region_at(x, y);
  }
  GstBuffer* image = gst_buffer_new_wrapped(pixels, info.size);
  gst_buffer_add_video_meta(image, GST_VIDEO_FRAME_FLAG_NONE, format, window.width, window.height);
  return image;
}

// A frame with no results gets an empty meta, which tells an overlay to stop drawing the last ones.
GstAnalyticsRelationMeta* meta_of(GstBuffer* buffer, const Results& results) {
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer);
  if (meta != nullptr) return meta;
  // The meta grows by its first size, and copies a square table of relations each time.
  const std::size_t entries = 8 + results.scores.size() + 2 * results.masks.size();
  GstAnalyticsRelationMetaInitParams room = {entries, 128 * entries};
  return gst_buffer_add_analytics_relation_meta_full(buffer, &room);
}

class MetadataWriter {
 public:
  MetadataWriter(GstBuffer* buffer, const Results& results, const Task& task, const Rect& picture)
      : meta_(meta_of(buffer, results)), results_(results), task_(task), picture_(picture) {}

  void add_detections() const {
    for (std::size_t i = 0; i < results_.boxes.size(); ++i) {
      const guint box = add_box(i);
      if (results_.keypoint_count > 0) add_keypoints(i, box);
      if (i < results_.masks.size()) add_instance_mask(i, box);
    }
  }

  void add_classification() const {
    if (results_.scores.empty()) return;
    std::vector<float> scores = results_.scores;
    std::vector<GQuark> labels(scores.size());
    std::ranges::transform(results_.classes, labels.begin(), [&](int c) { return label_of(c); });
    GstAnalyticsMtd added;
    ensure(gst_analytics_relation_meta_add_cls_mtd(meta_, scores.size(), scores.data(),
                                                   labels.data(), &added));
  }

  // Planes that may overlap cannot share an image, so each has its own.
  void add_segmentation() const {
    if (results_.masks.empty()) return add_class_map();
    for (int index = 0; index < std::ssize(results_.masks); ++index) {
      const Mask& mask = results_.masks[index];
      if (mask.width == 0 || mask.height == 0) continue;
      add_class_regions(window_of(mask), index + 1,
                        [&](int x, int y) { return is_set(mask, x, y) ? index + 1 : 0; });
    }
  }

 private:
  GQuark label_of(int index) const {
    return g_quark_from_string(formats::label_or_number(task_.labels, index).c_str());
  }

  Rect window_of(const Mask& mask) const {
    return {mask.x - picture_.x, mask.y - picture_.y, mask.width, mask.height};
  }

  bool is_set(const Mask& mask, int x, int y) const {
    return results_.mask_pixels[mask.offset + static_cast<std::size_t>(y) * mask.width + x] != 0;
  }

  void relate(guint from, GstAnalyticsRelTypes relation, guint to) const {
    ensure(gst_analytics_relation_meta_set_relation(meta_, relation, from, to));
  }

  guint add_box(std::size_t index) const {
    const Box& box = results_.boxes[index];
    const int left = nearest_pixel(box.x0);
    const int top = nearest_pixel(box.y0);
    const float angle = results_.angles.empty() ? 0 : results_.angles[index];
    GstAnalyticsMtd added;
    ensure(gst_analytics_relation_meta_add_oriented_od_mtd(
        meta_, label_of(results_.classes[index]), left - picture_.x, top - picture_.y,
        nearest_pixel(box.x1) - left, nearest_pixel(box.y1) - top, angle, results_.scores[index],
        &added));
    return added.id;
  }

  void add_keypoints([[maybe_unused]] std::size_t index, [[maybe_unused]] guint box) const {
#if AMBLE_HAS_TENSOR_MTD
    std::array shape = {static_cast<gsize>(results_.keypoint_count),
                        static_cast<gsize>(results_.keypoint_size)};
    const std::size_t count = shape[0] * shape[1];
    const float* first = results_.keypoints.data() + index * count;
    std::vector<float> values(first, first + count);
    for (std::size_t point = 0; point < count; point += shape[1]) {
      values[point] -= picture_.x;
      values[point + 1] -= picture_.y;
    }
    GstAnalyticsMtd added;
    ensure(gst_analytics_relation_meta_add_tensor_mtd_simple(
        meta_, g_quark_from_string("keypoints"), GST_TENSOR_DATA_TYPE_FLOAT32,
        gst_buffer_new_memdup(values.data(), count * sizeof(float)), GST_TENSOR_DIM_ORDER_ROW_MAJOR,
        shape.size(), shape.data(), &added));
    relate(box, GST_ANALYTICS_REL_TYPE_RELATE_TO, added.id);
    relate(added.id, GST_ANALYTICS_REL_TYPE_RELATE_TO, box);
#endif
  }

  // Takes over the reference to `image`.
  guint add_regions(GstBuffer* image, GstSegmentationType type, std::vector<guint> regions,
                    const Rect& window) const {
    GstAnalyticsMtd added;
    ensure(gst_analytics_relation_meta_add_segmentation_mtd(meta_, image, type, regions.size(),
                                                            regions.data(), window.x, window.y,
                                                            window.width, window.height, &added));
    return added.id;
  }

  void add_instance_mask(std::size_t index, guint box) const {
    const Mask& mask = results_.masks[index];
    if (mask.width == 0 || mask.height == 0) return;
    const guint region = index % 255 + 1;
    const Rect window = window_of(mask);
    GstBuffer* image = region_image<std::uint8_t>(
        window, [&](int x, int y) { return is_set(mask, x, y) ? region : 0; });
    const guint added = add_regions(image, GST_SEGMENTATION_TYPE_INSTANCE, {0, region}, window);
    relate(box, GST_ANALYTICS_REL_TYPE_RELATE_TO, added);
    relate(added, GST_ANALYTICS_REL_TYPE_RELATE_TO, box);
  }

  void add_class_map() const {
    const auto region_of = [](std::uint16_t index) {
      return index == Results::no_class ? 0 : index + 1;
    };
    int last_region = 0;
    for (const std::uint16_t index : results_.class_map) {
      last_region = std::max(last_region, region_of(index));
    }
    const std::size_t pitch = results_.size.width;
    const std::uint16_t* corner = results_.class_map.data() + picture_.y * pitch + picture_.x;
    add_class_regions({0, 0, picture_.width, picture_.height}, last_region,
                      [&](int x, int y) { return region_of(corner[y * pitch + x]); });
  }

  // Region 0 is "no class", and region i + 1 is class i. Every region up to the last is listed, as
  // GStreamer's overlay looks a label up by the pixel's value.
  template <typename RegionAt>
  void add_class_regions(const Rect& window, int last_region, const RegionAt& region_at) const {
    std::vector<guint> regions(last_region + 1);
    std::iota(regions.begin(), regions.end(), 0);
    GstBuffer* image = last_region <= 255 ? region_image<std::uint8_t>(window, region_at)
                                          : region_image<std::uint16_t>(window, region_at);
    const guint added = add_regions(image, GST_SEGMENTATION_TYPE_SEMANTIC, regions, window);

    std::vector<GQuark> labels = {g_quark_from_string("none")};
    for (int index = 0; index < last_region; ++index) labels.push_back(label_of(index));
    std::vector<float> unknown_scores(labels.size(), -1);
    GstAnalyticsMtd classes;
    ensure(gst_analytics_relation_meta_add_cls_mtd(meta_, labels.size(), unknown_scores.data(),
                                                   labels.data(), &classes));
    relate(added, GST_ANALYTICS_REL_TYPE_N_TO_N, classes.id);
  }

  GstAnalyticsRelationMeta* meta_;
  const Results& results_;
  const Task& task_;
  Rect picture_;
};

}  // namespace

void require_metadata_for(const Task& task) {
  if (task.kind == TaskKind::raw) {
    fail(ErrorCode::unsupported,
         "the model's task is raw, which gives no boxes, classes or masks to attach; compile it "
         "with a --task of detect, classify or segment");
  }
  constexpr bool can_attach_keypoints = AMBLE_HAS_TENSOR_MTD;
  if (!can_attach_keypoints && !task.keypoints.empty()) {
    fail(ErrorCode::unsupported,
         "the model gives keypoints, which need GStreamer 1.28; build the element against that, or "
         "compile the model with a --task that has no keypoints");
  }
}

void attach_results(GstBuffer* buffer, const Results& results, const Task& task,
                    const Rect& picture) {
  require_metadata_for(task);
  const MetadataWriter writer(buffer, results, task, picture);
  if (task.kind == TaskKind::detect) writer.add_detections();
  if (task.kind == TaskKind::classify) writer.add_classification();
  if (task.kind == TaskKind::segment) writer.add_segmentation();
}

}  // namespace amble::gstreamer
