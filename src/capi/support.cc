#include "capi/support.h"

#include <array>
#include <string>

#include "devices/plugin/c_tensor.h"

namespace amble::capi {
namespace {

static_assert(sizeof(amble_box) == sizeof(Box) && sizeof(amble_mask) == sizeof(Mask));
static_assert(AMBLE_CROP == static_cast<int>(Fit::crop));
static_assert(AMBLE_NV21 == static_cast<int>(PixelFormat::nv21));
static_assert(AMBLE_BT709 == static_cast<int>(YuvMatrix::bt709));

// In the order of ErrorCode.
constexpr std::array statuses = {AMBLE_INVALID_ARGUMENT, AMBLE_IO_ERROR,       AMBLE_BAD_MODEL,
                                 AMBLE_BAD_TASK,         AMBLE_UNSUPPORTED,    AMBLE_PAST_LIMIT,
                                 AMBLE_DEVICE_ERROR,     AMBLE_DEVICE_TIMEOUT, AMBLE_QUEUE_FULL,
                                 AMBLE_CANCELLED,        AMBLE_INTERNAL_ERROR};
static_assert(statuses.size() == 1 + static_cast<std::size_t>(ErrorCode::internal));

// An array, so that recording a failure cannot fail.
thread_local std::array<char, 2048> last_error = {};

template <typename T>
const T* or_null(const std::vector<T>& items) {
  return items.empty() ? nullptr : items.data();
}

View view_of(const amble_view& view) {
  return {{view.x, view.y, view.width, view.height}, view.turn};
}

}  // namespace

amble_status record(ErrorCode code, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return statuses[static_cast<std::size_t>(code)];
}

Image image_of(const amble_image& image) {
  return {devices::enum_from_c(image.format, PixelFormat::nv21, "format"),
          {image.width, image.height},
          std::to_array(image.planes),
          std::to_array(image.strides),
          devices::enum_from_c(image.matrix, YuvMatrix::bt709, "matrix"),
          image.full_range,
          view_of(image.view)};
}

void set_options(DecodeOptions& options, const amble_options* given) {
  const amble_options chosen = given == nullptr ? amble_default_options() : *given;
  const auto thresholds = list(chosen.class_conf, chosen.class_conf_count, "class_conf");
  const auto classes = list(chosen.classes, chosen.class_count, "classes");
  options.conf = chosen.conf;
  options.iou = chosen.iou;
  options.class_conf.assign(thresholds.begin(), thresholds.end());
  options.classes.assign(classes.begin(), classes.end());
  options.multi_label = chosen.multi_label;
  options.class_agnostic = chosen.class_agnostic;
  options.masks = chosen.masks;
  options.max_detections = chosen.max_detections;
  options.source = {chosen.source_width, chosen.source_height};
  const amble_fit fit = devices::enum_from_c(chosen.fit, AMBLE_FIT_OF_PACKAGE, "fit");
  options.fit = fit == AMBLE_FIT_OF_PACKAGE ? std::nullopt : std::optional(static_cast<Fit>(fit));
  options.sample = chosen.sample;
  options.view = view_of(chosen.view);
}

amble_results view_results(const Results& results, std::vector<amble_output>& outputs) {
  outputs.clear();
  for (const Tensor& t : results.tensors) {
    // The names of types are string literals.
    const char* type =
        type_name(t.type).data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
    outputs.push_back(
        {t.name.c_str(), type, t.shape.data(), static_cast<int>(t.shape.size()), t.bytes.data()});
  }
  return {.width = results.size.width,
          .height = results.size.height,
          .count = results.scores.size(),
          .scores = or_null(results.scores),
          .classes = or_null(results.classes),
          .boxes = reinterpret_cast<const amble_box*>(or_null(results.boxes)),
          .angles = or_null(results.angles),
          .keypoints = or_null(results.keypoints),
          .keypoint_count = results.keypoint_count,
          .keypoint_size = results.keypoint_size,
          .masks = reinterpret_cast<const amble_mask*>(or_null(results.masks)),
          .mask_pixels = or_null(results.mask_pixels),
          .class_map = or_null(results.class_map),
          .outputs = or_null(outputs),
          .output_count = outputs.size(),
          .mask_count = results.masks.size()};
}

const char* label_of(const Task& task, int class_index) {
  const bool named = class_index >= 0 && class_index < std::ssize(task.labels);
  return named ? task.labels[class_index].c_str() : nullptr;
}

}  // namespace amble::capi

const char* amble_last_error() {
  return amble::capi::last_error.data();
}

amble_options amble_default_options() {
  const amble::DecodeOptions defaults;
  return {.conf = defaults.conf,
          .iou = defaults.iou,
          .masks = defaults.masks,
          .max_detections = defaults.max_detections,
          .fit = AMBLE_FIT_OF_PACKAGE};
}
