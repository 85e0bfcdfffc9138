#include "package/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/limits.h"

namespace amble {
namespace {

constexpr std::size_t max_bytes = std::size_t{1} << 26;
constexpr std::size_t max_values = 500'000;

std::string quoted(const std::string& value) {
  return nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string shortened(std::string value) {
  constexpr std::size_t length = 60;
  if (value.size() <= length) return value;
  value.resize(length);
  while (!value.empty() && static_cast<unsigned char>(value.back()) >= 0x80) value.pop_back();
  return value + "...";
}

}  // namespace

std::string as_utf8(const std::string& bytes) {
  return nlohmann::json::parse(quoted(bytes));
}

// A step from the parent: ".key" or "[index]". The root's is the origin.
struct Json::Place {
  std::shared_ptr<const Place> parent;
  std::string step;
  ErrorCode code = ErrorCode::bad_model;

  [[noreturn]] void reject(std::string_view problem) const {
    std::string path;
    const Place* place = this;
    for (; place->parent; place = place->parent.get()) path.insert(0, place->step);
    if (path.starts_with('.')) path.erase(0, 1);
    fail(code, "{}{}{} {}", place->step, path.empty() ? "" : ": ", path, problem);
  }
};

// Receives the parser's events, so that the limits apply before memory is spent.
class Json::Builder {
 public:
  Builder(std::string_view source, std::string_view origin, ErrorCode code)
      : source_(source), root_(std::make_shared<Place>(Place{{}, std::string(origin), code})) {}

  Json take() { return std::move(result_); }

  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return add(value > INT64_MAX ? Json(static_cast<double>(value)) : Json(value));
  }
  bool number_float(double value, const std::string& /*digits*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*count*/) { return open(array()); }
  bool start_object(std::size_t /*count*/) { return open(object()); }

  bool key(std::string& name) {
    open_.back().keys_.push_back(std::move(name));
    return true;
  }

  bool end_array() {
    Json value = std::move(open_.back());
    open_.pop_back();
    return add(std::move(value));
  }

  bool end_object() {
    std::vector<std::string_view> keys(open_.back().keys_.begin(), open_.back().keys_.end());
    std::ranges::sort(keys);
    if (const auto twice = std::ranges::adjacent_find(keys); twice != keys.end()) {
      open_.back().reject(text("has the key {} twice; keep one", quoted(std::string(*twice))));
    }
    return end_array();
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& error) {
    // Python writes these words, which JSON does not have.
    const std::string_view rest = source_.substr(std::min(position - 1, source_.size()));
    if (rest.starts_with("NaN") || rest.starts_with("Infinity")) {
      next_place()->reject("is NaN or infinite, but a scale, like any number, must be finite");
    }
    std::string_view cause = error.what();
    cause = cause.substr(cause.find("] ") + 2);
    cause = cause.substr(0, cause.find("; last read"));
    root_->reject(text("is not JSON in UTF-8 ({}); correct it, or save it as UTF-8", cause));
  }

 private:
  std::shared_ptr<const Place> next_place() const {
    if (open_.empty()) return root_;
    const Json& parent = open_.back();
    std::string step = parent.keys_.empty() ? text("[{}]", parent.children_.size())
                                            : "." + shortened(parent.keys_.back());
    return std::make_shared<Place>(Place{parent.place_, std::move(step), root_->code});
  }

  bool open(Json container) {
    if (open_.size() >= limits::nesting) {
      fail(ErrorCode::limit, "{} nests deeper than the limit of {}", root_->step, limits::nesting);
    }
    container.place_ = next_place();
    open_.push_back(std::move(container));
    return true;
  }

  bool add(Json value) {
    if (++count_ > max_values) {
      fail(ErrorCode::limit, "{} has more than the limit of {} values", root_->step, max_values);
    }
    if (!value.place_) value.place_ = next_place();
    if (open_.empty()) {
      result_ = std::move(value);
    } else {
      open_.back().children_.push_back(std::move(value));
    }
    return true;
  }

