#pragma once

#include <filesystem>
#include <optional>

#include "formats/export_metadata.h"
#include "infer/reading.h"
#include "load/open_plan.h"
#include "load/tflite/photo_evidence.h"

namespace amble::load {

/// A TFLite file, cut into the core that stays TFLite and a graph of the rest.
struct TfliteFile {
  plan::Plan plan;  ///< Has the core as its one stage, and no outputs yet.
  /// With `has_layers`, the graph is the whole model in float, and the core's outputs are values of
  /// it. Otherwise it starts from those outputs.
  infer::Translation translation;
  bool has_layers = false;
  PhotoEvidence photo;
  std::optional<formats::ExportMetadata> exported;
};

/// The graph ends in outputs that suit the task and the tail of `options`. With `wants_layers`, it
/// has the core's layers if each has a translation.
TfliteFile read_tflite(const std::filesystem::path& path, const LoadOptions& options,
                       bool wants_layers);

/// The plan of `file`, with the part of `graph` that follows the core as its tail.
OpenPlan with_tail_from(const TfliteFile& file, const graph::Graph& graph);

}  // namespace amble::load
