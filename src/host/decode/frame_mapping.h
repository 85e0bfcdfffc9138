#pragma once

#include "amble/decoder.h"

namespace amble {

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
  bool has_source = false;  ///< If not, the frame is the input itself.

  bool operator==(const FrameMapping&) const = default;
};

FrameMapping map_frame(Size input, const DecodeOptions& options);

/// Moves the boxes, angles and keypoints of `results` from the input into the frame. Upright boxes
/// are clipped to a source frame; an oriented box is not, as that would change its shape.
void move_to_frame(const FrameMapping& mapping, Results& results);

}  // namespace amble
