#pragma once

#include <string>
#include <string_view>

namespace amble::formats {

/// Respells, as JSON, what Python prints for dicts, lists and tuples of strings and whole numbers:
/// {0: 'it\'s'} becomes {"0": "it's"}. JSON stays as it is, and so does anything else, for the
/// JSON parser to refuse.
std::string python_literal_as_json(std::string_view literal);

}  // namespace amble::formats
