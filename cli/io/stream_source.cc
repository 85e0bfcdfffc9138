#include "cli/io/stream_source.h"

#include "cli/secrets.h"

namespace amble::cli {

VideoSource stream_source(const Input& input, const StreamOptions& options) {
  if (input.kind == InputKind::camera) {
    FfmpegOptions wishes = {{"video_size", options.camera_size},
                            {"input_format", options.camera_format},
                            {"framerate", options.camera_rate}};
    std::erase_if(wishes, [](const auto& wish) { return wish.second.empty(); });
    return {.address = std::filesystem::absolute(input.path), .device = "v4l2", .options = wishes};
  }
  // A server's playlist cannot lead to a file. RTSP goes over TCP if it can, as UDP loses packets.
  return {.address = input.address,
          .options = {{"protocol_whitelist", "http,https,httpproxy,crypto,tcp,tls,rtp,udp"},
                      {"rtsp_flags", "prefer_tcp"},
                      {"allowed_media_types", "video"},
                      {"tls_verify", options.any_certificate ? "0" : "1"}}};
}

bool is_recording(const VideoState& state) {
  // These only describe a video, so their own length says nothing.
  const bool is_list = state.format == "rtsp" || state.format == "hls" || state.format == "dash";
  // Some cameras state a huge length for their endless JPEGs.
  return is_list ? state.seconds > 0 : state.bytes > 0 && state.format != "mpjpeg";
}

bool is_refusal(const std::string& failure) {
  return failure.starts_with("Server returned 401") || failure.starts_with("Server returned 403");
}

std::string remedy_for(const Input& input, const std::string& failure) {
  if (input.kind == InputKind::pipe) {
    return "send a format that can be read in order, such as MPEG-TS, Matroska or raw H.264, and "
           "give an MP4 file by its name";
  }
  if (input.kind == InputKind::camera) {
    return "check that it is a camera that you may open and no other program is using, and what "
           "`v4l2-ctl --list-formats-ext` says it offers";
  }
  if (is_refusal(failure)) return "check the user and the password";
  const bool encrypted = scheme_of(input.address).ends_with('s');
  return encrypted ? "check the address, and give --any-certificate if the camera signs its own"
                   : "check the address, and that the camera is on";
}

}  // namespace amble::cli
