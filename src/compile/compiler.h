#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "amble/compile.h"
#include "compile/prepare/prepared_model.h"
#include "compile/split/parts.h"
#include "plan/plan.h"

namespace amble::compiler {

/// A model in parts, with all that its package needs.
struct Compiled {
  std::string name;
  std::string target;
  std::vector<Part> parts;
  std::vector<std::string> inputs;
  std::map<std::string, graph::ValueType> types;  ///< Of the inputs.
  std::optional<Preprocessing> preprocessing;
  std::optional<Task> task;
  std::vector<host::GateHint> gate_hints;
  std::map<std::string, std::string> recipe;
  Partition partition;  ///< Of the source's graph.
};

/// The partition that the structure and the model's own scales alone give.
Partition partition_without_calibration(const SourceModel& source, const Target& target,
                                        const std::vector<std::string>& cut);

/// Calibrates, splits and quantizes. For a package, it also settles the task, lets the device
/// gate, and folds the preamble into the preprocessing.
Compiled compile_parts(const std::filesystem::path& model, const CompileOptions& options,
                       bool for_package);

/// The same for a model that has been read. Afterwards `source.graph` computes in float each value
/// that joins the parts.
Compiled compile_parts(SourceModel& source, const Target& target, const CompileOptions& options,
                       bool for_package);

/// Splits a model, and leaves the parts in float.
Compiled in_parts(const SourceModel& source, const Target& target, const Partition& partition);

/// Gives the first part's work to the preprocessing, if that can do it.
void fold_first_part(Compiled& compiled);

plan::Plan make_plan(const Compiled& compiled);

}  // namespace amble::compiler
