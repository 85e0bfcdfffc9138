#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "amble/decoder.h"
#include "graph/graph.h"
#include "graph/session.h"
#include "infer/source_graph.h"
#include "infer/trial/photos.h"

namespace amble::infer {

/// The scores above which a trial counts a detection, and above which it looks for one again.
constexpr float usual_conf = DecodeOptions().conf;
constexpr float faint_conf = 0.1f;

/// A model's outputs for one picture, all as float32.
using Outputs = std::shared_ptr<const std::vector<Tensor>>;

/// Runs a float model on the pictures of a trial, and remembers its outputs.
class Trial {
 public:
  /// `photos` must outlive the object.
  Trial(graph::Graph graph, const TrialPhotos& photos, const Preprocessing& settings);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  /// Changes how pictures become the input from now on.
  void use(const Preprocessing& settings);

  Outputs outputs(int picture, Change change = Change::none);

  /// The model's inputs for a picture, and its outputs for any inputs.
  std::vector<Tensor> inputs(int picture, Change change = Change::none);
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  /// How many pictures a question may look at, if it runs the model `runs` times on each. This
  /// keeps the trial to a few seconds, and counts work and not time, so that results repeat.
  int affordable_pictures(int runs) const;

  /// The number of photos in one run.
  std::int64_t batch() const { return graph_.types.at(graph_.inputs[0]).shape[0]; }
  const TrialPhotos& photos() const { return photos_; }
  const Preprocessing& settings() const { return settings_[current_]; }

 private:
  graph::Graph graph_;
  const TrialPhotos& photos_;
  graph::Session session_;
  double cost_;
  std::vector<Preprocessing> settings_;  // All that have been used.
  std::size_t current_ = 0;
  std::optional<Feeder> feeder_;
  std::map<std::tuple<std::size_t, int, Change>, Outputs> remembered_;
  std::size_t remembered_bytes_ = 0;
};

/// Reads a trial's outputs as a task says, with the decoder that the user would get.
class TaskReader {
 public:
  TaskReader(Trial& trial, Task task);

  /// Results in the input's pixels. Throws if the task does not fit the outputs.
  Results read(int picture, Change change, float conf);

 private:
  Trial& trial_;
  Task task_;
  std::optional<Decoder> decoder_;
  std::vector<TensorSpec> specs_;  // What `decoder_` was made for.
};

/// The area that two boxes share, over the area that they cover. 0 if either is inside out.
float overlap(const Box& a, const Box& b);

}  // namespace amble::infer
