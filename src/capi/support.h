#pragma once

#include <cstddef>
#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "amble/amble.h"
#include "amble/decoder.h"
#include "amble/preprocessor.h"
#include "base/error.h"

// Moves arguments, results and failures between C and C++.
namespace amble::capi {

/// Keeps the message for amble_last_error, and returns the status of `code`.
amble_status record(ErrorCode code, std::string_view message) noexcept;

/// Runs the body of a C function, which must let no exception out.
template <typename Action>
amble_status guarded(const Action& action) noexcept {
  try {
    action();
    return AMBLE_OK;
  } catch (const Error& error) {
    return record(error.code(), error.what());
  } catch (const std::exception& error) {
    return record(ErrorCode::internal, error.what());
  }
}

template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "`{}` is null; pass one", name);
  return pointer;
}

template <typename T>
std::span<T> list(T* items, std::size_t count, std::string_view name) {
  return {count == 0 ? items : required(items, name), count};
}

Image image_of(const amble_image& image);

/// Reuses the memory of `options`. A null `given` asks for the defaults.
void set_options(DecodeOptions& options, const amble_options* given);

/// The view points into `results` and into `outputs`, which it fills.
amble_results view_results(const Results& results, std::vector<amble_output>& outputs);

/// Null if the class has no name.
const char* label_of(const Task& task, int class_index);

}  // namespace amble::capi
