#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/error.h"
#include "vart_ml_utils/vart_ml_log.h"

namespace amble::vart_compat {

/// A call that the runner turns down, with the code that AMD's API has for it.
class Refusal : public std::runtime_error {
 public:
  Refusal(vart_ml_error::vart_ml_error_id id, const std::string& message)
      : std::runtime_error(message), id_(id) {}
  int id() const { return id_; }

 private:
  int id_;
};

template <typename... Args>
[[noreturn]] void refuse(vart_ml_error::vart_ml_error_id id, fmt::format_string<Args...> format,
                         Args&&... args) {
  throw Refusal(id, text(format, std::forward<Args>(args)...));
}

/// Returns the error's code. Its cause goes to the message handler and to exception_message.
int report(const std::exception& error);

/// Runs `action` and returns SUCCESS, or the code of what it throws.
template <typename Action>
int status_of(const Action& action) {
  try {
    action();
    return vart_ml_error::SUCCESS;
  } catch (const std::exception& error) {
    return report(error);
  }
}

}  // namespace amble::vart_compat
