#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/bound/sheet_reader.h"
#include "host/decode/frame_mapping.h"

// The tasks that read whole tensors.
namespace amble {

/// The best classes, with the classes as the SIMD lanes.
class Classifier {
 public:
  Classifier(const RowProgram& program, std::span<const Source> sources, const Task& task);
  void classify(const Frame& frame, const DecodeOptions& options, Results& results);

 private:
  SheetReader scores_;
  int top_k_;
  std::vector<std::int32_t> order_;
};

/// A class for each pixel of the frame. Scores are computed at their own small size, and resized
/// only as far as is needed to tell the winner.
class Segmenter {
 public:
  Segmenter(const RowProgram& program, std::span<const Source> sources);
  void segment(const Frame& frame, const FrameMapping& mapping, Results& results);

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
  void label_source(const Frame& frame);
  void copy_labels(Results& results) const;
  void clear_unseen(Results& results) const;

  SheetReader values_;
  Shape shape_;
  bool holds_labels_;
  std::vector<Tap> graph_columns_;
  std::vector<Tap> graph_rows_;
  bool blends_;  // If not, labels are found at the source's size and then copied.
  std::vector<std::uint16_t> source_labels_;
  FrameMapping mapping_;
  std::vector<Tap> columns_;
  std::vector<Tap> rows_;
  Resizer resizer_;
};

/// The graph's own tensors.
class TensorWriter {
 public:
  TensorWriter(const RowProgram& program, std::span<const Source> sources);
  void write(const Frame& frame, Results& results);

 private:
  std::vector<SheetReader> readers_;
  std::vector<Tensor> descriptions_;  // With no bytes.
};

}  // namespace amble
