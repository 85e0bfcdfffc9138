#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace amble {

/// With U+FFFD in the place of bytes that are not UTF-8.
AMBLE_INTERNAL std::string as_utf8(const std::string& bytes);

/// A JSON value, for reading and for writing. Objects keep the order of their keys.
///
/// A parsed value knows where it came from, so an accessor that finds another type throws an Error
/// such as "'task.json': labels[2] is 7, but must be a string".
class AMBLE_INTERNAL Json {
 public:
  using Member = std::pair<std::string, Json>;

  /// Errors call the text `origin`, as given (so quote a file's name), and have the code `code`.
  /// Refuses duplicate keys, and text past the limits on size and nesting.
  static Json parse(std::string_view source, std::string_view origin,
                    ErrorCode code = ErrorCode::bad_model);
  /// The same for a file, whose size is checked before it is read.
  static Json read(const std::filesystem::path& path, ErrorCode code = ErrorCode::bad_model);

  Json();
  Json(bool value);
  Json(double value);
  Json(float value);  ///< Written with the fewest digits that give the same float.
  Json(std::string value);
  Json(std::string_view value);
  Json(const char* value);
  template <std::integral T>
  Json(T value) : Json(static_cast<double>(value)) {
    kind_ = Kind::integer;
    integer_ = static_cast<std::int64_t>(value);
  }
  template <typename T>
  Json(const std::vector<T>& values) : Json(array()) {
    for (const T& value : values) push(Json(value));
  }
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json array(std::initializer_list<Json> items = {});
  static Json object(std::initializer_list<Member> members = {});

  bool is_null() const { return kind_ == Kind::null; }
  bool is_boolean() const { return kind_ == Kind::boolean; }
  bool is_number() const { return kind_ == Kind::integer || kind_ == Kind::real; }
  bool is_string() const { return kind_ == Kind::string; }
  bool is_array() const { return kind_ == Kind::array; }
  bool is_object() const { return kind_ == Kind::object; }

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
  enum class Kind { null, boolean, integer, real, string, array, object };
  struct Place;
  class Builder;

  void require(bool satisfied, std::string_view expected) const;
  std::size_t choice_index(std::span<const std::string_view> names) const;
  void write(std::string& out, int indent, int depth) const;

  Kind kind_ = Kind::null;
  std::int64_t integer_ = 0;
  double real_ = 0;
  std::string string_;  // Also the digits of a number that was given as a float.
  std::vector<std::string> keys_;
  std::vector<Json> children_;
  std::shared_ptr<const Place> place_;
};

}  // namespace amble
