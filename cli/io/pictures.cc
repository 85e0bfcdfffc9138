#include "cli/io/pictures.h"

#include "base/error.h"
#include "cli/io/photos.h"

namespace amble::cli {

std::filesystem::path Pictures::path_of(const Input& input) const {
  if (input.is_video) return folder_ / (input.stem + ".mp4");
  const std::string extension = extension_of(input.path);
  const bool kept = extension == ".jpg" || extension == ".jpeg" || extension == ".png";
  return folder_ / (input.stem + (kept ? input.path.extension().string() : ".png"));
}

void Pictures::add(const Results& results, Frame& frame) {
  photo_module().draw(results, labels_, frame.photo);
  if (frame.input != video_input_) finish();
  if (!frame.input->is_video) return write_photo(frame.photo, path_of(*frame.input));
  if (!video_) start_video(frame);
  video_->write(frame.photo);
  ++video_frames_;
}

void Pictures::start_video(const Frame& frame) {
  const std::filesystem::path path = path_of(*frame.input);
  video_file_.emplace(path);
  video_ = video_module().create(video_file_->descriptor_path(), frame.photo.size,
                                 frame.frames_per_second);
  if (!video_) {
    fail(ErrorCode::io, "cannot write the video '{}'; check the free space", path.string());
  }
  video_input_ = frame.input;
  video_frames_ = 0;
}

void Pictures::finish() {
  if (!video_) return;
  video_.reset();
  // The writer reports no errors, so a full disk shows only when the file is read back.
  const auto written = video_module().open(video_file_->descriptor_path());
  if (!written || written->frame_count() != video_frames_) {
    fail(ErrorCode::io, "cannot write all of the video '{}'; is the disk full?",
         path_of(*video_input_).string());
  }
  video_file_->commit();
}

}  // namespace amble::cli