  std::string_view source_;
  std::shared_ptr<const Place> root_;
  std::vector<Json> open_;
  std::size_t count_ = 0;
  Json result_;
};

Json Json::parse(std::string_view source, std::string_view origin, ErrorCode code) {
  if (source.size() > max_bytes) {
    fail(ErrorCode::limit, "{} is past the limit of {} bytes for JSON", origin, max_bytes);
  }
  Builder builder(source, origin, code);
  nlohmann::json::sax_parse(source, &builder);
  return builder.take();
}

Json Json::read(const std::filesystem::path& path, ErrorCode code) {
  return parse(read_file(path, max_bytes), text("'{}'", path.string()), code);
}

Json::Json() = default;
Json::Json(bool value) : kind_(Kind::boolean), integer_(value ? 1 : 0) {}
Json::Json(double value) : kind_(Kind::real), real_(value) {}
Json::Json(float value) : kind_(Kind::real), real_(value), string_(text("{}", value)) {}
Json::Json(std::string value) : kind_(Kind::string), string_(std::move(value)) {}
Json::Json(std::string_view value) : Json(std::string(value)) {}
Json::Json(const char* value) : Json(std::string(value)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::array(std::initializer_list<Json> items) {
  Json result;
  result.kind_ = Kind::array;
  result.children_ = items;
  return result;
}

Json Json::object(std::initializer_list<Member> members) {
  Json result;
  result.kind_ = Kind::object;
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

void Json::reject(std::string_view problem) const {
  if (place_) place_->reject(problem);
  fail(ErrorCode::invalid_argument, "a value {}", problem);
}

void Json::require(bool satisfied, std::string_view expected) const {
  if (!satisfied) reject(text("is {}, but must be {}", shortened(dump()), expected));
}

bool Json::boolean() const {
  require(is_boolean(), "true or false");
  return integer_ != 0;
}

double Json::number() const {
  require(is_number(), "a number");
  return real_;
}

std::int64_t Json::integer(std::int64_t lowest, std::int64_t highest) const {
  const bool whole = kind_ == Kind::real && std::floor(real_) == real_ && std::abs(real_) < 1e18;
  require(kind_ == Kind::integer || whole, "a whole number");
  const std::int64_t value = whole ? static_cast<std::int64_t>(real_) : integer_;
  if (value < lowest || value > highest) require(false, text("from {} to {}", lowest, highest));
  return value;
}

const std::string& Json::string() const {
  require(is_string(), "a string");
  return string_;
}

const std::vector<Json>& Json::items() const {
  require(is_array(), "a list");
  return children_;
}

const std::vector<Json>& Json::items(std::size_t count) const {
  if (items().size() != count) require(false, text("a list of {}", count));
  return children_;
}

std::vector<double> Json::numbers() const {
  std::vector<double> result;
  for (const Json& item : items()) result.push_back(item.number());
  return result;
}

std::vector<std::int64_t> Json::integers(std::int64_t lowest, std::int64_t highest) const {
  std::vector<std::int64_t> result;
  for (const Json& item : items()) result.push_back(item.integer(lowest, highest));
  return result;
}

std::vector<std::string> Json::strings() const {
  std::vector<std::string> result;
  for (const Json& item : items()) result.push_back(item.string());
  return result;
}

std::size_t Json::choice_index(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, string());
  if (found == names.end()) require(false, "one of " + join({names.begin(), names.end()}));
  return found - names.begin();
}

const std::vector<std::string>& Json::keys() const {
  require(is_object(), "an object");
  return keys_;
}

const std::vector<Json>& Json::values() const {
  require(is_object(), "an object");
  return children_;
}

const Json& Json::operator[](std::string_view key) const {
  const auto found = std::ranges::find(keys(), key);
  if (found == keys_.end()) reject(text("lacks the key \"{}\"; add it", key));
  return children_[found - keys_.begin()];
}

const Json* Json::find(std::string_view key) const {
  const auto found = std::ranges::find(keys(), key);
  if (found == keys_.end()) return nullptr;
  const Json& member = children_[found - keys_.begin()];
  return member.is_null() ? nullptr : &member;
}

void Json::allow_keys(std::initializer_list<std::string_view> allowed) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(allowed, key) != allowed.end()) continue;
    reject(text("has the unknown key {}; the keys are {}", shortened(quoted(key)),
                join({allowed.begin(), allowed.end()})));
  }
}

void Json::push(Json item) {
  ensure(is_array());
  children_.push_back(std::move(item));
}

void Json::set(std::string_view key, Json value) {
  ensure(is_object());
  const auto found = std::ranges::find(keys_, key);
  if (found != keys_.end()) {
    children_[found - keys_.begin()] = std::move(value);
    return;
  }
  keys_.emplace_back(key);
  children_.push_back(std::move(value));
}

void Json::write(std::string& out, int indent, int depth) const {
  if (is_null() || !std::isfinite(real_)) {
    out += "null";
  } else if (is_boolean()) {
    out += integer_ != 0 ? "true" : "false";
  } else if (kind_ == Kind::integer) {
    out += std::to_string(integer_);
  } else if (kind_ == Kind::real) {
    const std::string digits = string_.empty() ? text("{}", real_) : string_;
    out += digits;
    if (digits.find_first_of(".e") == std::string::npos) out += ".0";
  } else if (is_string()) {
    out += quoted(string_);
  } else {
    const auto new_line = [&](int level) {
      if (indent > 0) out.append("\n").append(static_cast<std::size_t>(indent) * level, ' ');
    };
    out += is_array() ? '[' : '{';
    for (std::size_t i = 0; i < children_.size(); ++i) {
      if (i > 0) out += indent > 0 ? "," : ", ";
      new_line(depth + 1);
      if (is_object()) out.append(quoted(keys_[i])).append(": ");
      children_[i].write(out, indent, depth + 1);
    }
    if (!children_.empty()) new_line(depth);
    out += is_array() ? ']' : '}';
  }
}

std::string Json::dump(int indent) const {
  std::string out;
  write(out, indent, 0);
  return out;
}

}  // namespace amble
