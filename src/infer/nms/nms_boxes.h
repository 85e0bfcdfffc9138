#pragma once

#include <array>
#include <optional>

#include "amble/geometry.h"
#include "amble/task.h"
#include "host/program/row_program.h"

namespace amble::infer {

using BoxValues = std::array<host::Value, 4>;

/// How four columns of the outputs relate to the boxes that the NMS compares.
struct BoxMatch {
  BoxFormat format = BoxFormat::xyxy;
  /// Set if the NMS sees each box moved aside by this value times a long distance. That is how a
  /// graph keeps classes apart in an NMS that knows only one class.
  std::optional<host::Value> shifted_by;
};

/// Finds the format in which `result` is the same box as `compared`. The NMS may see the box
/// scaled, moved or with its axes swapped, since none of that changes an IoU. `centred` is the
/// NMS's attribute center_point_box. All values are those of one segment of `program`.
std::optional<BoxMatch> match_boxes(const host::RowProgram& program, const host::Segment& segment,
                                    const BoxValues& compared, bool centred,
                                    const BoxValues& result, Size input_size);

}  // namespace amble::infer
