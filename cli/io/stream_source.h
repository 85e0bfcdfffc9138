#pragma once

#include <chrono>
#include <string>

#include "cli/io/inputs.h"
#include "cli/io/media/video.h"

// How to open an address or a camera, and what its answer means.
namespace amble::cli {

struct StreamOptions {
  /// A live stream that gives no frame for this long is opened again.
  std::chrono::duration<double> stall_timeout{15};
  bool every_frame = false;      ///< A live stream waits for the model, and drops no frames.
  bool any_certificate = false;  ///< An encrypted stream's server need not prove who it is.
  /// What to ask of a camera, as "1280x720", "mjpeg" and "30". Each may be empty.
  std::string camera_size;
  std::string camera_format;
  std::string camera_rate;
};

/// The source of an address or a camera.
VideoSource stream_source(const Input& input, const StreamOptions& options);

/// Whether an address that has been opened holds a recording, which has an end and can wait.
bool is_recording(const VideoState& state);

/// Whether a server has refused the login. Cameras lock out a client that keeps trying.
bool is_refusal(const std::string& failure);

/// What to do about a stream that gave no frame at all.
std::string remedy_for(const Input& input, const std::string& failure);

}  // namespace amble::cli
