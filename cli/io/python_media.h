#pragma once

#include <memory>
#include <string>

#include "cli/io/media/media.h"
#include "cli/io/media/video.h"
#include "devices/python/process.h"

// The media modules of a command that has no native ones, as in a wheel. They call Pillow and PyAV
// in Python processes. python/amble/_media is the other end, and describes the messages.
namespace amble::cli {

/// Starts the process for "photos" or "video". Throws, with the remedy, if Python or the library
/// is missing. The process ends as soon as the result is destroyed, whatever it is doing.
std::shared_ptr<devices::PythonProcess> start_media_process(const std::string& kind);

const PhotoModule& python_photos();
const VideoModule& python_video();

}  // namespace amble::cli
