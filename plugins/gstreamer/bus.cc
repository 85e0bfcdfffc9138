#include "gstreamer/bus.h"

#include <string_view>
#include <utility>

#include "amble/error.h"

namespace amble::gstreamer {
namespace {

thread_local GstElement* calling_element = nullptr;

void post(GstElement* element, GstMessageType type, GQuark domain, int code,
          std::string_view message) {
  // A message may quote a file's name, which need not be UTF-8.
  gchar* text = g_utf8_make_valid(std::string(message).c_str(), -1);
  gst_element_message_full(element, type, domain, code, text, nullptr, "amble", "post", 0);
}

std::pair<GQuark, int> domain_and_code(const std::exception& error) {
  const auto* own = dynamic_cast<const Error*>(&error);
  switch (own == nullptr ? ErrorCode::internal : own->code()) {
    case ErrorCode::io:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_OPEN_READ};
    case ErrorCode::device:
    case ErrorCode::timeout:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED};
    default:
      return {GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_FAILED};
  }
}

}  // namespace

void post_error(GstElement* element, const std::exception& error) {
  const auto [domain, code] = domain_and_code(error);
  post(element, GST_MESSAGE_ERROR, domain, code, error.what());
}

MessagesToBus::MessagesToBus(GstElement* element)
    : outer_(std::exchange(calling_element, element)) {
  static const MessageHandler earlier =
      set_message_handler([](Severity severity, std::string_view message) {
        if (calling_element != nullptr) {
          post(calling_element, severity == Severity::note ? GST_MESSAGE_INFO : GST_MESSAGE_WARNING,
               GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS, message);
        } else if (earlier) {
          earlier(severity, message);
        }
      });
}

MessagesToBus::~MessagesToBus() {
  calling_element = outer_;
}

}  // namespace amble::gstreamer
