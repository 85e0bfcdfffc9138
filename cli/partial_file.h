#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace amble::cli {

/// A file that is written bit by bit under a hidden name, and takes its own only when it is whole.
/// The destructor removes one that was not committed.
class PartialFile {
 public:
  /// Creates the folders that lead to it.
  explicit PartialFile(const std::filesystem::path& path);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  /// It has the final name's extension, for a library that writes the file itself.
  const std::filesystem::path& temporary() const { return temporary_; }

  void append(std::string_view bytes);
  void commit();

 private:
  void require_good();

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::ofstream stream_;
};

}  // namespace amble::cli
