#pragma once

#include <fmt/base.h>

#include <source_location>
#include <string>

#include "amble/error.h"

namespace amble {

AMBLE_INTERNAL std::string format_text(fmt::string_view format, fmt::format_args args);
AMBLE_INTERNAL void send_message(Severity severity, const std::string& message);

/// fmt::format without the cost of compiling <fmt/format.h> in every file.
template <typename... Args>
std::string text(fmt::format_string<Args...> format, Args&&... args) {
  return format_text(format.str, fmt::make_format_args(args...));
}

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, format_text(format.str, fmt::make_format_args(args...)));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  send_message(Severity::warning, format_text(format.str, fmt::make_format_args(args...)));
}

template <typename... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  send_message(Severity::note, format_text(format.str, fmt::make_format_args(args...)));
}

/// Checks Amble's own logic, never a user's input. Throws an `internal` Error.
AMBLE_INTERNAL void ensure(bool condition,
                           std::source_location place = std::source_location::current());

}  // namespace amble
