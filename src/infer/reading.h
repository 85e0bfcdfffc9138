#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "amble/load.h"
#include "graph/graph.h"
#include "graph/onnx_io.h"

// The one way from a source model's file to its graph, its preprocessing and its task.
namespace amble::infer {

/// A source model in another format than ONNX, as a float graph with what its file states.
struct Translation {
  graph::Graph graph;
  std::optional<Task> task;
  std::string basis;  ///< What states the task, in words.
  /// Only its mean and std count. The trial keeps them unless others are clearly better.
  std::optional<Preprocessing> likely_scaling;
};

/// What the user states about a source model.
struct Statement {
  std::optional<Task> task;
  std::filesystem::path tail;
  std::optional<Labels> labels;
  std::vector<float> anchors;
  PhotoOptions photo;
  OnnxOptions onnx;
  /// Whether this reading only stands in until the first frames bring photos for a trial.
  bool provisional = false;
  /// Sees the graph as soon as it is read, and may throw if the caller has no use for it.
  std::function<void(const graph::Graph&)> screen;
  std::optional<Translation> translation;  ///< Takes the place of the file's contents.
};

/// How much of a reading the caller needs.
enum class Need {
  outputs,  ///< The graph with the user's tail, and the stated or default preprocessing.
  graph,    ///< The same, with a stated head decoded and NMS peeled off, as for a task.
  task,     ///< Everything, by evidence.
};

/// A source model, with all that it takes to run it.
struct Reading {
  graph::ReadOptions read_options;   ///< The shapes and constants that the file was read with.
  bool real_ends = false;            ///< Whether graph::make_ends_real then changed it.
  std::optional<graph::Graph> tail;  ///< The user's, or the one that decodes a raw head.
  bool peeled = false;               ///< Whether NMS was then peeled off.
  graph::Graph graph;                ///< The result of those steps.
  std::optional<Preprocessing> preprocessing;  ///< Absent unless the first input takes a photo.
  std::optional<Task> task;                    ///< Present for Need::task.
  std::vector<std::string> notes;              ///< What was concluded and why, for the user.

  Size input_size() const { return preprocessing ? preprocessing->size : Size{}; }
};

/// Takes what `statement` leaves open from the graph and from a trial on its photos, and tries the
/// task on them. Throws a bad_task Error, with the evidence, if the task fails or none is found.
/// A raw head is the same whatever the photo, so one that the user's photos do not reveal is looked
/// for on the witness photo.
Reading read_model(const std::filesystem::path& file, const Statement& statement, Need need);

/// Overwrites those of `settings` that the user has stated. Throws if they cannot be meant.
void apply_stated(const PhotoOptions& stated, Preprocessing& settings);

/// Peels NMS off the graph, if it ends in one that allows that. A reading with no task gets the one
/// that stands for the NMS.
void peel(Reading& reading);

/// Whether a trial can feed the graph from photos alone.
bool runs_on_photos(const graph::Graph& graph);

}  // namespace amble::infer
