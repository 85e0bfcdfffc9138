#pragma once

#include <filesystem>
#include <string_view>

#include "amble/labels.h"
#include "json/json.h"

// Class names in the forms that people have them. Errors call the input `origin`, as given.
namespace amble::formats {

/// Reads the bytes of a label file. The extension of its `name` marks JSON and YAML.
AMBLE_INTERNAL Labels parse_labels(std::string_view bytes, const std::filesystem::path& name,
                                   std::string_view origin);

/// Takes a list of names, a map from numbers to names or from names to numbers, or an object that
/// holds one of those under a key such as "names".
AMBLE_INTERNAL Labels labels_from_json(const json::Json& json, std::string_view origin);

/// Reads a dict or a list as Python prints it, such as {0: 'person', 1: "potter's wheel"}. JSON
/// will do as well.
AMBLE_INTERNAL Labels labels_from_python(std::string_view literal, std::string_view origin);

}  // namespace amble::formats
