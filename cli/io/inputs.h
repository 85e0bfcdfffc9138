#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "amble/geometry.h"

namespace amble::cli {

/// The last three are streams: videos that are read as they arrive, side by side.
enum class InputKind { photo, video, address, camera, pipe };

/// Something to run a model on.
struct Input {
  /// What lines and messages call it: a path, "-", or an address without its secrets.
  std::filesystem::path path;
  /// The name of its outputs: its own without the extension, or "stream-N". A number is added if
  /// an earlier input has that name.
  std::string stem;
  InputKind kind = InputKind::photo;
  std::string address;  ///< With its secrets, and so for the video module alone.
  int stream = -1;      ///< Its place among the streams, if it is one.
  View view;            ///< Of each of its frames.

  bool is_video() const { return kind != InputKind::photo; }
  bool is_stream() const { return stream >= 0; }
  /// As "stream 0 (/dev/video0)". Two addresses may look alike without their secrets.
  std::string stream_name() const;
};

/// Expands folders into their photos. Throws for a path that does not exist, and for an address
/// that Amble cannot use.
std::vector<Input> list_inputs(const std::vector<std::filesystem::path>& arguments,
                               const View& view = {});

}  // namespace amble::cli
