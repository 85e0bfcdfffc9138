#pragma once

#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "amble/error.h"

namespace amble::test {

/// The message of the Error that `action` throws, or "no error".
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// Collects the library's notes and warnings, a line each, while it lives.
class Messages {
 public:
  Messages()
      : previous_(set_message_handler(
            [this](Severity, std::string_view message) { text_.append(message).append("\n"); })) {}
  Messages(const Messages&) = delete;
  Messages& operator=(const Messages&) = delete;
  ~Messages() { set_message_handler(std::move(previous_)); }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  MessageHandler previous_;
};

}  // namespace amble::test

#define EXPECT_ERROR(statement, part) \
  EXPECT_THAT(::amble::test::error_of([&] { statement; }), ::testing::HasSubstr(part))
