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

}  // namespace amble
