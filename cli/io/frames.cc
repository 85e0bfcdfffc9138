#include "cli/io/frames.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "cli/io/photos.h"
#include "formats/photo_files.h"

namespace amble::cli {

std::vector<Input> list_inputs(const std::vector<std::filesystem::path>& paths, const View& view) {
  std::vector<Input> inputs;
  // In lower case, since memory cards and shared folders take A.jpg and a.jpg for one file.
  std::set<std::string> taken;
  for (const std::filesystem::path& given : paths) {
    for (const std::filesystem::path& path : formats::list_photos(given)) {
      inputs.push_back({path, path.stem().string(), kind_by_name(path) == FileKind::video, view});
      taken.insert(lower_case(inputs.back().stem));
    }
  }
  std::map<std::string, int> uses;
  for (Input& input : inputs) {
    const std::string stem = input.stem;
    int& number = ++uses[lower_case(stem)];
    if (number == 1) continue;
    while (!taken.insert(text("{}-{}", lower_case(stem), number)).second) ++number;
    input.stem = text("{}-{}", stem, number);
  }
  return inputs;
}

std::optional<Frame> FrameReader::next() {
  if (video_) {
    if (std::optional<Frame> frame = next_of_video()) return frame;
  }
  if (next_input_ == inputs_.size()) return std::nullopt;
  const Input& input = inputs_[next_input_++];
  if (!input.is_video) return Frame{.input = &input, .photo = read_photo(input.path)};

  video_ = video_module().open(std::filesystem::absolute(input.path));
  frames_of_video_ = 0;
  std::optional<Frame> frame = video_ ? next_of_video() : std::nullopt;
  if (!frame) {
    refuse_foreign_file(input.path);
    fail(ErrorCode::io, "'{}' is not a video, or is damaged; save it again as MP4",
         input.path.string());
  }
  total_ += std::max<std::int64_t>(video_->frame_count() - 1, 0);
  return frame;
}

std::optional<Frame> FrameReader::next_of_video() {
  Frame frame = {.input = &inputs_[next_input_ - 1],
                 .frames_per_second = video_->frames_per_second()};
  if (const std::optional<std::int64_t> index = video_->read(frame.photo)) {
    frame.index = *index;
    ++frames_of_video_;
    return frame;
  }
  const std::string name = frame.input->path.string();
  const std::int64_t stated = video_->frame_count();
  if (frames_of_video_ > 0 && video_->is_damaged()) {
    ++damaged_videos_;
    warn("'{}' is damaged or cut short: {} of its {} frames were read, and some may be garbled",
         name, frames_of_video_, std::max(stated, frames_of_video_));
  } else if (frames_of_video_ > 0 && frames_of_video_ < stated * 9 / 10) {
    // A header's count is only an estimate where the frame rate varies.
    warn("'{}' ends after {} of its {} frames; it may be cut short", name, frames_of_video_,
         stated);
  }
  video_.reset();
  return std::nullopt;
}

}  // namespace amble::cli
