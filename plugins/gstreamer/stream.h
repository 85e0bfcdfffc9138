#pragma once

#include <gst/gst.h>

#include <atomic>
#include <optional>
#include <string>

#include "amble/model.h"
#include "gstreamer/frame_queue.h"
#include "gstreamer/frame_reader.h"
#include "gstreamer/latency.h"

namespace amble::gstreamer {

/// What the element's two pads do.
///
/// Upstream's thread preprocesses each frame and starts its job. A thread of the source pad pushes
/// each frame as soon as its job ends, so no frame waits for the next to arrive. A serialized event
/// or query waits for the frames before it, and then passes as it would through a plain filter.
class Stream {
 public:
  Stream(GstElement* element, GstPad* source) : element_(element), source_(source) {}

  /// Opens the model, before the pads are activated. False, with an error on the bus, if it cannot.
  bool open(const std::string& model, const std::string& device);

  /// Closes it, after the pads have been deactivated.
  void close();

  /// Starts or stops the thread of the source pad.
  bool set_active(bool active);

  GstFlowReturn take_buffer(BufferPointer buffer, float conf);
  bool take_event(GstPad* sink, GstEvent* event);
  bool answer_upstream(GstPad* sink, GstQuery* query);
  bool answer_downstream(GstQuery* query);

 private:
  bool forward(GstPad* sink, GstEvent* event);
  bool apply(GstEvent* event);
  void push_next();
  GstFlowReturn push(FinishedFrame frame);

  GstElement* element_;
  GstPad* source_;
  FrameReader reader_;
  FrameQueue queue_;
  std::optional<Model> model_;  // Its callbacks use the queue, so it is destroyed first.
  Latency latency_;
  /// What became of the last frame that left. Upstream learns of it with its next buffer.
  std::atomic<GstFlowReturn> flow_ = GST_FLOW_OK;
};

}  // namespace amble::gstreamer
