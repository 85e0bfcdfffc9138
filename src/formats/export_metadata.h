#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "amble/geometry.h"
#include "formats/file_set.h"

namespace amble::formats {

/// What the `metadata.yaml` that Ultralytics' exporter writes beside a compiled model says.
struct ExportMetadata {
  std::string origin;  ///< The file, in quotes, for messages.
  std::string task;    ///< Such as "detect", "segment", "pose", "obb" or "classify".
  std::vector<std::string> labels;
  Size input_size;  ///< Empty if it is not stated.
  int keypoint_count = 0;
  int keypoint_size = 3;
  bool end_to_end = false;  ///< Whether the model needs no NMS.

  /// The same facts as that exporter writes them into an ONNX file, for a graph's `metadata`.
  AMBLE_INTERNAL std::map<std::string, std::string> graph_metadata() const;
};

/// Reads the metadata.yaml beside the file `name`. Nothing if there is none, or if it has no
/// "names" and "task", and so is some other tool's.
AMBLE_INTERNAL std::optional<ExportMetadata> export_metadata_beside(const FileSet& files,
                                                                    const std::string& name);

}  // namespace amble::formats
