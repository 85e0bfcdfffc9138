#include "base/files.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/limits.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::error_code last_error() {
  return {errno, std::generic_category()};
}

[[noreturn]] void fail_reading(const fs::path& path, std::string_view cause) {
  fail(ErrorCode::io, "cannot read '{}': {}; check the path", path.string(), cause);
}

std::error_code write_to_disk(const fs::path& path, std::string_view bytes) {
  const File file(std::fopen(path.c_str(), "wbx"));
  if (!file) return last_error();
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file.get()) != 1) {
    return last_error();
  }
  if (std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0) return last_error();
  return {};
}

}  // namespace

std::string read_file(const fs::path& path) {
  std::error_code error;
  const bool regular = fs::is_regular_file(path, error);
  if (!regular) fail_reading(path, error ? error.message() : "it is not a regular file");
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) fail_reading(path, error.message());
  if (size > limits::bytes) {
    fail(ErrorCode::limit, "'{}' has {} bytes, past the limit of {}", path.string(), size,
         limits::bytes);
  }
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_reading(path, last_error().message());
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, file.get()) != size) fail_reading(path, "it ended early");
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
  static std::atomic<unsigned> serial;
  std::error_code error;
  // Renaming onto a device or a pipe would replace it.
  if (fs::is_other(path, error)) {
    fail(ErrorCode::io, "cannot write '{}': it is not a regular file; choose another path",
         path.string());
  }
  error.clear();
  const fs::path temporary = path.parent_path() / text(".amble-{}-{}.tmp", getpid(), serial++);
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (!error) error = write_to_disk(temporary, bytes);
  if (!error) fs::rename(temporary, path, error);
  if (!error) return;
  std::error_code ignored;
  fs::remove(temporary, ignored);
  fail(ErrorCode::io, "cannot write '{}': {}; check the folder, its permissions and the free space",
       path.string(), error.message());
}

}  // namespace amble
