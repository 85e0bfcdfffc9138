#include "host/decode/tensor_tasks.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "host/decode/options.h"
#include "host/program/selector.h"
#include "host/transfer.h"
#include "kernels/exponentials.h"

namespace amble::host {
namespace {

using kernels::Frame;

// For each pixel of the frame, the tap of the graph's pixel that holds its centre.
std::vector<Tap> taps_in_frame(const std::vector<Tap>& graph_taps, const AxisMapping& axis,
                               int input_size, int frame_size) {
  const auto graph_size = static_cast<double>(graph_taps.size());
  std::vector<Tap> taps;
  for (int pixel = 0; pixel < frame_size; ++pixel) {
    const double position = axis.to_input(pixel + 0.5) * graph_size / input_size;
    taps.push_back(graph_taps[static_cast<std::size_t>(std::clamp(position, 0.0, graph_size - 1))]);
  }
  return taps;
}

bool any_weight(const std::vector<Tap>& taps) {
  return std::ranges::any_of(taps, [](const Tap& tap) { return tap.weight != 0; });
}

// The frame's pixels whose centres the network saw, with the end not included.
std::pair<int, int> seen_pixels(const AxisMapping& axis, int input_size, int frame_size) {
  const auto first_from = [&](int edge) {
    const double pixel = std::ceil(axis.to_frame(static_cast<float>(edge)) - 0.5);
    return static_cast<int>(std::clamp<double>(pixel, 0, frame_size));
  };
  return {first_from(0), first_from(input_size)};
}

std::optional<PlaneMasker> masker_for(const RowProgram& program, const Task& task) {
  const Shape& shape = program.tensors[0].shape;
  if (program.holds_labels || !planes_are_masks(task, shape[0])) return std::nullopt;
  const int sigmoids =
      (program.holds_logits ? 1 : 0) + (task.activation == ScoreActivation::sigmoid ? 1 : 0);
  return PlaneMasker(static_cast<int>(shape[0]),
                     {static_cast<int>(shape[2]), static_cast<int>(shape[1])}, sigmoids);
}

// The input whose elements, or their sigmoids, are the whole of a float32 output in the same order.
// Else null.
const BoundInput* input_copied_by(const TensorSheet& tensor, std::span<const BoundInput> inputs,
                                  bool sigmoids) {
  if (tensor.type != ElementType::float32 || tensor.values.segments.size() != 1) return nullptr;
  const Segment& segment = tensor.values.segments[0];
  std::vector<Value> columns = segment.columns[Role::scores];
  for (Value& column : columns) {
    if (!sigmoids) break;
    if (segment.code[column].op != kernels::Op::sigmoid) return nullptr;
    column = segment.code[column].arguments[0];
  }
  const auto [input, pattern, first_offset] = segment.code[columns[0]].arguments;
  const std::int64_t stride =
      tensor.column_axis < 0 ? tensor.values.rows : dense_strides(tensor.shape)[tensor.column_axis];
  for (std::int64_t column = 0; column < std::ssize(columns); ++column) {
    const auto offset = static_cast<std::int32_t>(column * stride);
    const Instruction load = {kernels::Op::load, {input, pattern, offset}};
    if (segment.code[columns[column]] != load) return nullptr;
  }
  for (std::int64_t row = 0; row < tensor.values.rows; ++row) {
    const std::int64_t element = row / stride * stride * std::ssize(columns) + row % stride;
    if (segment.patterns[pattern][row] != element) return nullptr;
  }
  const TensorSpec& spec = inputs[input].spec;
  const bool whole = element_count(spec.shape) == element_count(tensor.shape);
  return whole && spec.type <= ElementType::float32 ? &inputs[input] : nullptr;
}

void take_sigmoids(std::span<float> values) {
  const std::span<float> rest = values.last(values.size() % kernels::lane_group);
  kernels::sigmoids(values.data(), static_cast<int>(values.size() - rest.size()), values.data());
  for (float& value : rest) value = kernels::evaluate(kernels::Op::sigmoid, value);
}

}  // namespace

Classifier::Classifier(const RowProgram& program, std::span<const BoundInput> inputs,
                       const Task& task)
    : scores_(program.tensors[0], inputs),
      top_k_(task.top_k),
      activation_(task.activation),
      background_(task.background) {}

std::span<const float> Classifier::activated(std::span<const float> scores) {
  if (activation_ == ScoreActivation::none) return scores;
  probabilities_.assign(scores.begin(), scores.end());
  if (activation_ == ScoreActivation::sigmoid) {
    for (float& value : probabilities_) value = kernels::evaluate(kernels::Op::sigmoid, value);
    return probabilities_;
  }
  const float highest = std::ranges::max(scores);
  double sum = 0;
  for (float& value : probabilities_) {
    value = std::exp(value - highest);
    sum += value;
  }
  for (float& value : probabilities_) value = static_cast<float>(value / sum);
  return probabilities_;
}

void Classifier::classify(const Frame& frame, const DecodeOptions& options, Results& results) {
  std::span<const float> scores = activated(scores_.read(frame));
  if (background_ == Background::first) scores = scores.subspan(1);
  if (background_ == Background::last) scores = scores.first(scores.size() - 1);
  order_.clear();
  for (std::int32_t label = 0; label < std::ssize(scores); ++label) {
    if ((options.classes.empty() || is_listed(options, label)) && !std::isnan(scores[label])) {
      order_.push_back(label);
    }
  }
  const auto end = order_.begin() + std::clamp<std::ptrdiff_t>(top_k_, 0, std::ssize(order_));
  std::ranges::partial_sort(order_, end, [&](std::int32_t a, std::int32_t b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : a < b;
  });
  results.classes.assign(order_.begin(), end);
  for (const std::int32_t label : results.classes) results.scores.push_back(scores[label]);
}

Segmenter::Segmenter(const RowProgram& program, std::span<const BoundInput> inputs,
                     const Task& task)
    : values_(program.tensors[0], inputs),
      shape_(program.tensors[0].shape),
      holds_labels_(program.holds_labels),
      graph_columns_(program.column_taps),
      graph_rows_(program.row_taps),
      planes_(masker_for(program, task)),
      blends_(!holds_labels_ && !planes_ &&
              (any_weight(graph_columns_) || any_weight(graph_rows_))) {}

Size Segmenter::size() const {
  return {static_cast<int>(graph_columns_.size()), static_cast<int>(graph_rows_.size())};
}

void Segmenter::aim(const FrameMapping& mapping) {
  if (mapping == mapping_ && (!blends_ || resizer_.kernel)) return;
  columns_ = taps_in_frame(graph_columns_, mapping.x, mapping.input.width, mapping.frame.width);
  rows_ = taps_in_frame(graph_rows_, mapping.y, mapping.input.height, mapping.frame.height);
  if (blends_) {
    const Size small = {static_cast<int>(shape_[2]), static_cast<int>(shape_[1])};
    resizer_.kernel = std::make_unique<LabelResizer>(shape_[0], small, columns_, rows_);
  }
  mapping_ = mapping;
}

void Segmenter::label_before_resize(const Frame& frame) {
  small_labels_.resize(shape_[1] * shape_[2]);
  if (!holds_labels_) {
    values_.read_best_columns(frame, small_labels_);
    return;
  }
  const std::span<const float> labels = values_.read(frame);
  std::ranges::transform(labels, small_labels_.begin(), [](float label) {
    const bool valid = label >= 0 && label < Results::no_class;
    return valid ? static_cast<std::uint16_t>(label) : Results::no_class;
  });
}

void Segmenter::copy_labels(Results& results) const {
  const std::size_t width = columns_.size();
  for (std::size_t y = 0; y < rows_.size(); ++y) {
    std::uint16_t* out = &results.class_map[y * width];
    if (y > 0 && rows_[y].first == rows_[y - 1].first) {
      std::copy_n(out - width, width, out);
      continue;
    }
    const std::uint16_t* small = &small_labels_[rows_[y].first * shape_[2]];
    for (const Tap& column : columns_) *out++ = small[column.first];
  }
}

// A crop hides part of the frame from the network.
Mask Segmenter::seen_window() const {
  const auto [left, right] = seen_pixels(mapping_.x, mapping_.input.width, mapping_.frame.width);
  const auto [top, bottom] = seen_pixels(mapping_.y, mapping_.input.height, mapping_.frame.height);
  return {left, top, right - left, bottom - top};
}

void Segmenter::clear_unseen(Results& results) const {
  const Size frame = mapping_.frame;
  const Mask seen = seen_window();
  const int right = seen.x + seen.width;
  for (int y = 0; y < frame.height; ++y) {
    std::uint16_t* row = &results.class_map[static_cast<std::size_t>(y) * frame.width];
    const bool row_is_seen = y >= seen.y && y < seen.y + seen.height;
    std::fill(row, row + (row_is_seen ? seen.x : right), Results::no_class);
    std::fill(row + right, row + frame.width, Results::no_class);
  }
}

void Segmenter::segment(const Frame& frame, const DecodeOptions& options,
                        const FrameMapping& mapping, Results& results) {
  aim(mapping);
  if (planes_) {
    planes_->run(values_.read(frame), columns_, rows_, seen_window(), options, results);
    return;
  }
  results.class_map.resize(columns_.size() * rows_.size());
  if (blends_) {
    const auto read = [&](int begin, int end, int class_stride, float* scores) {
      values_.read_rows(frame, begin, end, class_stride, scores);
    };
    resizer_.kernel->run(std::ref(read), results.class_map);
  } else {
    label_before_resize(frame);
    copy_labels(results);
  }
  clear_unseen(results);
}

TensorWriter::TensorWriter(const RowProgram& program, std::span<const BoundInput> inputs) {
  for (const TensorSheet& tensor : program.tensors) {
    const BoundInput* logits = input_copied_by(tensor, inputs, true);
    if (const BoundInput* input = logits ? logits : input_copied_by(tensor, inputs, false)) {
      sources_.emplace_back(
          Unpacking{*input, checked({.shape = input->spec.shape}), logits != nullptr});
    } else {
      sources_.emplace_back(SheetReader(tensor, inputs));
    }
    descriptions_.push_back({tensor.name, tensor.type, tensor.shape});
  }
}

void TensorWriter::write(const Frame& frame, Results& results) {
  results.tensors.resize(sources_.size());
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    Tensor& tensor = results.tensors[i];
    tensor.name = descriptions_[i].name;
    tensor.type = descriptions_[i].type;
    tensor.shape = descriptions_[i].shape;
    const std::size_t size = element_size(tensor.type);
    tensor.bytes.resize(element_count(tensor.shape) * size);
    if (const auto* copy = std::get_if<Unpacking>(&sources_[i])) {
      transfer(copy->input.spec, frame.tensors[copy->input.tensor], copy->values,
               tensor.bytes.data());
      if (copy->takes_sigmoids) take_sigmoids(elements<float>(tensor));
      continue;
    }
    auto& reader = std::get<SheetReader>(sources_[i]);
    if (tensor.type == ElementType::float32) {
      reader.read(frame, elements<float>(tensor).data());
      continue;
    }
    const std::span<const float> values = reader.read(frame);
    for (std::size_t j = 0; j < values.size(); ++j) {
      store_element(tensor.type, values[j], &tensor.bytes[j * size]);
    }
  }
}

}  // namespace amble::host
