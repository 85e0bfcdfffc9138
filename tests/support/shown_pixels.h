#pragma once

#include <utility>
#include <vector>

#include "amble/geometry.h"

namespace amble::test {

/// Which pixel of a frame each pixel of a View shows. It cuts out a table of the pixels' places and
/// turns that, a quarter at a time.
struct ShownPixels {
  ShownPixels(Size frame, View view) {
    const Rect area = view.area == Rect{} ? Rect{0, 0, frame.width, frame.height} : view.area;
    size = {area.width, area.height};
    for (int y = 0; y < area.height; ++y) {
      for (int x = 0; x < area.width; ++x) places.emplace_back(area.x + x, area.y + y);
    }
    for (int turned = 0; turned < (view.turn + 360) % 360; turned += 90) {
      // Turning clockwise makes a row of each column, read from the bottom up.
      std::vector<std::pair<int, int>> next;
      for (int x = 0; x < size.width; ++x) {
        for (int y = size.height - 1; y >= 0; --y) next.push_back(at(x, y));
      }
      places = std::move(next);
      size = {size.height, size.width};
    }
  }

  std::pair<int, int> at(int x, int y) const { return places.at(y * size.width + x); }

  Size size;
  std::vector<std::pair<int, int>> places;  ///< x and y, row by row.
};

}  // namespace amble::test
