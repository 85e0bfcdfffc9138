#include "json/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/files.h"
#include "base/limits.h"

namespace amble::json {
namespace {

using Node = nlohmann::ordered_json;

constexpr std::size_t max_bytes = std::size_t{1} << 26;
constexpr std::size_t max_values = 500'000;

std::string text_of(const Node& node, int indent = -1) {
  return node.dump(indent, ' ', false, Node::error_handler_t::replace);
}

std::string shortened(std::string value) {
  constexpr std::size_t length = 60;
  if (value.size() <= length) return value;
  value.resize(length);
  while (!value.empty() && static_cast<unsigned char>(value.back()) >= 0x80) value.pop_back();
  return value + "...";
}

// The steps from `from` down to `target`, such as ".a.b[1]". Only an error needs a path, so it is
// searched for and never stored.
std::optional<std::string> path_to(const Node& target, const Node& from) {
  if (&from == &target) return "";
  if (!from.is_structured()) return std::nullopt;
  for (auto child = from.begin(); child != from.end(); ++child) {
    if (const std::optional<std::string> rest = path_to(target, *child)) {
      return from.is_array() ? text("[{}]{}", child - from.begin(), *rest)
                             : text(".{}{}", shortened(child.key()), *rest);
    }
  }
  return std::nullopt;
}

// Adds a member at the end of an object. The library's own insertion searches all the keys, and
// copies every value when the object grows, which makes large documents slow.
void append_member(Node& object, std::string key, Node value) {
  auto& members = object.get_ref<Node::object_t&>();
  if (members.size() == members.capacity()) {
    Node::object_t larger;
    larger.reserve(2 * members.size() + 4);
    for (auto& [name, member] : members) larger.emplace_back(name, std::move(member));
    members.swap(larger);
  }
  members.emplace_back(std::move(key), std::move(value));
}

// The double that is written with the same digits as the float: 0.902, and not 0.9020000100135803.
double with_same_digits(float value) {
  const std::string digits = text("{}", value);
  double result = value;
  std::from_chars(digits.data(), digits.data() + digits.size(), result);
  return result;
}

// A tree of values, with what its errors are to say.
struct Tree {
  Node root;
  std::string origin = "a value";
  ErrorCode code = ErrorCode::invalid_argument;

  [[noreturn]] void reject(const Node& node, std::string_view problem) const {
    std::string path = path_to(node, root).value_or("");
    if (path.starts_with('.')) path.erase(0, 1);
    fail(code, "{}{}{} {}", origin, path.empty() ? "" : ": ", path, problem);
  }
};

// Receives the parser's events and fills a tree, so that the limits apply before memory is spent.
class CheckedParser {
 public:
  CheckedParser(std::string_view json, Tree& tree) : json_(json), tree_(tree) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? add(static_cast<double>(value)) : add(value);
  }
  bool number_float(double value, const std::string& /*digits*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(Node::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*count*/) { return open(Node::array()); }
  bool start_object(std::size_t /*count*/) { return open(Node::object()); }

  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }

  bool end_array() {
    open_.pop_back();
    return true;
  }

  bool end_object() {
    const Node& object = *open_.back();
    std::vector<std::string_view> keys;
    keys.reserve(object.size());
    for (const auto& member : object.get_ref<const Node::object_t&>()) {
      keys.emplace_back(member.first);
    }
    std::ranges::sort(keys);
    if (const auto twice = std::ranges::adjacent_find(keys); twice != keys.end()) {
      tree_.reject(object, text("has the key {} twice; keep one", text_of(*twice)));
    }
    open_.pop_back();
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& error) {
    // Python writes these words, which JSON does not have.
    const std::string_view rest = json_.substr(std::min(position - 1, json_.size()));
    if (rest.starts_with("NaN") || rest.starts_with("Infinity")) {
      tree_.reject(place(nullptr),
                   "is NaN or infinite, but a scale, like any number, must be finite");
    }
    std::string_view cause = error.what();
    cause = cause.substr(cause.find("] ") + 2);
    cause = cause.substr(0, cause.find("; last read"));
    tree_.reject(tree_.root,
                 text("is not JSON in UTF-8 ({}); correct it, or save it as UTF-8", cause));
  }

 private:
  // Puts the value at the end of the innermost open list or object.
  Node& place(Node value) {
    if (++count_ > max_values) {
      fail(ErrorCode::limit, "{} has more than the limit of {} values", tree_.origin, max_values);
    }
    if (open_.empty()) return tree_.root = std::move(value);
    Node& parent = *open_.back();
    if (parent.is_array()) {
      parent.push_back(std::move(value));
    } else {
      append_member(parent, std::exchange(key_, {}), std::move(value));
    }
    return parent.back();
  }

  bool add(Node value) {
    place(std::move(value));
    return true;
  }

  bool open(Node container) {
    if (open_.size() >= limits::nesting) {
      fail(ErrorCode::limit, "{} nests deeper than the limit of {}", tree_.origin, limits::nesting);
    }
    open_.push_back(&place(std::move(container)));
    return true;
  }

  std::string_view json_;
  Tree& tree_;
  std::vector<Node*> open_;  // The lists and objects that have begun and not ended.
  std::string key_;
  std::size_t count_ = 0;
};

}  // namespace

struct Json::Document : Tree {};

// Views of a list's items, or of an object's members.
struct Json::Children {
  std::vector<std::string> keys;
  std::vector<Json> views;
};

std::string as_utf8(const std::string& bytes) {
  return Node::parse(text_of(bytes)).get<std::string>();
}

