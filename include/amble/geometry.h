#pragma once

namespace amble {

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

/// How a photo is brought to the size of the network's input.
enum class Fit {
  letterbox,  ///< Scaled to fit inside, centred and padded.
  top_left,   ///< Scaled to fit inside, padded on the right and below.
  stretch,    ///< Each axis scaled on its own.
  crop,       ///< Scaled to cover, centred and cut.
};

}  // namespace amble
