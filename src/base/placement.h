#pragma once

#include <array>
#include <string_view>

#include "amble/export.h"
#include "amble/geometry.h"

namespace amble {

inline constexpr std::array<std::string_view, 4> fit_names = {"letterbox", "top-left", "stretch",
                                                              "crop"};

/// Where a photo lies in the network's input: resized to `scaled`, with its corner at (left, top).
/// For a crop, the corner is negative and the photo overhangs.
struct Placement {
  Size scaled;
  int left = 0;
  int top = 0;

  bool operator==(const Placement&) const = default;
};

/// The one rule that both the Preprocessor and the Decoder follow. An odd row or column of
/// padding goes below or to the right. Throws if a size is empty or past the limit.
AMBLE_INTERNAL Placement place(Size source, Size input, Fit fit);

/// The same view of `frame` with its area filled in, and a turn of 0, 90, 180 or 270. Throws if the
/// frame is empty or past the limit, or if the view does not suit it.
AMBLE_INTERNAL View checked(View view, Size frame);

/// The size of what a checked view shows, once it is turned.
inline Size size_of(const View& view) {
  const Rect& area = view.area;
  return view.turn % 180 == 0 ? Size{area.width, area.height} : Size{area.height, area.width};
}

}  // namespace amble
