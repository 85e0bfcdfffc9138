#include "cli/frames.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "cli/photos.h"

namespace amble::cli {

std::vector<Source> list_sources(const std::vector<std::filesystem::path>& inputs) {
  std::vector<Source> sources;
  // In lower case, since memory cards and shared folders take A.jpg and a.jpg for one file.
  std::set<std::string> taken;
  for (const std::filesystem::path& input : inputs) {
    for (const std::filesystem::path& path : list_photos(input)) {
      sources.push_back({path, path.stem().string(), is_video(path)});
      taken.insert(lower_case(sources.back().stem));
    }
  }
  std::map<std::string, int> uses;
  for (Source& source : sources) {
    const std::string stem = source.stem;
    int& number = ++uses[lower_case(stem)];
    if (number == 1) continue;
    while (!taken.insert(text("{}-{}", lower_case(stem), number)).second) ++number;
    source.stem = text("{}-{}", stem, number);
  }
  return sources;
}

std::optional<Frame> FrameReader::next() {
  if (video_) {
    if (std::optional<Frame> frame = next_of_video()) return frame;
  }
  if (next_source_ == sources_.size()) return std::nullopt;
  const Source& source = sources_[next_source_++];
  if (!source.is_video) return Frame{.source = &source, .photo = read_photo(source.path)};

  video_ = video_module().open(std::filesystem::absolute(source.path));
  next_frame_ = 0;
  std::optional<Frame> frame = video_ ? next_of_video() : std::nullopt;
  if (!frame) {
    fail(ErrorCode::io, "'{}' is not a video, or is damaged; save it again as MP4",
         source.path.string());
  }
  total_ += std::max<std::int64_t>(video_->frame_count() - 1, 0);
  return frame;
}

std::optional<Frame> FrameReader::next_of_video() {
  Frame frame = {&sources_[next_source_ - 1], next_frame_, video_->frames_per_second()};
  if (video_->read(frame.photo)) {
    ++next_frame_;
    return frame;
  }
  // A header's count is an estimate, so only a clear shortfall means damage.
  if (next_frame_ > 0 && next_frame_ < video_->frame_count() * 9 / 10) {
    warn("'{}' ends after {} of its {} frames; it may be cut short", frame.source->path.string(),
         next_frame_, video_->frame_count());
  }
  video_.reset();
  return std::nullopt;
}

}  // namespace amble::cli
