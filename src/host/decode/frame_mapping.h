#pragma once

#include "amble/decoder.h"

namespace amble::host {

/// Maps one axis between the network's input and the frame that results refer to.
struct AxisMapping {
  double scale = 1;   ///< Frame pixels for each input pixel.
  double origin = 0;  ///< Where the frame's edge lies in the input.

  float to_frame(float position) const { return static_cast<float>((position - origin) * scale); }
  double to_input(double position) const { return position / scale + origin; }
  bool operator==(const AxisMapping&) const = default;
};

struct FrameMapping {
  Size input;
  Size frame;
  AxisMapping x;
  AxisMapping y;
  bool fitted = false;  ///< If false, the frame is the input itself.

  bool operator==(const FrameMapping&) const = default;
};

/// The mapping for a frame that `fit` brought to the input's size. An empty `frame` stands for the
/// input itself.
FrameMapping map_frame(Size input, Size frame, Fit fit);

/// Moves the boxes, angles and keypoints of `results` from the input into the frame. Upright boxes
/// are clipped to a fitted frame; an oriented box is not, as that would change its shape.
void move_to_frame(const FrameMapping& mapping, Results& results);

}  // namespace amble::host
