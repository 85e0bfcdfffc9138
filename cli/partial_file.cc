#include "cli/partial_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace amble::cli {

PartialFile::PartialFile(const std::filesystem::path& path)
    : path_(std::filesystem::absolute(path)) {
  static int count = 0;
  temporary_ =
      path_.parent_path() / text(".amble-{}-{}{}", getpid(), count++, path_.extension().string());
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path_, ignored);
  if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
    fail(ErrorCode::io, "cannot write '{}', which is not a regular file", path_.string());
  }
  std::filesystem::create_directories(path_.parent_path(), ignored);
  stream_.open(temporary_, std::ios::binary);
  require_good();
}

PartialFile::~PartialFile() {
  std::error_code ignored;
  std::filesystem::remove(temporary_, ignored);
}

void PartialFile::append(std::string_view bytes) {
  stream_ << bytes;
  require_good();
}

void PartialFile::commit() {
  stream_.close();
  require_good();
  std::error_code error;
  std::filesystem::rename(temporary_, path_, error);
  if (error) fail(ErrorCode::io, "cannot write '{}': {}", path_.string(), error.message());
}

void PartialFile::require_good() {
  if (!stream_) fail(ErrorCode::io, "cannot write '{}': {}", path_.string(), std::strerror(errno));
}

}  // namespace amble::cli
