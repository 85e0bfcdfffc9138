#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "amble/export.h"

namespace amble {

/// The names of a model's classes. There must be as many as the model has classes.
struct Labels {
  /// Entry i names class i. An empty entry is a gap: that class goes by its number. A list with
  /// gaps names only some classes, so it may also end before the last one.
  std::vector<std::string> names;
  std::string origin = "the list of labels";  ///< What errors call them.
};

/// Reads a file of class names: a name a line, numbered lines, a JSON list or map, or YAML such as
/// a data set's `data.yaml`. docs/reference/labels.md shows each form.
AMBLE_API Labels read_labels(const std::filesystem::path& path);

/// The numbers of the classes that have this name among `labels`, for DecodeOptions. If none is
/// spelt exactly so, case and underscores do not matter. Throws if there is no such class.
AMBLE_API std::vector<int> classes_named(const std::vector<std::string>& labels,
                                         std::string_view name);

}  // namespace amble