Json Json::holding(Node root) {
  Json json;
  json.document_ = std::make_shared<Document>();
  json.document_->root = std::move(root);
  json.node_ = &json.document_->root;
  return json;
}

Json Json::parse(std::string_view json, std::string_view origin, ErrorCode code) {
  if (json.size() > max_bytes) {
    fail(ErrorCode::limit, "{} is past the limit of {} bytes for JSON", origin, max_bytes);
  }
  Json result = holding(nullptr);
  result.document_->origin = origin;
  result.document_->code = code;
  CheckedParser parser(json, *result.document_);
  Node::sax_parse(json, &parser);
  return result;
}

Json Json::read(const std::filesystem::path& path, ErrorCode code) {
  return parse(read_file(path, max_bytes), text("'{}'", path.string()), code);
}

Json::Json(bool value) : Json(holding(value)) {}
Json::Json(std::int64_t value) : Json(holding(value)) {}
Json::Json(double value) : Json(holding(value)) {}
Json::Json(float value) : Json(with_same_digits(value)) {}
Json::Json(std::string value) : Json(holding(std::move(value))) {}
Json::Json(std::string_view value) : Json(std::string(value)) {}
Json::Json(const char* value) : Json(std::string(value)) {}

Json Json::array(std::initializer_list<Json> items) {
  Json result = holding(Node::array());
  for (const Json& item : items) result.push(item);
  return result;
}

Json Json::object(std::initializer_list<Member> members) {
  Json result = holding(Node::object());
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

const Node& Json::node() const {
  static const Node null;
  return document_ ? *node_ : null;
}

// Other views must not see the change, so a value that they share gets a document of its own.
Node& Json::node_to_change() {
  children_.reset();
  if (document_.use_count() != 1 || node_ != &document_->root) *this = holding(node());
  return document_->root;
}

const Json::Children& Json::children() const {
  if (children_) return *children_;
  Children children;
  children.views.reserve(node().size());
  for (auto child = node().begin(); child != node().end(); ++child) {
    if (is_object()) children.keys.push_back(child.key());
    Json& view = children.views.emplace_back();
    view.document_ = document_;
    view.node_ = &*child;
  }
  children_ = std::make_shared<const Children>(std::move(children));
  return *children_;
}

void Json::reject(std::string_view problem) const {
  if (document_) document_->reject(node(), problem);
  Tree().reject(node(), problem);
}

void Json::require(bool satisfied, std::string_view expected) const {
  if (!satisfied) reject(text("is {}, but must be {}", shortened(dump()), expected));
}

bool Json::is_null() const {
  return node().is_null();
}

bool Json::is_boolean() const {
  return node().is_boolean();
}

bool Json::is_number() const {
  return node().is_number();
}

bool Json::is_string() const {
  return node().is_string();
}

bool Json::is_array() const {
  return node().is_array();
}

bool Json::is_object() const {
  return node().is_object();
}

bool Json::boolean() const {
  require(is_boolean(), "true or false");
  return node().get<bool>();
}

double Json::number() const {
  require(is_number(), "a number");
  return node().get<double>();
}

std::int64_t Json::integer(std::int64_t lowest, std::int64_t highest) const {
  const bool whole = is_number() && std::floor(number()) == number() && std::abs(number()) < 1e18;
  require(node().is_number_integer() || whole, "a whole number");
  const auto value = node().get<std::int64_t>();
  if (value < lowest || value > highest) require(false, text("from {} to {}", lowest, highest));
  return value;
}

const std::string& Json::string() const {
  require(is_string(), "a string");
  return node().get_ref<const std::string&>();
}

const std::vector<Json>& Json::items() const {
  require(is_array(), "a list");
  return children().views;
}

const std::vector<Json>& Json::items(std::size_t count) const {
  if (items().size() != count) require(false, text("a list of {}", count));
  return children().views;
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
  return children().keys;
}

const std::vector<Json>& Json::values() const {
  require(is_object(), "an object");
  return children().views;
}

const Json& Json::operator[](std::string_view key) const {
  const auto found = std::ranges::find(keys(), key);
  if (found == keys().end()) reject(text("lacks the key \"{}\"; add it", key));
  return values()[found - keys().begin()];
}

const Json* Json::find(std::string_view key) const {
  const auto found = std::ranges::find(keys(), key);
  if (found == keys().end()) return nullptr;
  const Json& member = values()[found - keys().begin()];
  return member.is_null() ? nullptr : &member;
}

void Json::allow_keys(std::initializer_list<std::string_view> allowed) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(allowed, key) != allowed.end()) continue;
    reject(text("has the unknown key {}; the keys are {}", shortened(text_of(key)),
                join({allowed.begin(), allowed.end()})));
  }
}

void Json::push(Json item) {
  ensure(is_array());
  Node value = std::move(item.node_to_change());
  node_to_change().push_back(std::move(value));
}

void Json::set(std::string_view key, Json value) {
  ensure(is_object());
  std::string name(key);  // `key` may be one of keys(), which the change destroys.
  Node member = std::move(value.node_to_change());
  Node& object = node_to_change();
  if (const auto found = object.find(name); found != object.end()) {
    *found = std::move(member);
  } else {
    append_member(object, std::move(name), std::move(member));
  }
}

std::string Json::dump(int indent) const {
  std::string lines = text_of(node(), indent);
  if (indent > 0) return lines;
  // With an indent of 0 the library breaks the line where Python has a space or nothing. A line
  // break inside a string is escaped, so none of those is touched.
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (lines[i] == '\n' && lines[i - 1] == ',') lines[i] = ' ';
  }
  std::erase(lines, '\n');
  return lines;
}

}  // namespace amble::json
