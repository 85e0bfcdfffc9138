// The GObject side of the element: its type, properties, pads and states. Stream does the work.
#include <gst/gst.h>

#include <mutex>
#include <string>

#include "gstreamer/stream.h"

namespace amble::gstreamer {
namespace {

enum Property : guint { model_property = 1, device_property, conf_property };

struct Settings {
  std::string model;
  std::string device;
  float conf = DecodeOptions().conf;
};

struct ElementState {
  Stream stream;
  std::mutex mutex;
  Settings settings;  // Any thread may set a property, so the mutex guards these.
};

// GObject allocates this and runs no constructor, so the C++ part is behind a pointer.
struct GstAmble {
  GstElement element;
  ElementState* state;
};

struct GstAmbleClass {
  GstElementClass element_class;
};

GType gst_amble_get_type();
// NOLINTNEXTLINE(performance-no-int-to-ptr,bugprone-casting-through-void)
G_DEFINE_TYPE(GstAmble, gst_amble, GST_TYPE_ELEMENT)

ElementState& state_of(gpointer element) {
  return *static_cast<GstAmble*>(element)->state;
}

Settings settings_of(gpointer element) {
  ElementState& state = state_of(element);
  const std::lock_guard lock(state.mutex);
  return state.settings;
}

std::string text_of(const GValue* value) {
  const gchar* text = g_value_get_string(value);
  return text == nullptr ? "" : text;
}

void set_text(GValue* value, const std::string& text) {
  g_value_set_string(value, text.empty() ? nullptr : text.c_str());
}

void set_property(GObject* object, guint property, const GValue* value, GParamSpec*) {
  ElementState& state = state_of(object);
  const std::lock_guard lock(state.mutex);
  if (property == model_property) state.settings.model = text_of(value);
  if (property == device_property) state.settings.device = text_of(value);
  if (property == conf_property) state.settings.conf = g_value_get_float(value);
}

void get_property(GObject* object, guint property, GValue* value, GParamSpec*) {
  const Settings settings = settings_of(object);
  if (property == model_property) set_text(value, settings.model);
  if (property == device_property) set_text(value, settings.device);
  if (property == conf_property) g_value_set_float(value, settings.conf);
}

void install_properties(GObjectClass* type) {
  const auto writable = [](int until) {
    return static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | until);
  };
  type->set_property = set_property;
  type->get_property = get_property;
  g_object_class_install_property(
      type, model_property,
      g_param_spec_string("model", "Model", "The path of an .amble package", nullptr,
                          writable(GST_PARAM_MUTABLE_READY)));
  g_object_class_install_property(
      type, device_property,
      g_param_spec_string(
          "device", "Device",
          "What runs the model, as NAME[:ARGUMENT][,KEY=VALUE...]. By default it is "
          "the runtime of the package's program, or else the emulator",
          nullptr, writable(GST_PARAM_MUTABLE_READY)));
  g_object_class_install_property(
      type, conf_property,
      g_param_spec_float("conf", "Confidence", "A detection's score must be above this", 0, 1,
                         Settings().conf, writable(GST_PARAM_MUTABLE_PLAYING)));
}

GstStateChangeReturn change_state(GstElement* element, GstStateChange change) {
  Stream& stream = state_of(element).stream;
  const bool starts = change == GST_STATE_CHANGE_READY_TO_PAUSED;
  if (starts) {
    const Settings settings = settings_of(element);
    if (!stream.open(settings.model, settings.device)) return GST_STATE_CHANGE_FAILURE;
  }
  const GstStateChangeReturn result =
      static_cast<GstElementClass*>(gst_amble_parent_class)->change_state(element, change);
  if (change == GST_STATE_CHANGE_PAUSED_TO_READY ||
      (starts && result == GST_STATE_CHANGE_FAILURE)) {
    stream.close();
  }
  return result;
}

void finalize(GObject* object) {
  delete &state_of(object);
  static_cast<GObjectClass*>(gst_amble_parent_class)->finalize(object);
}

void gst_amble_class_init(GstAmbleClass* type) {
  GstElementClass* element = &type->element_class;
  GObjectClass* object = &element->parent_class.parent_class;
  object->finalize = finalize;
  install_properties(object);
  element->change_state = change_state;
  gst_element_class_set_static_metadata(
      element, "Amble", "Filter/Analyzer/Video",
      "Runs a network on each frame, and attaches its results as analytics metadata", "Amble");
  GstCaps* caps = readable_caps();
  gst_element_class_add_pad_template(
      element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
  gst_element_class_add_pad_template(
      element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
  gst_caps_unref(caps);
}

GstFlowReturn on_buffer(GstPad*, GstObject* element, GstBuffer* buffer) {
  return state_of(element).stream.take_buffer(BufferPointer(buffer), settings_of(element).conf);
}

gboolean on_event(GstPad* sink, GstObject* element, GstEvent* event) {
  return state_of(element).stream.take_event(sink, event);
}

gboolean on_query_from_upstream(GstPad* sink, GstObject* element, GstQuery* query) {
  return state_of(element).stream.answer_upstream(sink, query);
}

gboolean on_query_from_downstream(GstPad*, GstObject* element, GstQuery* query) {
  return state_of(element).stream.answer_downstream(query);
}

gboolean on_activation(GstPad*, GstObject* element, GstPadMode mode, gboolean active) {
  return mode == GST_PAD_MODE_PUSH && state_of(element).stream.set_active(active != FALSE);
}

GstPad* add_pad(GstElement* element, const char* name) {
  GstPad* pad = gst_pad_new_from_template(gst_element_get_pad_template(element, name), name);
  GST_PAD_SET_PROXY_CAPS(pad);
  gst_element_add_pad(element, pad);
  return pad;
}

void gst_amble_init(GstAmble* self) {
  GstPad* sink = add_pad(&self->element, "sink");
  gst_pad_set_chain_function(sink, on_buffer);
  gst_pad_set_event_function(sink, on_event);
  gst_pad_set_query_function(sink, on_query_from_upstream);
  GstPad* source = add_pad(&self->element, "src");
  gst_pad_set_query_function(source, on_query_from_downstream);
  gst_pad_set_activatemode_function(source, on_activation);
  self->state = new ElementState{.stream = {&self->element, source}};
}

gboolean register_element(GstPlugin* plugin) {
  return gst_element_register(plugin, "amble", GST_RANK_NONE, gst_amble_get_type());
}

}  // namespace
}  // namespace amble::gstreamer

#define PACKAGE "amble"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, amble, "Networks on edge NPUs",
                  amble::gstreamer::register_element, AMBLE_VERSION, "Apache 2.0", "Amble",
                  "Unknown package origin")
