#include "formats/yaml.h"

#include <yaml-cpp/yaml.h>

#include <charconv>
#include <cstddef>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace amble::formats {
namespace {

using json::Json;

// Room for 100,000 class names. The parser needs about a second for this much.
constexpr std::size_t max_bytes = std::size_t{1} << 22;

bool is_plain_integer(const YAML::Node& scalar) {
  const std::string& spelling = scalar.Scalar();
  int number = 0;
  std::from_chars(spelling.data(), spelling.data() + spelling.size(), number);
  return scalar.Tag() == "?" && std::to_string(number) == spelling;
}

// Writes a document as JSON text. An alias may repeat a node without end, so the limits apply to
// the text as it grows.
struct JsonWriter {
  void write(const YAML::Node& node, int depth) {
    if (depth > limits::nesting || written.size() > 2 * max_bytes) {
      fail(ErrorCode::limit,
           "{} nests or repeats its values past the limit; keep only what is needed", origin);
    }
    if (node.IsScalar()) {
      written += is_plain_integer(node) ? node.Scalar() : Json(node.Scalar()).dump();
    } else if (node.IsNull()) {
      written += "null";
    } else {
      write_collection(node, depth);
    }
  }

  void write_collection(const YAML::Node& node, int depth) {
    written += node.IsMap() ? '{' : '[';
    const char* separator = "";
    for (const auto& entry : node) {
      written += std::exchange(separator, ",");
      if (node.IsMap()) {
        written += Json(entry.first.Scalar()).dump() + ':';
        write(entry.second, depth + 1);
      } else {
        write(entry, depth + 1);
      }
    }
    written += node.IsMap() ? '}' : ']';
  }

  std::string_view origin;
  std::string written;
};

}  // namespace

Json parse_yaml(std::string_view yaml, std::string_view origin, ErrorCode code) {
  if (yaml.size() > max_bytes) {
    fail(ErrorCode::limit,
         "{} is past the limit of {} bytes for YAML; check that it is the right file", origin,
         max_bytes);
  }
  JsonWriter writer{.origin = origin};
  try {
    writer.write(YAML::Load(std::string(yaml)), 0);
  } catch (const YAML::Exception& error) {
    fail(code, "line {} of {} is not YAML: {}; correct it", error.mark.line + 1, origin, error.msg);
  }
  return Json::parse(writer.written, origin, code);
}

}  // namespace amble::formats
