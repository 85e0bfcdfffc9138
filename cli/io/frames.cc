#include "cli/io/frames.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/file_kinds.h"
#include "cli/io/photos.h"

namespace amble::cli {

FrameReader::FrameReader(const std::vector<Input>& inputs) {
  for (const Input& input : inputs) {
    if (!input.is_stream()) files_.push_back(&input);
  }
  total_ = std::ssize(files_);
}

std::optional<Frame> FrameReader::next() {
  if (video_) {
    if (std::optional<Frame> frame = video_->read()) return frame;
    close_video(*std::exchange(video_, nullptr));
  }
  if (next_file_ == files_.size()) return std::nullopt;
  const Input& input = *files_[next_file_++];
  if (!input.is_video()) {
    const auto photo = std::make_shared<const Photo>(read_photo(input.path));
    return Frame{.input = &input, .image = photo->image(input.view), .owner = photo};
  }

  auto video = std::make_unique<Video>(input, file_source(input.path));
  std::optional<Frame> frame = video->read();
  if (!frame) {
    refuse_foreign_file(input.path);
    fail(ErrorCode::io, "'{}' is not a video, or is damaged; save it again as MP4",
         input.path.string());
  }
  total_ += std::max<std::int64_t>(video->frame_count() - 1, 0);
  video_ = std::move(video);
  return frame;
}

void FrameReader::close_video(const Video& video) {
  if (const std::string damage = video.damage(); !damage.empty()) {
    ++damaged_videos_;
    warn("{}", damage);
  } else if (video.frames_read() < video.frame_count() * 9 / 10) {
    // A header's count is only an estimate where the frame rate varies.
    warn("'{}' ends after {} of its {} frames; it may be cut short",
         files_[next_file_ - 1]->path.string(), video.frames_read(), video.frame_count());
  }
}

}  // namespace amble::cli
