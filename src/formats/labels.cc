#include "formats/labels.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"
#include "formats/coco_classes.h"
#include "formats/python_literal.h"
#include "formats/yaml.h"

namespace amble {
namespace {

using json::Json;

constexpr std::size_t max_labels = 100'000;
constexpr std::int64_t max_file_bytes = std::int64_t{1} << 24;
constexpr std::string_view spaces = " \t\r\n";
constexpr std::string_view digits = "0123456789";

// Where data sets and training tools keep the names, among their other settings.
constexpr std::array<std::string_view, 5> name_keys = {"names", "id2label", "labels", "classes",
                                                       "label_list"};

struct NumberedName {
  std::size_t number = 0;
  std::string name;
};

void require_within_limit(std::size_t count, std::string_view origin) {
  if (count <= max_labels) return;
  fail(ErrorCode::limit, "{} has more than the limit of {} labels; check that it is the right file",
       origin, max_labels);
}

std::string_view trimmed(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(spaces), line.size()));
  return line.substr(0, line.find_last_not_of(spaces) + 1);
}

// A number that is too large for an int comes out as one past the limit.
std::optional<std::size_t> as_number(std::string_view word) {
  if (word.empty() || word.find_first_not_of(digits) != std::string_view::npos) return std::nullopt;
  unsigned number = max_labels;
  std::from_chars(word.data(), word.data() + word.size(), number);
  return std::min<std::size_t>(number, max_labels);
}

std::vector<std::string> by_number(std::vector<NumberedName> entries, std::string_view origin) {
  std::ranges::stable_sort(entries, {}, &NumberedName::number);
  std::vector<std::string> names;
  for (NumberedName& entry : entries) {
    require_within_limit(entry.number + 1, origin);
    if (entry.number < names.size()) {
      fail(ErrorCode::bad_task,
           "{} names class {} twice, as '{}' and as '{}'; keep one, or write a JSON list if the "
           "numbers are part of the names",
           origin, entry.number, names.back(), entry.name);
    }
    names.resize(entry.number);
    names.push_back(std::move(entry.name));
  }
  return names;
}

// Lines may end as on any system. Each is trimmed, and blank ones at the end are left out.
std::vector<std::string_view> plain_lines(std::string_view rest, std::string_view origin) {
  rest = rest.substr(0, rest.find_last_not_of(spaces) + 1);
  std::vector<std::string_view> lines;
  while (!rest.empty()) {
    const std::string line(rest.substr(0, rest.find_first_of("\r\n")));
    const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t'; };
    if (std::ranges::any_of(line, is_control) || json::as_utf8(line) != line) {
      fail(ErrorCode::bad_task, "line {} of {} is not plain text; save the file as UTF-8",
           lines.size() + 1, origin);
    }
    lines.push_back(trimmed(rest.substr(0, line.size())));
    // Numbered lines may have blank ones between them.
    require_within_limit(lines.size() / 2, origin);
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
  }
  return lines;
}

std::string_view without_quotes(std::string_view name) {
  const bool quoted = name.size() >= 2 && name.front() == name.back() &&
                      (name.front() == '"' || name.front() == '\'');
  return quoted ? name.substr(1, name.size() - 2) : name;
}

// Reads "7 truck", "7: truck", "7,truck", or a number with no name.
std::optional<NumberedName> numbered_line(std::string_view line) {
  const std::size_t end = std::min(line.find_first_of(" \t:,;"), line.size());
  const std::optional<std::size_t> number = as_number(without_quotes(line.substr(0, end)));
  if (!number) return std::nullopt;
  std::string_view name = trimmed(line.substr(end));
  if (name.find_first_of(":,;") == 0) name = trimmed(name.substr(1));
  // Spreadsheets end a row with a separator for each empty cell.
  name = name.substr(0, name.find_last_not_of(",;") + 1);
  return NumberedName{*number, std::string(without_quotes(name))};
}

// No value unless every line that is not blank has a number. Numbers alone are names, as those of
// a model that reads digits.
std::optional<std::vector<NumberedName>> numbered_lines(
    const std::vector<std::string_view>& lines) {
  std::vector<NumberedName> entries;
  for (const std::string_view line : lines) {
    if (line.empty() || line.starts_with('#')) continue;
    std::optional<NumberedName> entry = numbered_line(line);
    if (!entry) return std::nullopt;
    entries.push_back(std::move(*entry));
  }
  const auto is_named = [](const NumberedName& entry) { return !entry.name.empty(); };
  if (std::ranges::none_of(entries, is_named)) return std::nullopt;
  return entries;
}

std::vector<std::string> names_in_lines(const std::vector<std::string_view>& lines,
                                        std::string_view origin) {
  if (auto entries = numbered_lines(lines)) return by_number(std::move(*entries), origin);
  require_within_limit(lines.size(), origin);
  std::vector<std::string> names;
  names.reserve(lines.size());
  // A blank line holds the place of a class. It is no gap, so a stray one shows in the count.
  for (const std::string_view line : lines) {
    names.push_back(line.empty() ? std::to_string(names.size()) : std::string(line));
  }
  return names;
}

