#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "amble/results.h"
#include "infer/head/find_head.h"

// A stand-in for a trained detector. It sees the rectangles in a picture, and writes them into raw
// outputs with a little noise, by formulas that are written here and not taken from the library.
namespace amble::test {

inline constexpr Size scene_size = {160, 128};

/// Along one axis of the picture.
struct CellAxis {
  double cell = 0;
  double stride = 0;
  double anchor = 0;
};

/// Turns a position or a length in pixels into what the network would output.
using Encode = std::function<double(double pixels, const CellAxis& axis)>;

enum class OutputForm {
  planes_first,    ///< [1, boxes * columns, H, W] for each grid.
  planes_last,     ///< [1, H, W, boxes * columns] for each grid.
  planes_of_rows,  ///< [1, boxes, H, W, columns] for each grid.
  rows,            ///< [1, cells * boxes, columns] for each grid.
  joined_rows,     ///< The same, with all grids in one output.
  joined_columns,  ///< [1, columns, rows], with all grids in one output, anchor by anchor.
};

struct FakeDetector {
  std::vector<int> strides = {8, 16};
  std::vector<int> boxes = {1, 1};
  std::vector<float> anchors;
  /// A string for each kind of output, with a letter for each run of columns: b for the box, o the
  /// objectness, c the three classes, g a background, k three keypoints, m five mask coefficients,
  /// s the sum of the classes, and x a column of noise.
  std::vector<std::string> kinds;
  OutputForm form = OutputForm::planes_first;
  Encode centre;        ///< If empty, the box is distances to sides.
  Encode length;        ///< For sizes, or for distances.
  double origin = 0.5;  ///< Where in its cell distances start.
  int bins = 1;
  Encode keypoint;
  int keypoint_size = 2;
  double reach = 0.95;  ///< How many cells from an object's centre a cell still fires.
  bool logits = true;
  bool y_first = false;
  unsigned seed = 1;  ///< For the order of the outputs and for the noise.

  std::vector<Tensor> run(const Tensor& picture) const;
  std::vector<TensorSpec> outputs() const;

  /// A trial on the one picture of the scene.
  infer::HeadTrial trial() const;
};

/// The rectangles of the scene. The index of each is its class.
inline constexpr std::array<Box, 3> scene_boxes = {
    {{26, 20, 58, 62}, {76, 24, 130, 68}, {48, 74, 96, 104}}};

/// An NCHW picture with each rectangle in the plane of its class.
Tensor scene();

/// The x and y of one of the three keypoints of a box.
std::array<double, 2> keypoint_of(const Box& box, int index);

}  // namespace amble::test
