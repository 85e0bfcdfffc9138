#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "amble/results.h"

namespace amble::bench {

/// What Amble is measured against: a decoder for one head alone, as a careful programmer would
/// write it in plain C++. The head has 80 class probabilities and 4 x 16 box bins in int8, on three
/// grids of a 640x640 input. It compares codes with a threshold that is quantized once, computes
/// boxes only for the cells that pass, and allocates nothing after the first frames.
class HandWritten {
 public:
  enum class Order { nchw, nc1hwc2, nhwc };

  struct Style {
    Order order = Order::nchw;
    bool reads_sum = true;  ///< Skips a cell by the sum of its scores.
    /// Takes exponentials from a table, and is written so that the compiler can vectorize its
    /// searches. Otherwise it is the plain loop that vendors' examples have.
    bool tuned = false;
  };

  /// `tensors` are the boxes, the classes and the sum of each grid in turn, finest first.
  HandWritten(const std::vector<TensorSpec>& tensors, Style style, float conf, float iou);

  void decode(std::span<const Bytes> buffers, Results& results);

 private:
  struct Grid {
    int side = 0;
    float box_scale = 1;
    int box_zero = 0;
    float class_scale = 1;
    int class_zero = 0;
    std::int8_t least_class = 0;  // The lowest codes that pass.
    std::int8_t least_sum = 0;
    std::array<float, 256> exponentials = {};
  };

  struct Planes {
    const std::int8_t* boxes = nullptr;
    const std::int8_t* classes = nullptr;
    const std::int8_t* sums = nullptr;
  };

  struct Found {
    Box box;
    float score = 0;
    int label = 0;
    int number = 0;
  };

  template <Order order>
  void add_cell(const Grid& grid, Planes planes, int cell);
  template <Order order>
  void search(const Grid& grid, Planes planes);
  void suppress(Results& results);

  Style style_;
  float iou_;
  std::array<Grid, 3> grids_;
  std::vector<std::int8_t> highest_;
  std::vector<Found> found_;
};

}  // namespace amble::bench
