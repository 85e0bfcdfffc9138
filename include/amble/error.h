#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "amble/export.h"

namespace amble {

enum class ErrorCode {
  invalid_argument,  ///< A call was given something that it cannot use.
  io,                ///< A file could not be read or written.
  bad_model,         ///< A model, package or manifest is malformed.
  bad_task,          ///< A task is malformed, does not fit the model, or cannot be inferred.
  unsupported,       ///< The input is valid, but Amble cannot do what was asked with it.
  limit,             ///< The input is past one of the stated limits.
  device,            ///< A device failed.
  timeout,           ///< A device did not answer in time.
  queue_full,        ///< A job was refused, or dropped for a newer one.
  cancelled,         ///< The caller stopped the work.
  internal,          ///< A fault in Amble itself.
};

/// The one exception type. Its message is a single line: what, why and the remedy.
class AMBLE_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

enum class Severity {
  note,     ///< Something that Amble concluded for the user, such as an inferred task.
  warning,  ///< Something that may give worse results than the user expects.
};

using MessageHandler = std::function<void(Severity, std::string_view)>;

/// Sends notes and warnings to `handler`, for the whole process, and returns the previous handler.
/// The library never prints, so without a handler they are dropped.
AMBLE_API MessageHandler set_message_handler(MessageHandler handler);

}  // namespace amble
