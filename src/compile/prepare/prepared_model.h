#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "amble/compile.h"
#include "base/error.h"
#include "compile/prepare/given_scales.h"
#include "graph/graph.h"
#include "infer/reading.h"
#include "infer/source_graph.h"

namespace amble::compiler {

/// How to get results from a model's own outputs.
struct Decoding {
  Task task;
  std::optional<graph::Graph> tail;  ///< What the task reads through, for a raw head.
};

/// A user's model, ready to be split.
struct SourceModel {
  std::filesystem::path file;
  graph::ReadOptions read_options;   ///< The shapes and constants that the file was read with.
  std::optional<graph::Graph> tail;  ///< The user's, or the one that decodes a raw head.
  bool peeled = false;               ///< Whether NMS was then peeled off the graph.
  graph::Graph original;             ///< The result of those three steps.
  graph::Graph graph;                ///< The same in float32, with its layers folded.
  GivenScales given;
  Ranges given_ranges;  ///< Includes the values whose scale was dropped as ruinous.
  std::optional<Preprocessing> preprocessing;  ///< Absent unless the first input takes a photo.
  std::optional<Task> task;                    ///< Present if it was read for Need::task.
  std::optional<Decoding> decoding;            ///< For the check, where `task` is absent.
  /// What it takes, beside the model's file, to read the model this way again.
  std::map<std::string, std::string> recipe;

  Size input_size() const { return preprocessing ? preprocessing->size : Size{}; }
};

SourceModel read_source(const std::filesystem::path& model, const CompileOptions& options,
                        infer::Need need = infer::Need::graph);

/// Reads a model that must keep its own outputs. Its preprocessing is still chosen by evidence, and
/// it gets a `decoding` if it is a detector or its task is stated.
SourceModel read_with_own_outputs(const std::filesystem::path& model,
                                  const CompileOptions& options);

/// Reads a model as it was read for the package whose files these are.
SourceModel reread_source(const std::filesystem::path& model,
                          const std::map<std::string, std::string>& package_files);

/// Applies equalize_channels to the float graph, and adds the factors to the recipe.
void equalize_source(SourceModel& source, const std::map<std::string, std::vector<float>>& factors);

/// Calls `action`, and puts the name of the model's file in front of an Error that it throws.
template <typename Action>
auto naming_model(const SourceModel& source, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "cannot use '{}': {}", source.file.string(), error.what());
  }
}

/// Turns samples into the inputs of SourceModel::graph.
class Feeder : public infer::Feeder {
 public:
  explicit Feeder(const SourceModel& source) : infer::Feeder(source.graph, source.preprocessing) {}
};

/// Throws a `cancelled` Error if the callback says so.
void report_progress(const Samples& samples, int done);

/// The mean of `options`, unless it is left out.
std::optional<std::array<float, 3>> stated_mean(const CompileOptions& options);

}  // namespace amble::compiler
