#include "gstreamer/stream.h"

#include <gst/video/video.h>

#include <algorithm>
#include <utility>

#include "gstreamer/bus.h"
#include "gstreamer/metadata.h"
#include "gstreamer/opening.h"

namespace amble::gstreamer {
namespace {

// A plain filter would not have been given the frames after such a result, so they are dropped.
bool ends_stream(GstFlowReturn flow) {
  return flow == GST_FLOW_EOS || flow == GST_FLOW_ERROR;
}

// A camera or a hardware decoder makes only as many buffers as the allocation query asks for.
void ask_for_held_buffers(GstQuery* query) {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  GstVideoInfo info;
  if (gst_query_get_n_allocation_pools(query) == 0 && caps != nullptr &&
      gst_video_info_from_caps(&info, caps) != FALSE) {
    gst_query_add_allocation_pool(query, nullptr, info.size, 0, 0);
  }
  for (guint i = 0; i < gst_query_get_n_allocation_pools(query); ++i) {
    GstBufferPool* pool = nullptr;
    guint size = 0;
    guint fewest = 0;
    guint most = 0;
    gst_query_parse_nth_allocation_pool(query, i, &pool, &size, &fewest, &most);
    fewest += FrameQueue::depth;
    // A pool that is too small only lessens the overlap, as no frame waits for a later one.
    if (most != 0) fewest = std::min(fewest, most);
    gst_query_set_nth_allocation_pool(query, i, pool, size, fewest, most);
    if (pool != nullptr) gst_object_unref(pool);
  }
}

void add_latency(GstQuery* query, GstClockTime own) {
  gboolean is_live = FALSE;
  GstClockTime least = 0;
  GstClockTime most = 0;
  gst_query_parse_latency(query, &is_live, &least, &most);
  gst_query_set_latency(query, is_live, least + own,
                        GST_CLOCK_TIME_IS_VALID(most) ? most + own : most);
}

}  // namespace

bool Stream::open(const std::string& model, const std::string& device) {
  try {
    const MessagesToBus messages(element_);
    model_ = open_for_video(model, device, {.queue_depth = FrameQueue::depth});
    return true;
  } catch (const std::exception& error) {
    post_error(element_, error);
    return false;
  }
}

void Stream::close() {
  set_active(false);  // A flush that ended while the pads were deactivated may have restarted it.
  model_.reset();
  reader_ = {};
  latency_.reset();
}

bool Stream::set_active(bool active) {
  queue_.set_flushing(!active);
  if (!active) return gst_pad_stop_task(source_) != FALSE;
  flow_ = GST_FLOW_OK;
  const auto loop = [](gpointer self) { static_cast<Stream*>(self)->push_next(); };
  return gst_pad_start_task(source_, loop, this, nullptr) != FALSE;
}

GstFlowReturn Stream::take_buffer(BufferPointer buffer, float conf) {
  if (!model_ || !queue_.wait_for_room()) return GST_FLOW_FLUSHING;
  if (const GstFlowReturn flow = flow_; ends_stream(flow)) return flow;
  try {
    const MessagesToBus messages(element_);
    FrameQueue::Job job;
    reader_.read(buffer.get(),
                 [&](const Image& image) { job = queue_.submit(*model_, image, {.conf = conf}); });
    queue_.add(std::move(buffer), std::move(job));
  } catch (const std::exception& error) {
    queue_.drain();  // A program stops at the error, so the good frames must leave before it.
    post_error(element_, error);
    flow_ = GST_FLOW_ERROR;
  }
  return flow_;
}

void Stream::push_next() {
  const bool goes_on = queue_.take_oldest([&](FinishedFrame frame) {
    if (!ends_stream(flow_)) flow_ = push(std::move(frame));
  });
  if (!goes_on) gst_pad_pause_task(source_);
}

GstFlowReturn Stream::push(FinishedFrame frame) {
  const Outcome& outcome = frame.outcome;
  try {
    if (outcome.error) throw Error(*outcome.error);
    frame.buffer.reset(gst_buffer_make_writable(frame.buffer.release()));
    attach_results(frame.buffer.get(), outcome.results.at(0), model_->task(), frame.picture);
  } catch (const std::exception& error) {
    post_error(element_, error);
    return GST_FLOW_ERROR;
  }
  if (latency_.record(outcome.times.back().end - outcome.times.front().begin)) {
    gst_element_post_message(element_, gst_message_new_latency(GST_OBJECT(element_)));
  }
  return gst_pad_push(source_, frame.buffer.release());
}

bool Stream::forward(GstPad* sink, GstEvent* event) {
  return gst_pad_event_default(sink, GST_OBJECT(element_), event) != FALSE;
}

bool Stream::take_event(GstPad* sink, GstEvent* event) {
  const GstEventType type = GST_EVENT_TYPE(event);
  if (type == GST_EVENT_FLUSH_START) {
    const bool forwarded = forward(sink, event);  // It frees a push that downstream has blocked.
    queue_.set_flushing(true);
    gst_pad_pause_task(source_);
    return forwarded;
  }
  if (gst_event_type_get_flags(GST_EVENT_TYPE(event)) & GST_EVENT_TYPE_SERIALIZED) queue_.drain();
  if (!apply(event)) {
    gst_event_unref(event);
    return false;
  }
  const bool forwarded = forward(sink, event);
  if (type == GST_EVENT_FLUSH_STOP) set_active(true);
  return forwarded;
}

// Takes from an event what concerns the element. False if it refuses the event.
bool Stream::apply(GstEvent* event) {
  const GstFlowReturn flow = flow_;
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_CAPS: {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(event, &caps);
      return reader_.set_caps(caps);
    }
    case GST_EVENT_TAG: {
      GstTagList* tags = nullptr;
      gst_event_parse_tag(event, &tags);
      reader_.set_tags(tags);
      return true;
    }
    case GST_EVENT_STREAM_START:
      reader_.forget_tags();
      [[fallthrough]];
    case GST_EVENT_SEGMENT:
      if (flow == GST_FLOW_EOS) flow_ = GST_FLOW_OK;
      return true;
    case GST_EVENT_EOS:
      // Upstream has no next buffer with which to learn that its last ones were refused.
      if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED) {
        GST_ELEMENT_FLOW_ERROR(element_, flow);
      }
      return true;
    default:
      return true;
  }
}

bool Stream::answer_upstream(GstPad* sink, GstQuery* query) {
  if (gst_query_type_get_flags(GST_QUERY_TYPE(query)) & GST_QUERY_TYPE_SERIALIZED) queue_.drain();
  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) {
    return gst_pad_query_default(sink, GST_OBJECT(element_), query) != FALSE;
  }
  // The buffers pass on as they are, so downstream says which metas and pools suit.
  if (gst_pad_peer_query(source_, query) == FALSE && GST_PAD_IS_FLUSHING(source_)) return false;
  ask_for_held_buffers(query);
  return true;
}

bool Stream::answer_downstream(GstQuery* query) {
  if (gst_pad_query_default(source_, GST_OBJECT(element_), query) == FALSE) return false;
  if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) add_latency(query, latency_.get().count());
  return true;
}

}  // namespace amble::gstreamer
