#include "base/error.h"

#include <fmt/format.h>

#include <mutex>
#include <utility>

#include "base/strings.h"

namespace amble {
namespace {

std::mutex handler_mutex;
MessageHandler current_handler;

}  // namespace

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(printable(message)), code_(code) {}

MessageHandler set_message_handler(MessageHandler handler) {
  const std::scoped_lock lock(handler_mutex);
  return std::exchange(current_handler, std::move(handler));
}

std::string format_text(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

void send_message(Severity severity, const std::string& message) {
  std::unique_lock lock(handler_mutex);
  const MessageHandler handler = current_handler;
  lock.unlock();
  if (handler) handler(severity, printable(message));
}

void ensure(bool condition, std::source_location place) {
  if (condition) return;
  fail(ErrorCode::internal, "an internal check failed in {}, line {}; please report it",
       place.function_name(), place.line());
}

}  // namespace amble
