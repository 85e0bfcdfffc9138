#pragma once

#include <gst/gst.h>

#include <memory>

namespace amble::gstreamer {

struct UnrefBuffer {
  void operator()(GstBuffer* buffer) const { gst_buffer_unref(buffer); }
};

/// Owns one reference to a buffer.
using BufferPointer = std::unique_ptr<GstBuffer, UnrefBuffer>;

}  // namespace amble::gstreamer
