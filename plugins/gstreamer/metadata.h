#pragma once

#include <gst/gst.h>

#include "amble/results.h"

namespace amble::gstreamer {

/// Throws unless GStreamer's analytics library has a form for all that the task gives.
void require_metadata_for(const Task& task);

/// Adds the results to the analytics meta of a writable buffer. The results are in the pixels of
/// the stored frame, and the metadata is in those of `picture`, the part that the caps describe.
void attach_results(GstBuffer* buffer, const Results& results, const Task& task,
                    const Rect& picture);

}  // namespace amble::gstreamer
