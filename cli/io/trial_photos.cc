#include "cli/io/trial_photos.h"

#include <filesystem>
#include <memory>
#include <system_error>

#include "amble/error.h"
#include "cli/io/photos.h"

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
  const auto photo = std::make_shared<Photo>();
  if (!place.input.is_video) {
    *photo = read_photo(place.input.path);
  } else {
    const auto video = video_module().open(std::filesystem::absolute(place.input.path));
    for (int frame = 0; frame <= place.frame; ++frame) {
      if (!video || !video->read(*photo)) return {};
    }
  }
  return {.image = photo->image(place.input.view), .owner = photo};
}

}  // namespace

Samples trial_photos(const std::vector<Input>& inputs) {
  std::vector<Place> places;
  for (const Input& input : inputs) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(input.path, ignored)) continue;
    for (int i = 0; i < (input.is_video ? frames_per_video : 1); ++i) {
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
