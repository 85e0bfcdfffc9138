#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <string_view>
#include <vector>

#include "amble/amble.h"
#include "amble/package.h"
#include "base/error.h"

// The scratch members keep their memory from frame to frame.
struct amble_decoder {
  amble::Decoder decoder;
  amble::DecodeOptions options;
  std::vector<amble::Bytes> buffers;
  amble::Results results;
  std::vector<amble_output> outputs;
};

struct amble_preprocessor {
  amble::Preprocessor preprocessor;
};

namespace amble {
namespace {

static_assert(sizeof(amble_box) == sizeof(Box) && sizeof(amble_mask) == sizeof(Mask));
static_assert(AMBLE_FLOAT32 == static_cast<int>(ElementType::float32));
static_assert(AMBLE_CROP == static_cast<int>(Fit::crop));
static_assert(AMBLE_YUYV == static_cast<int>(PixelFormat::yuyv));
static_assert(AMBLE_PAST_LIMIT == 1 + static_cast<int>(ErrorCode::limit));

// An array, so that recording a failure cannot fail.
thread_local std::array<char, 2048> last_error = {};

amble_status record(amble_status status, std::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

template <typename Action>
amble_status guarded(const Action& action) noexcept {
  try {
    action();
    return AMBLE_OK;
  } catch (const Error& error) {
    const int status = std::min<int>(1 + static_cast<int>(error.code()), AMBLE_INTERNAL_ERROR);
    return record(static_cast<amble_status>(status), error.what());
  } catch (const std::exception& error) {
    return record(AMBLE_INTERNAL_ERROR, error.what());
  }
}

template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "`{}` is null; pass one", name);
  return pointer;
}

template <typename T>
std::span<const T> list(const T* items, std::size_t count, std::string_view name) {
  return {count == 0 ? items : required(items, name), count};
}

// A C caller may have stored any number in an enumeration.
template <typename Enum, typename CEnum>
Enum from_c(const CEnum& value, Enum last, std::string_view name) {
  const auto number = std::bit_cast<unsigned>(value);
  if (number <= static_cast<unsigned>(last)) return static_cast<Enum>(number);
  fail(ErrorCode::invalid_argument, "`{}` is {}; use one of the values in amble.h", name, number);
}

Quantization quantization_of(const amble_tensor& t) {
  Quantization q;
  if (t.scale != 0) q.scales = {t.scale};
  if (t.zero_point != 0) q.zero_points = {t.zero_point};
  const std::int64_t channels = t.rank > 1 ? t.shape[1] : 1;
  if (t.channel_scales != nullptr) q.scales.assign(t.channel_scales, t.channel_scales + channels);
  if (t.channel_zero_points != nullptr) {
    q.zero_points.assign(t.channel_zero_points, t.channel_zero_points + channels);
  }
  return q;
}

TensorSpec spec_of(const amble_tensor& t) {
  TensorSpec spec = {t.name == nullptr ? "" : t.name, from_c(t.type, ElementType::float32, "type")};
  if (t.rank < 1 || t.rank > AMBLE_MAX_RANK) {
    fail(ErrorCode::invalid_argument, "tensor '{}' has rank {}, but it must be 1 to {}", spec.name,
         t.rank, AMBLE_MAX_RANK);
  }
  spec.shape.assign(t.shape, t.shape + t.rank);
  LayoutOptions options = {.block = t.block,
                           .plane_alignment = t.plane_alignment == 0 ? 1 : t.plane_alignment};
  for (int i = 0; i < t.rank; ++i) options.padding.push_back({t.pad_before[i], t.pad_after[i]});
  constexpr std::array dense_orders = {"n", "nc", "ncw", "nchw", "ncdhw"};
  const char* order = t.order == nullptr ? dense_orders[t.rank - 1] : t.order;
  spec.layout = make_layout(spec.type, spec.shape, order, options);
  spec.quantization = quantization_of(t);
  return spec;
}

void set_options(DecodeOptions& options, const amble_options& given) {
  const auto thresholds = list(given.class_conf, given.class_conf_count, "class_conf");
  const auto classes = list(given.classes, given.class_count, "classes");
  options.conf = given.conf;
  options.iou = given.iou;
  options.class_conf.assign(thresholds.begin(), thresholds.end());
  options.classes.assign(classes.begin(), classes.end());
  options.multi_label = given.multi_label;
  options.class_agnostic = given.class_agnostic;
  options.masks = given.masks;
  options.max_detections = given.max_detections;
  options.source = {given.source_width, given.source_height};
  options.fit = from_c(given.fit, Fit::crop, "fit");
  options.sample = given.sample;
}

template <typename T>
const T* or_null(const std::vector<T>& items) {
  return items.empty() ? nullptr : items.data();
}

amble_results view_results(amble_decoder& self) {
  const Results& r = self.results;
  self.outputs.clear();
  for (const Tensor& t : r.tensors) {
    // The names of types are string literals.
    const char* type =
        type_name(t.type).data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
    self.outputs.push_back(
        {t.name.c_str(), type, t.shape.data(), static_cast<int>(t.shape.size()), t.bytes.data()});
  }
  return {.width = r.size.width,
          .height = r.size.height,
          .count = r.scores.size(),
          .scores = or_null(r.scores),
          .classes = or_null(r.classes),
          .boxes = reinterpret_cast<const amble_box*>(or_null(r.boxes)),
          .angles = or_null(r.angles),
          .keypoints = or_null(r.keypoints),
          .keypoint_count = r.keypoint_count,
          .keypoint_size = r.keypoint_size,
          .masks = reinterpret_cast<const amble_mask*>(or_null(r.masks)),
          .mask_pixels = or_null(r.mask_pixels),
          .class_map = or_null(r.class_map),
          .outputs = or_null(self.outputs),
          .output_count = self.outputs.size()};
}

}  // namespace
}  // namespace amble

