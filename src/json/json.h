#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace amble::json {

/// With U+FFFD in the place of bytes that are not UTF-8.
AMBLE_INTERNAL std::string as_utf8(const std::string& bytes);

/// A view of one value in a document of nlohmann's library, for reading and for writing.
///
/// The view adds errors that say where a value came from: an accessor that finds another type
/// throws an Error such as "'task.json': labels[2] is 7, but must be a string".
///
/// Copies are cheap, share the document and keep it alive, and changing one never changes another.
/// A reference or pointer from an accessor is valid until this object is changed or destroyed.
/// Objects keep the order of their keys. A Json serves one thread at a time, even to read.
class AMBLE_INTERNAL Json {
 public:
  using Member = std::pair<std::string, Json>;

  /// Errors call the text `origin`, as given (so quote a file's name), and have the code `code`.
  /// Refuses duplicate keys, and text past the limits on size and nesting.
  static Json parse(std::string_view json, std::string_view origin,
                    ErrorCode code = ErrorCode::bad_model);
  /// The same for a file, whose size is checked before it is read.
  static Json read(const std::filesystem::path& path, ErrorCode code = ErrorCode::bad_model);

  Json() = default;
  Json(bool value);
  Json(std::int64_t value);
  Json(double value);
  Json(float value);  ///< Written with the fewest digits that give the same float.
  Json(std::string value);
  Json(std::string_view value);
  Json(const char* value);
  template <std::integral T>
  Json(T value) : Json(static_cast<std::int64_t>(value)) {}
  template <typename T>
  Json(const std::vector<T>& values) : Json(array()) {
    for (const T& value : values) push(Json(value));
  }

  static Json array(std::initializer_list<Json> items = {});
  static Json object(std::initializer_list<Member> members = {});

  bool is_null() const;
  bool is_boolean() const;
  bool is_number() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  bool boolean() const;
  double number() const;
  /// A whole number within the bounds, which by default are those of int32.
  std::int64_t integer(std::int64_t lowest = INT32_MIN, std::int64_t highest = INT32_MAX) const;
  const std::string& string() const;
  const std::vector<Json>& items() const;
  /// The items of a list that must have `count` of them.
  const std::vector<Json>& items(std::size_t count) const;
  std::vector<double> numbers() const;
  std::vector<std::int64_t> integers(std::int64_t lowest = INT32_MIN,
                                     std::int64_t highest = INT32_MAX) const;
  std::vector<std::string> strings() const;

  /// The enumerator whose place in `names` holds this string.
  template <typename Enum>
  Enum choice(std::span<const std::string_view> names) const {
    return static_cast<Enum>(choice_index(names));
  }

  const std::vector<std::string>& keys() const;
  /// The values of an object, in the order of its keys.
  const std::vector<Json>& values() const;
  /// A member that must be there.
  const Json& operator[](std::string_view key) const;
  /// Null if the member is absent or null.
  const Json* find(std::string_view key) const;
  /// Throws if the object has any other key, and lists the allowed ones.
  void allow_keys(std::initializer_list<std::string_view> allowed) const;

  /// Throws "ORIGIN: PLACE `problem`", where `problem` reads like "is 3, but must be even".
  [[noreturn]] void reject(std::string_view problem) const;

  void push(Json item);
  /// Replaces the member in its place, or adds it at the end.
  void set(std::string_view key, Json value);

  /// Text as Python's json.dumps spaces it: one line if `indent` is 0. NaN and the infinities
  /// become null, and bytes that are not UTF-8 become U+FFFD.
  std::string dump(int indent = 0) const;

 private:
  struct Document;
  struct Children;

  /// A view of the root of a new document.
  static Json holding(nlohmann::ordered_json root);

  const nlohmann::ordered_json& node() const;
  nlohmann::ordered_json& node_to_change();
  const Children& children() const;
  void require(bool satisfied, std::string_view expected) const;
  std::size_t choice_index(std::span<const std::string_view> names) const;

  std::shared_ptr<Document> document_;  // Without one, the value is null.
  const nlohmann::ordered_json* node_ = nullptr;
  mutable std::shared_ptr<const Children> children_;  // Made when an accessor first needs them.
};

}  // namespace amble::json
