#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "amble/export.h"
#include "json/json.h"

namespace amble::formats {

/// The one spelling of a path that a file gives: with slashes, and without "./".
std::string normal_name(std::string name);

/// The files of a model, in a folder or in an archive. Archives are unpacked in memory only.
class AMBLE_INTERNAL FileSet {
 public:
  static FileSet folder(std::filesystem::path path);

  /// Takes a ZIP or a gzipped tar. Refuses links, duplicates and members that leave the folder,
  /// and does so before it unpacks anything.
  static FileSet archive(std::string_view bytes, std::filesystem::path path);

  /// An archive's members, or the files in a folder and in the folders directly below it, sorted.
  std::vector<std::string> names() const;

  /// False for a name that leaves the folder.
  bool contains(const std::string& name) const;
  std::string read(const std::string& name) const;
  json::Json read_json(const std::string& name, ErrorCode code = ErrorCode::bad_model) const;

  /// For messages, in quotes.
  std::string label() const;
  std::string label(const std::string& name) const;

 private:
  void require(const std::string& name) const;

  std::filesystem::path path_;
  bool in_memory_ = false;
  std::map<std::string, std::string> members_;
};

/// A ZIP of the members, in this order. The same members always give the same bytes.
AMBLE_INTERNAL std::string make_zip(
    const std::vector<std::pair<std::string, std::string_view>>& members);

}  // namespace amble::formats
