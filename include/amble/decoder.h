#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "amble/results.h"

namespace amble {

/// Everything here may change from one call to the next. Thresholds lie from 0 to 1, and classes
/// must be ones that the model has.
struct DecodeOptions {
  float conf = 0.25f;             ///< A detection's score, or a plane's pixel, must be above this.
  float iou = 0.45f;              ///< NMS drops a box that overlaps a better one by more.
  std::vector<float> class_conf;  ///< Entry i, unless it is NaN, replaces `conf` for class i.
  std::vector<int> classes;       ///< If not empty, detections of other classes are dropped.
  bool multi_label = false;       ///< Every passing class of a row counts, not only its best.
  bool class_agnostic = false;    ///< NMS also compares boxes of different classes.
  int max_detections = 300;
  bool masks = true;  ///< If false, masks stay empty until Decoder::make_mask asks for one.
  /// If set, results are in the pixels of a frame of this size that was fitted to the network's
  /// input by `fit`, and clipped to it. Otherwise they are in the input's pixels, not clipped.
  Size source;
  std::optional<Fit> fit;  ///< If not set, the model's own fit, or letterbox if it states none.
  int sample = 0;          ///< The frame to decode, where the buffers hold a batch.
  View view;               ///< The part of `source` that was fitted, as in the frame's Image.
};

/// Turns a device's raw output buffers into results. Get one from load_decoder or open_decoder.
///
/// An object serves one thread at a time, so give each thread a copy. Once it and the caller's
/// Results have seen their largest frame, a fused decoder allocates nothing.
class AMBLE_API Decoder {
 public:
  class Impl;
  explicit Decoder(std::unique_ptr<Impl> impl);
  Decoder(const Decoder& other);
  Decoder(Decoder&& other) noexcept;
  Decoder& operator=(Decoder other) noexcept;
  ~Decoder();

  /// Takes a buffer for each entry of buffer_sizes(), of at least that size, and reads it in place.
  /// A longer one is refused if its size suggests a wider type, or padding that is not described.
  void decode(std::span<const Bytes> buffers, Results& results, const DecodeOptions& options = {});

  /// Throws the Error that decode would if the options do not suit this model.
  void check(const DecodeOptions& options) const;

  /// Fills in the mask of detection `index` of the last call's results. The buffers of that call
  /// must be alive and unchanged.
  void make_mask(std::size_t index, Results& results);

  /// The device's outputs, in the order of the buffers.
  const std::vector<TensorSpec>& tensors() const;
  const std::vector<std::int64_t>& buffer_sizes() const;
  int batch() const;
  const Task& task() const;
  Size input_size() const;

  /// How many classes the results can have. It is 0 where the graph's shapes do not say: for the
  /// task raw, and for a graph that gives class numbers in place of a score for each class.
  int class_count() const;

  /// True if no part of the tail runs densely, on ONNX Runtime or in a user's kernel.
  bool fused() const;

  /// A few lines on which bytes are scanned at these options and what is computed afterwards.
  std::string explain(const DecodeOptions& options = {}) const;

  /// For Amble's own layers, which alone know the type.
  Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

}  // namespace amble
