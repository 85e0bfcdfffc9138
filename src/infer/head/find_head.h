#pragma once

#include <functional>
#include <string>
#include <vector>

#include "amble/geometry.h"
#include "amble/task.h"
#include "amble/tensor.h"

namespace amble::infer {

/// A float model and some photos to try it on.
struct HeadTrial {
  std::vector<TensorSpec> outputs;  ///< The names and shapes of the model's outputs.
  Size input_size;
  bool channels_last = false;  ///< Whether the input is NHWC.
  /// Preprocessed photos, each an input of the model. The trial stops once it has seen enough.
  std::vector<Tensor> photos;
  /// Runs the model on one input, and returns its outputs in the order of `outputs`.
  std::function<std::vector<Tensor>(const Tensor& input)> run;
  std::vector<float> anchors;  ///< The user's, as in Head.
  std::vector<std::string> labels;
};

/// From the least that a trial can learn to the most.
enum class HeadVerdict {
  not_a_head,     ///< The shapes of the outputs fit no grids.
  no_evidence,    ///< No cells agree on an object: wrong photos or preprocessing, or no raw head.
  undecided,      ///< Cells agree, but no formula fits them, or several do.
  needs_anchors,  ///< The anchors are missing, or there is the wrong number of them.
  found,
};

struct HeadFinding {
  HeadVerdict verdict = HeadVerdict::not_a_head;
  /// If found, a detect task whose `head` is set, for make_head_tail.
  Task task;
  /// If found, the head in words, for a note. Otherwise the cause and the remedy, for an error.
  std::string words;
  /// If found, the median distance in cells between the centres that neighbouring cells give.
  double disagreement = 0;
  /// How many pairs of neighbouring cells fired on one object.
  int pairs = 0;
};

/// Whether outputs of these shapes could be a raw head. It runs nothing.
bool could_be_head(const std::vector<TensorSpec>& outputs, Size input_size);

/// Finds how the model's raw outputs encode boxes, from the rule that all cells that fire on one
/// object must give one box, also when the photo is mirrored or zoomed. It runs the model on some
/// of the photos, and on up to 8 altered copies.
HeadFinding find_head(const HeadTrial& trial);

}  // namespace amble::infer
