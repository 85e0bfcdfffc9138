#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "amble/export.h"

namespace amble {

/// With its ASCII letters in lower case.
AMBLE_INTERNAL std::string lower_case(std::string name);

/// In lower case, with its dot.
AMBLE_INTERNAL std::string extension_of(const std::filesystem::path& path);

/// Whether a path that a file gives is relative and never climbs out of its folder.
AMBLE_INTERNAL bool stays_inside(std::string_view name);

/// The bytes of a regular file, up to `limit` or else the limit on any file's size.
AMBLE_INTERNAL std::string read_file(const std::filesystem::path& path);
AMBLE_INTERNAL std::string read_file(const std::filesystem::path& path, std::int64_t limit);

/// Throws if `path` is a folder or a device, or lies below a file. Returns the place that a write
/// to it would reach, with links followed. Every write checks this. To keep an output from
/// replacing the wrong file, call require_replaceable in file_kinds.h.
AMBLE_INTERNAL std::filesystem::path require_writable(const std::filesystem::path& path);

/// A file that takes its name only when it is whole, so that a failure leaves the old one as it
/// was. Until then it has no name, and even a killed process leaves nothing. Where the file system
/// cannot do that, it has a hidden one, which the destructor removes.
class AMBLE_INTERNAL PartialFile {
 public:
  /// Creates the folders that lead to it. A link is followed, and an old file's permissions stay.
  explicit PartialFile(const std::filesystem::path& path);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  /// A path by which a library of this process can write the file itself.
  std::filesystem::path descriptor_path() const;

  void append(std::string_view bytes);

  /// Waits until the bytes are on the disk, and gives the file its name.
  void commit();

  /// Commits files that belong together. If one of them fails, all the old files are put back.
  static void commit_all(std::list<PartialFile>& files);

 private:
  void flush();
  void take_hidden_name();
  void take_name();
  void require(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path hidden_;
  bool has_hidden_name_ = false;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

/// Writes through a PartialFile.
AMBLE_INTERNAL void write_file(const std::filesystem::path& path, std::string_view bytes);

/// For files that belong together: either all are replaced, or none is.
AMBLE_INTERNAL void write_files(const std::map<std::filesystem::path, std::string>& files);

}  // namespace amble
