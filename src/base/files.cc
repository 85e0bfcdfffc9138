#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <list>
#include <random>
#include <set>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

constexpr mode_t new_file_mode = 0666;

thread_local int guards = 0;
thread_local std::set<std::pair<dev_t, ino_t>> guarded_inputs;

std::string last_error() {
  return std::generic_category().message(errno);
}

[[noreturn]] void fail_reading(const fs::path& path, std::string_view cause) {
  fail(ErrorCode::io, "cannot read '{}': {}; check the path", path.string(), cause);
}

[[noreturn]] void fail_writing(const fs::path& path, std::string_view cause) {
  fail(ErrorCode::io, "cannot write '{}': {}; check the folder, its permissions and the free space",
       path.string(), cause);
}

}  // namespace

std::string lower_case(std::string name) {
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return name;
}

std::string extension_of(const fs::path& path) {
  return lower_case(path.extension());
}

std::string read_file(const fs::path& path) {
  return read_file(path, limits::bytes);
}

std::string read_file(const fs::path& path, std::int64_t limit) {
  std::error_code error;
  const bool regular = fs::is_regular_file(path, error);
  if (!regular) fail_reading(path, error ? error.message() : "it is not a regular file");
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) fail_reading(path, error.message());
  if (std::cmp_greater(size, limit)) {
    fail(ErrorCode::limit,
         "'{}' has {} bytes, past the limit of {}; check that it is the right file", path.string(),
         size, limit);
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  if (!file) fail_reading(path, last_error());
  protect_input(path);
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, file.get()) != size) fail_reading(path, "it ended early");
  return bytes;
}

InputGuard::InputGuard() {
  ++guards;
}

InputGuard::~InputGuard() {
  if (--guards == 0) guarded_inputs.clear();
}

void protect_input(const fs::path& path) {
  struct stat status = {};
  if (guards == 0 || stat(path.c_str(), &status) != 0) return;
  guarded_inputs.emplace(status.st_dev, status.st_ino);
}

void require_replaceable(const fs::path& path) {
  // Resolved first, since writing creates the folder that "new/../input" lacks.
  std::error_code ignored;
  const fs::path target = fs::weakly_canonical(path, ignored);
  struct stat status = {};
  const bool exists = stat(target.c_str(), &status) == 0 || stat(path.c_str(), &status) == 0;
  if (!path.has_filename() || (exists && !S_ISREG(status.st_mode))) {
    fail(ErrorCode::io, "cannot write '{}': it is not a regular file; choose another path",
         path.string());
  }
  if (exists && guarded_inputs.contains({status.st_dev, status.st_ino})) {
    fail(ErrorCode::invalid_argument, "the output '{}' is also an input; choose another path",
         path.string());
  }
}

PartialFile::PartialFile(const fs::path& path) : path_(path) {
  require_replaceable(path);
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path), error);
  const fs::path folder = target_.parent_path();
  if (!error) fs::create_directories(folder, error);
  if (error) fail_writing(path, error.message());
  hidden_ = folder / text(".amble-{}-{:08x}.tmp", getpid(), std::random_device()());

  // A file with no name can be given one only through /proc.
  const bool can_name = fs::exists("/proc/self/fd", error);
  const int nameless =
      can_name ? open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, new_file_mode) : -1;
  file_.reset(nameless >= 0 ? fdopen(nameless, "wb") : std::fopen(hidden_.c_str(), "wbxe"));
  require(file_ != nullptr);
  has_hidden_name_ = nameless < 0;
}

PartialFile::~PartialFile() {
  file_.reset();
  if (has_hidden_name_) unlink(hidden_.c_str());
}

fs::path PartialFile::descriptor_path() const {
  return text("/proc/self/fd/{}", fileno(file_.get()));
}

void PartialFile::append(std::string_view bytes) {
  require(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void PartialFile::flush() {
  require(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
}

void PartialFile::commit() {
  flush();
  struct stat old = {};
  // Some file systems have no permissions, so this may fail.
  if (stat(target_.c_str(), &old) == 0) fchmod(fileno(file_.get()), old.st_mode & ACCESSPERMS);
  if (!has_hidden_name_) {
    // Only a rename can replace a file.
    require(linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD, hidden_.c_str(),
                   AT_SYMLINK_FOLLOW) == 0);
    has_hidden_name_ = true;
  }
  require(std::rename(hidden_.c_str(), target_.c_str()) == 0);
  has_hidden_name_ = false;
}

void PartialFile::require(bool succeeded) const {
  if (!succeeded) fail_writing(path_, last_error());
}

void write_file(const fs::path& path, std::string_view bytes) {
  PartialFile file(path);
  file.append(bytes);
  file.commit();
}

void write_files(const std::map<fs::path, std::string>& files) {
  std::list<PartialFile> written;
  for (const auto& [path, bytes] : files) {
    written.emplace_back(path).append(bytes);
    written.back().flush();
  }
  for (PartialFile& file : written) file.commit();
}

}  // namespace amble
