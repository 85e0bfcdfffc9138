#pragma once

#include <gst/gst.h>

#include <exception>

namespace amble::gstreamer {

/// Posts an error whose text is the exception's own.
void post_error(GstElement* element, const std::exception& error);

/// While this lives, the notes and warnings that Amble gives on this thread are posted as the
/// element's. All others still reach the handler that the program had set before.
class MessagesToBus {
 public:
  explicit MessagesToBus(GstElement* element);
  MessagesToBus(const MessagesToBus&) = delete;
  MessagesToBus& operator=(const MessagesToBus&) = delete;
  ~MessagesToBus();

 private:
  GstElement* outer_;
};

}  // namespace amble::gstreamer
