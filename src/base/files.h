#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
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

/// The bytes of a regular file, up to `limit` or else the limit on any file's size.
AMBLE_INTERNAL std::string read_file(const std::filesystem::path& path);
AMBLE_INTERNAL std::string read_file(const std::filesystem::path& path, std::int64_t limit);

/// While one lives, its thread cannot replace a file that it has read, under any of the file's
/// names. An inner guard shares the files of the outermost.
class AMBLE_INTERNAL InputGuard {
 public:
  InputGuard();
  InputGuard(const InputGuard&) = delete;
  InputGuard& operator=(const InputGuard&) = delete;
  ~InputGuard();
};

/// Tells the guard of an input that is read later, or not by read_file.
AMBLE_INTERNAL void protect_input(const std::filesystem::path& path);

/// Throws if `path` is a guarded input, a folder or a device. Every write checks this, so call it
/// only to fail before long work.
AMBLE_INTERNAL void require_replaceable(const std::filesystem::path& path);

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

  /// Waits until the bytes are on the disk. After it, commit does not fail for lack of room.
  void flush();
  void commit();

 private:
  void require(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path hidden_;
  bool has_hidden_name_ = false;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

/// Writes through a PartialFile.
AMBLE_INTERNAL void write_file(const std::filesystem::path& path, std::string_view bytes);

/// For files that belong together: none is replaced until all are on the disk.
AMBLE_INTERNAL void write_files(const std::map<std::filesystem::path, std::string>& files);

}  // namespace amble
