#pragma once

namespace amble {

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  bool operator==(const Rect&) const = default;
};

/// What the network is shown of a frame: `area` is cut out, and then turned. Results are mapped
/// back, so they are always in the pixels of the whole frame as it is stored.
struct View {
  Rect area;     ///< It must lie inside the frame. If all zero, it is the whole frame.
  int turn = 0;  ///< Degrees clockwise, a multiple of 90.

  bool operator==(const View&) const = default;
};

/// How a photo is brought to the size of the network's input.
enum class Fit {
  letterbox,  ///< Scaled to fit inside, centred and padded.
  top_left,   ///< Scaled to fit inside, padded on the right and below.
  stretch,    ///< Each axis scaled on its own.
  crop,       ///< Scaled to cover, centred and cut.
};

}  // namespace amble
