#include "cli/io/pictures.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <exception>

#include "base/error.h"
#include "cli/io/photos.h"

namespace amble::cli {

DrawnVideo::DrawnVideo(std::filesystem::path path, const Frame& first)
    : path_(std::move(path)),
      is_stream_(first.input->is_stream()),
      size_(first.image.size),
      start_(first.time),
      file_(path_) {
  const VideoTarget target = {
      // The writer may be another process.
      .path = text("/proc/{}/fd/{}", getpid(), file_.descriptor_path().filename().string()),
      .size = {size_.width / 2 * 2, size_.height / 2 * 2},
      .frames_per_second = first.frames_per_second,
      .encoder = {{"preset", "veryfast"},
                  {"tune", "zerolatency"},
                  {"g", "50"},
                  {"colorspace", "bt709"},
                  {"color_range", "tv"}},
      // A browser can start at once if the index comes first. A stream has a short index before
      // each piece, so that neither memory nor the time to close the file grows with its length.
      .container = {
          {"movflags", is_stream_ ? "frag_keyframe+empty_moov+default_base_moof" : "faststart"}}};
  reporting_failure([&] { writer_ = video_module().create(target); });
}

void DrawnVideo::add(const Photo& photo, double time) {
  tick_ = std::max<std::int64_t>(tick_ + 1, std::llround((time - start_) * video_ticks_per_second));
  reporting_failure([&] {
    if (photo.size == size_) return writer_->write(photo, tick_);
    writer_->write(to_photo(photo.image(), size_), tick_);
  });
}

void DrawnVideo::finish() {
  try {
    reporting_failure([&] { writer_->finish(); });
  } catch (const Error&) {
    // A stream cannot be run again, and its video plays up to its last whole piece.
    if (is_stream_) file_.commit();
    throw;
  }
  file_.commit();
}

void DrawnVideo::reporting_failure(const std::function<void()>& action) const {
  try {
    action();
  } catch (const std::runtime_error& error) {
    fail(ErrorCode::io, "cannot write the video '{}': {}; check the free space", path_.string(),
         error.what());
  }
}

std::filesystem::path Pictures::path_of(const Input& input) const {
  if (input.is_video()) return folder_ / (input.stem + ".mp4");
  const std::string extension = extension_of(input.path);
  const bool kept = extension == ".jpg" || extension == ".jpeg" || extension == ".png";
  return folder_ / (input.stem + (kept ? input.path.extension().string() : ".png"));
}

void Pictures::add(const Results& results, const Frame& frame) {
  const Input& input = *frame.input;
  Image whole = frame.image;
  whole.view = {};
  Photo photo = to_photo(whole, whole.size);
  photo_module().draw(results, labels_, photo);
  if (!input.is_stream() && &input != file_input_) {
    if (const auto previous = videos_.extract(file_input_)) previous.mapped().finish();
    file_input_ = &input;
  }
  if (!input.is_video()) return write_photo(photo, path_of(input));
  videos_.try_emplace(&input, path_of(input), frame).first->second.add(photo, frame.time);
}

void Pictures::finish() {
  std::exception_ptr failure;
  for (auto& [input, video] : videos_) {
    try {
      video.finish();
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace amble::cli