using amble::guarded;
using amble::required;

const char* amble_last_error() {
  return amble::last_error.data();
}

amble_options amble_default_options() {
  const amble::DecodeOptions defaults;
  return {.conf = defaults.conf,
          .iou = defaults.iou,
          .masks = defaults.masks,
          .max_detections = defaults.max_detections};
}

amble_status amble_decoder_open(const char* package, const amble_tensor* tensors, size_t count,
                                amble_decoder** decoder) {
  return guarded([&] {
    *required(decoder, "decoder") = nullptr;
    std::vector<amble::TensorSpec> specs;
    for (const amble_tensor& tensor : amble::list(tensors, count, "tensors")) {
      specs.push_back(amble::spec_of(tensor));
    }
    *decoder = new amble_decoder{amble::open_decoder(required(package, "package"), specs)};
  });
}

void amble_decoder_close(amble_decoder* decoder) {
  delete decoder;
}

amble_status amble_decode(amble_decoder* decoder, const amble_buffer* buffers, size_t count,
                          const amble_options* options, amble_results* results) {
  return guarded([&] {
    *required(results, "results") = {};
    amble_decoder& self = *required(decoder, "decoder");
    amble::set_options(self.options, options == nullptr ? amble_default_options() : *options);
    self.buffers.clear();
    for (const amble_buffer& buffer : amble::list(buffers, count, "buffers")) {
      self.buffers.push_back(
          amble::list(static_cast<const std::byte*>(buffer.data), buffer.size, "data"));
    }
    self.decoder.decode(self.buffers, self.results, self.options);
    *results = amble::view_results(self);
  });
}

const char* amble_label(const amble_decoder* decoder, int32_t class_index) {
  if (decoder == nullptr || class_index < 0) return nullptr;
  const std::vector<std::string>& labels = decoder->decoder.task().labels;
  return class_index < std::ssize(labels) ? labels[class_index].c_str() : nullptr;
}

amble_status amble_preprocessor_open(const char* package, const amble_tensor* input,
                                     amble_preprocessor** preprocessor) {
  return guarded([&] {
    *required(preprocessor, "preprocessor") = nullptr;
    std::optional<amble::TensorSpec> spec;
    if (input != nullptr) spec = amble::spec_of(*input);
    *preprocessor =
        new amble_preprocessor{amble::open_preprocessor(required(package, "package"), spec)};
  });
}

void amble_preprocessor_close(amble_preprocessor* preprocessor) {
  delete preprocessor;
}

amble_fit amble_preprocessor_fit(const amble_preprocessor* preprocessor) {
  if (preprocessor == nullptr) return AMBLE_LETTERBOX;
  return static_cast<amble_fit>(preprocessor->preprocessor.settings().fit);
}

amble_status amble_preprocess(amble_preprocessor* preprocessor, const amble_image* image,
                              void* buffer, size_t size, int sample) {
  return guarded([&] {
    const amble_image& frame = *required(image, "image");
    const amble::Image view = {amble::from_c(frame.format, amble::PixelFormat::yuyv, "format"),
                               {frame.width, frame.height},
                               std::to_array(frame.planes),
                               std::to_array(frame.strides)};
    const amble::MutableBytes bytes(static_cast<std::byte*>(required(buffer, "buffer")), size);
    required(preprocessor, "preprocessor")->preprocessor.run(view, bytes, sample);
  });
}