std::string name_in(const Json& value) {
  return value.is_number() ? std::to_string(value.integer()) : value.string();
}

std::vector<std::string> names_in_map(const Json& map, std::string_view origin) {
  const auto& keys = map.keys();
  const auto& values = map.values();
  const auto is_number = [](const std::string& key) { return as_number(key).has_value(); };
  const bool keyed_by_number = std::ranges::all_of(keys, is_number);
  std::vector<NumberedName> entries;
  entries.reserve(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (keyed_by_number) {
      entries.push_back({*as_number(keys[i]), name_in(values[i])});
    } else if (values[i].is_number()) {
      entries.push_back({static_cast<std::size_t>(values[i].integer(0)), keys[i]});
    } else {
      const std::string& odd_key = *std::ranges::find_if_not(keys, is_number);
      map.reject(text(R"(has the key '{}', which is no class number; give a list of names, a map )"
                      R"(such as {{"0": "person"}}, or one of those under "names")",
                      odd_key));
    }
  }
  return by_number(std::move(entries), origin);
}

std::vector<std::string> names_in_json(const Json& json, std::string_view origin) {
  if (json.is_object()) {
    for (const std::string_view key : name_keys) {
      const auto inner = json.find(key);
      if (inner && (inner->is_array() || inner->is_object())) return names_in_json(*inner, origin);
    }
    return names_in_map(json, origin);
  }
  if (!json.is_array()) {
    json.reject("must be a list of names, or a map from class numbers to names");
  }
  const auto& items = json.items();
  require_within_limit(items.size(), origin);
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Json& item : items) names.push_back(name_in(item));
  return names;
}

// Whether a text file holds a printed dict or list. A first name such as "[blank]" is not one.
bool is_literal(std::string_view contents) {
  contents = trimmed(contents);
  if (contents.starts_with('{')) return contents.ends_with('}');
  return contents.starts_with('[') && trimmed(contents.substr(1)).find_first_of("'\"") == 0;
}

}  // namespace

Labels formats::labels_from_json(const Json& json, std::string_view origin) {
  return {names_in_json(json, origin), std::string(origin)};
}

Labels formats::labels_from_python(std::string_view literal, std::string_view origin) {
  const Json json = Json::parse(python_literal_as_json(literal), origin, ErrorCode::bad_task);
  return labels_from_json(json, origin);
}

Labels formats::parse_labels(std::string_view bytes, const std::filesystem::path& name,
                             std::string_view origin) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (bytes.starts_with(byte_order_mark)) bytes.remove_prefix(byte_order_mark.size());
  const std::vector<std::string_view> lines = plain_lines(bytes, origin);
  const std::string extension = extension_of(name);
  Labels labels;
  if (lines.empty()) {
    fail(ErrorCode::bad_task, "{} is empty; put a class on each line", origin);
  } else if (extension == ".yaml" || extension == ".yml") {
    labels = labels_from_json(parse_yaml(bytes, origin, ErrorCode::bad_task), origin);
  } else if (extension == ".json") {
    labels = labels_from_json(Json::parse(bytes, origin, ErrorCode::bad_task), origin);
  } else if (is_literal(bytes)) {
    labels = labels_from_python(bytes, origin);
  } else {
    labels = {names_in_lines(lines, origin), std::string(origin)};
  }
  if (labels.names.empty()) fail(ErrorCode::bad_task, "{} names no class; list them", origin);
  return labels;
}

Labels read_labels(const std::filesystem::path& path) {
  return formats::parse_labels(read_file(path, max_file_bytes), path, text("'{}'", path.string()));
}

std::vector<int> classes_named(const std::vector<std::string>& labels, std::string_view name) {
  const auto all_that = [&](const auto& matches) {
    std::vector<int> found;
    for (int i = 0; i < std::ssize(labels); ++i) {
      if (!labels[i].empty() && matches(labels[i])) found.push_back(i);
    }
    return found;
  };
  // A model may have both a "sofa" and a "couch", so the closest spelling decides.
  std::vector<int> classes = all_that([&](const std::string& label) { return label == name; });
  if (classes.empty()) {
    classes = all_that([&](const std::string& label) { return same_word(label, name); });
  }
  if (classes.empty()) {
    const std::string plain = formats::plain_class_name(std::string(name));
    classes = all_that(
        [&](const std::string& label) { return formats::plain_class_name(label) == plain; });
  }
  if (!classes.empty()) return classes;
  if (labels.empty()) {
    fail(ErrorCode::invalid_argument,
         "the model's classes have no names, so none is '{}'; give its number, or name the classes "
         "with --labels",
         name);
  }
  const std::string near = nearest_word(name, labels);
  constexpr std::ptrdiff_t most_shown = 8;
  const auto shown = std::min(most_shown, std::ssize(labels));
  fail(ErrorCode::invalid_argument, "none of the model's {} classes is '{}'; {}", labels.size(),
       name,
       !near.empty() ? text("did you mean '{}'?", near)
                     : text("they are {}{}", join({labels.begin(), labels.begin() + shown}),
                            shown < std::ssize(labels) ? ", ..." : ""));
}

}  // namespace amble
