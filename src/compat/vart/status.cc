#include "compat/vart/status.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdarg>
#include <cstring>

#include "base/files.h"
#include "vart_ml_utils/parsing_combinators.h"

namespace {

#define AMBLE_VART_NAME(name) #name,
constexpr std::array error_names = {AMBLE_VART_ERRORS(AMBLE_VART_NAME) "UNKNOWN_ERROR"};
#undef AMBLE_VART_NAME

struct Failure {
  int id = vart_ml_error::SUCCESS;
  std::string cause;
};
thread_local Failure last_failure;

bool knows_cause(int id) {
  return id != vart_ml_error::SUCCESS && id == last_failure.id;
}

std::size_t index_of(int id) {
  return std::min(static_cast<std::size_t>(id), error_names.size() - 1);
}

template <typename T>
int read_values(const std::string& path, std::vector<T>& values) {
  return amble::vart_compat::status_of([&] {
    const std::string bytes = amble::read_file(path);
    if (bytes.size() % sizeof(T) != 0) {
      amble::vart_compat::refuse(vart_ml_error::FILE_ACCESS_READ_FAILURE,
                                 "'{}' has {} bytes, which is no whole number of {}-byte values",
                                 path, bytes.size(), sizeof(T));
    }
    values.resize(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
  });
}

int id_of(const std::exception& error) {
  using amble::ErrorCode;
  if (const auto* refusal = dynamic_cast<const amble::vart_compat::Refusal*>(&error)) {
    return refusal->id();
  }
  const auto* own = dynamic_cast<const amble::Error*>(&error);
  switch (own != nullptr ? own->code() : ErrorCode::internal) {
    case ErrorCode::invalid_argument:
      return vart_ml_error::SYSTEM_ERROR_INVALID_ARG;
    case ErrorCode::io:
      return vart_ml_error::FILE_ACCESS_OPEN_FAILURE;
    case ErrorCode::device:
      return vart_ml_error::DEVICE_JOB_EXCEPTION;
    case ErrorCode::timeout:
      return vart_ml_error::DEVICE_INFERENCE_TIMEOUT;
    default:
      return vart_ml_error::SYSTEM_ERROR_OPERATION_FAILURE;
  }
}

}  // namespace

int amble::vart_compat::report(const std::exception& error) {
  last_failure = {id_of(error), error.what()};
  warn("{}: {}", vart_ml_error::get_error_names(last_failure.id), last_failure.cause);
  return last_failure.id;
}

const char* vart_ml_error::get_error_names(int id) {
  return error_names[index_of(id)];
}

const char* vart_ml_error::get_error_messages(int id) {
  static const std::vector<std::string> messages = [] {
    std::vector<std::string> words(error_names.begin(), error_names.end());
    for (std::string& message : words) {
      for (char& c : message) c = c == '_' ? ' ' : static_cast<char>(std::tolower(c));
    }
    return words;
  }();
  return messages[index_of(id)].c_str();
}

std::string vart_ml_error::exception_message(int id) {
  const std::string message = amble::text("{} (error {})", get_error_messages(id), id);
  return knows_cause(id) ? message + ": " + last_failure.cause : message;
}

void vart_ml_log(vart_ml_log_level level, const char* format, ...) {
  if (level == LOG_DBG) return;
  va_list arguments;
  va_start(arguments, format);
  std::vfprintf(level == LOG_INFO ? stdout : stderr, format, arguments);
  va_end(arguments);
}

int vart_ml_log_err_msg(int id, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (knows_cause(id)) std::fprintf(stderr, "%s\n", last_failure.cause.c_str());
  std::fprintf(stderr, "%s: ", vart_ml_error::get_error_names(id));
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
  return id;
}

int readBinFile(const std::string& path, std::vector<float>& values) {
  return read_values(path, values);
}

int readBinFile(const std::string& path, std::vector<std::uint8_t>& values) {
  return read_values(path, values);
}
