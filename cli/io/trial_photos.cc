#include "cli/io/trial_photos.h"

#include <filesystem>
#include <memory>
#include <system_error>

#include "amble/error.h"
#include "cli/io/photos.h"
#include "cli/io/video.h"

namespace amble::cli {
namespace {

constexpr int frames_per_video = 6;
// About a second, in which a scene may change.
constexpr int frames_apart = 25;

struct Place {
  Input input;
  int frame = 0;
};

Sample read_sample(const Place& place) {
  if (!place.input.is_video()) {
    const auto photo = std::make_shared<const Photo>(read_photo(place.input.path));
    return {.image = photo->image(place.input.view), .owner = photo};
  }
  Video video(place.input, file_source(place.input.path));
  while (const std::optional<Frame> frame = video.read()) {
    if (video.frames_read() > place.frame) return {.image = frame->image, .owner = frame->owner};
  }
  return {};
}

}  // namespace

Samples trial_photos(const std::vector<Input>& inputs) {
  std::vector<Place> places;
  for (const Input& input : inputs) {
    std::error_code ignored;
    if (input.is_stream() || !std::filesystem::is_regular_file(input.path, ignored)) continue;
    for (int i = 0; i < (input.is_video() ? frames_per_video : 1); ++i) {
      places.push_back({input, i * frames_apart});
    }
  }
  const auto get = [places, alone = inputs.size() == 1](int index) -> Sample {
    try {
      return read_sample(places[index]);
    } catch (const Error&) {
      if (alone) throw;
      return {};
    }
  };
  return {static_cast<int>(places.size()), get};
}

}  // namespace amble::cli
