#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "amble/geometry.h"
#include "amble/task.h"
#include "amble/tensor.h"

namespace amble {

/// An oriented box is this rectangle, turned about its centre by the detection's angle.
struct Box {
  float x0 = 0;
  float y0 = 0;
  float x1 = 0;
  float y1 = 0;

  bool operator==(const Box&) const = default;
};

/// The window of the frame that holds one mask. Its width * height bytes, each 0 or 1, lie row by
/// row in Results::mask_pixels from `offset` on.
struct Mask {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
  std::size_t offset = 0;

  bool operator==(const Mask&) const = default;
};

/// One frame's results. The caller owns them; passing the same object again reuses its memory.
/// Lists that the task does not produce are empty.
struct Results {
  TaskKind task = TaskKind::raw;
  Size size;  ///< The frame that coordinates, masks and the class map refer to.

  /// detect and classify: an entry for each result, by falling score.
  std::vector<float> scores;
  std::vector<std::int32_t> classes;

  /// detect: an entry for each result.
  std::vector<Box> boxes;
  std::vector<float> angles;     ///< Radians, from the x axis towards the y axis.
  std::vector<float> keypoints;  ///< [result][keypoint_count][keypoint_size]
  int keypoint_count = 0;
  int keypoint_size = 0;

  /// detect: a mask for each result, if the task has masks. segment: a mask for each class, if the
  /// task has one plane or independent planes. Those hold the pixels above `conf`, and may overlap.
  std::vector<Mask> masks;
  std::vector<std::uint8_t> mask_pixels;

  /// segment: the best class of each pixel, row by row. It is `no_class` where a crop hid the pixel
  /// from the network, and where there are masks and none of them holds the pixel.
  std::vector<std::uint16_t> class_map;
  static constexpr std::uint16_t no_class = 0xffff;

  /// raw: the graph's outputs.
  std::vector<Tensor> tensors;

  bool operator==(const Results&) const = default;
};

/// The mask of detection `index` as COCO run lengths over the frame: column-major, zeros first.
AMBLE_API std::vector<std::uint32_t> mask_run_lengths(const Results& results, std::size_t index);

/// The same for the region of a class in a segmentation: its own mask if the results have masks,
/// and otherwise the pixels of the class map that hold `class_index`.
AMBLE_API std::vector<std::uint32_t> region_run_lengths(const Results& results, int class_index);

/// The number of pixels in the region of each class that has any.
AMBLE_API std::map<int, std::int64_t> region_areas(const Results& results);

}  // namespace amble
