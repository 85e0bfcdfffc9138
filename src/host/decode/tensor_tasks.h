#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "host/bound/sheet_reader.h"
#include "host/decode/frame_mapping.h"
#include "host/decode/plane_masker.h"

// The tasks that read whole tensors.
namespace amble::host {

/// Runs the classify task. Each class is a row of the sheet, so that many are computed at once.
class Classifier {
 public:
  Classifier(const RowProgram& program, std::span<const BoundInput> inputs, const Task& task);
  void classify(const kernels::Frame& frame, const DecodeOptions& options, Results& results);

 private:
  std::span<const float> activated(std::span<const float> scores);

  SheetReader scores_;
  int top_k_;
  ScoreActivation activation_;
  Background background_;
  std::vector<float> probabilities_;
  std::vector<std::int32_t> order_;
};

/// Runs the segment task. Scores are computed at the small size that they have before the graph's
/// last Resize, and are then resized straight to the frame.
class Segmenter {
 public:
  Segmenter(const RowProgram& program, std::span<const BoundInput> inputs, const Task& task);
  void segment(const kernels::Frame& frame, const DecodeOptions& options,
               const FrameMapping& mapping, Results& results);

  /// Whether each plane is compared with a threshold, and not with the other planes.
  bool makes_masks() const { return planes_.has_value(); }

  /// The size of the graph's own class map.
  Size size() const;

 private:
  // A copy starts empty, since a LabelResizer serves one thread.
  struct Resizer {
    Resizer() = default;
    Resizer(const Resizer&) {}
    Resizer& operator=(const Resizer&) = delete;

    std::unique_ptr<LabelResizer> kernel;
  };

  void aim(const FrameMapping& mapping);
  Mask seen_window() const;
  void label_before_resize(const kernels::Frame& frame);
  void copy_labels(Results& results) const;
  void clear_unseen(Results& results) const;

  SheetReader values_;
  Shape shape_;
  bool holds_labels_;
  std::vector<Tap> graph_columns_;
  std::vector<Tap> graph_rows_;
  std::optional<PlaneMasker> planes_;
  bool blends_;  // If false, labels are found before the resize, and then copied.
  std::vector<std::uint16_t> small_labels_;
  FrameMapping mapping_;
  std::vector<Tap> columns_;
  std::vector<Tap> rows_;
  Resizer resizer_;
};

/// Runs the raw task, which gives the graph's own tensors.
class TensorWriter {
 public:
  TensorWriter(const RowProgram& program, std::span<const BoundInput> inputs);
  void write(const kernels::Frame& frame, Results& results);

 private:
  // An output that is an input's elements in their own order, as float32, or their sigmoids.
  struct Unpacking {
    BoundInput input;
    TensorSpec values;
    bool takes_sigmoids = false;
  };

  std::vector<std::variant<SheetReader, Unpacking>> sources_;
  std::vector<Tensor> descriptions_;  // With no bytes.
};

}  // namespace amble::host
