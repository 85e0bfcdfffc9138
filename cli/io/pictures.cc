#include "cli/pictures.h"

#include "base/error.h"
#include "cli/photos.h"

namespace amble::cli {

std::filesystem::path Pictures::path_of(const Source& source) const {
  if (source.is_video) return folder_ / (source.stem + ".mp4");
  const std::string extension = extension_of(source.path);
  const bool kept = extension == ".jpg" || extension == ".jpeg" || extension == ".png";
  return folder_ / (source.stem + (kept ? source.path.extension().string() : ".png"));
}

void Pictures::add(const Results& results, Frame& frame) {
  photo_module().draw(results, labels_, frame.photo);
  if (frame.source != video_source_) finish();
  if (!frame.source->is_video) return write_photo(frame.photo, path_of(*frame.source));
  if (!video_) start_video(frame);
  video_->write(frame.photo);
  ++video_frames_;
}

void Pictures::start_video(const Frame& frame) {
  const std::filesystem::path path = path_of(*frame.source);
  video_file_.emplace(path);
  video_ = video_module().create(video_file_->descriptor_path(), frame.photo.size,
                                 frame.frames_per_second);
  if (!video_) {
    fail(ErrorCode::io, "cannot write the video '{}'; check the free space", path.string());
  }
  video_source_ = frame.source;
  video_frames_ = 0;
}

void Pictures::finish() {
  if (!video_) return;
  video_.reset();
  // The writer reports no errors, so a full disk shows only when the file is read back.
  const auto written = video_module().open(video_file_->descriptor_path());
  if (!written || written->frame_count() != video_frames_) {
    fail(ErrorCode::io, "cannot write all of the video '{}'; is the disk full?",
         path_of(*video_source_).string());
  }
  video_file_->commit();
}

}  // namespace amble::cli
