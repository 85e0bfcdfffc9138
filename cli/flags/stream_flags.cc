#include "cli/flags/stream_flags.h"

#include <algorithm>
#include <cmath>

namespace amble::cli {

void StreamFlags::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--duration", &duration_, "Stop the streams after this long (default: at Ctrl-C)",
        "SECONDS"},
       {"--every-frame", &options_.every_frame,
        "Make a live stream wait for a slow model, and drop no frames"},
       {"--stall-timeout", &stall_timeout_,
        "Open a stream again if no frame comes for this long (default 15)", "SECONDS"},
       {"--any-certificate", &options_.any_certificate,
        "Accept an https or rtsps server that cannot prove who it is"},
       {"--camera-size", &options_.camera_size, "The size to ask of a V4L2 camera", "WxH"},
       {"--camera-format", &options_.camera_format,
        "The format to ask of it, such as mjpeg, yuyv422, nv12 or h264", "NAME"},
       {"--camera-rate", &options_.camera_rate, "The frames a second to ask of it", "N"}});
}

StreamOptions StreamFlags::options(const std::vector<Input>& inputs) const {
  const bool positive = duration_ > 0 && stall_timeout_ > 0;
  if (!positive) throw UsageError("--duration and --stall-timeout must be more than 0");
  if (std::isfinite(duration_) && std::ranges::none_of(inputs, &Input::is_stream)) {
    throw UsageError("--duration needs an address, a camera or a pipe as an input");
  }
  const std::string wishes = options_.camera_size + options_.camera_format + options_.camera_rate;
  if (!wishes.empty() && std::ranges::count(inputs, InputKind::camera, &Input::kind) == 0) {
    throw UsageError("the --camera flags need a camera as an input, such as /dev/video0");
  }
  StreamOptions options = options_;
  options.stall_timeout = std::chrono::duration<float>(stall_timeout_);
  return options;
}

}  // namespace amble::cli
