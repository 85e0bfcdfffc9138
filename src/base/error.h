#pragma once

// The smallest of fmt's headers got a new name in version 11.
#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <source_location>
#include <string>
#include <utility>

#include "amble/error.h"

namespace amble {

AMBLE_INTERNAL std::string format_text(fmt::string_view format, fmt::format_args args);
AMBLE_INTERNAL void send_message(Severity severity, const std::string& message);

/// fmt::format without the cost of compiling <fmt/format.h> in every file.
template <typename... Args>
std::string text(fmt::format_string<Args...> format, Args&&... args) {
#if FMT_VERSION >= 100000
  return format_text(format.get(), fmt::make_format_args(args...));
#else
  return format_text(format, fmt::make_format_args(args...));
#endif
}

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, text(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  send_message(Severity::warning, text(format, std::forward<Args>(args)...));
}

template <typename... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  send_message(Severity::note, text(format, std::forward<Args>(args)...));
}

/// Checks Amble's own logic, never a user's input. Throws an `internal` Error.
AMBLE_INTERNAL void ensure(bool condition,
                           std::source_location place = std::source_location::current());

}  // namespace amble
