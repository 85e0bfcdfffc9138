#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <list>
#include <random>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace amble {
namespace {

namespace fs = std::filesystem;

constexpr mode_t new_file_mode = 0666;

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

// Delays the signals that would end the process, while it lives.
class DelayedSignals {
 public:
  DelayedSignals() {
    sigset_t delayed;
    sigemptyset(&delayed);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&delayed, signal);
    pthread_sigmask(SIG_BLOCK, &delayed, &old_);
  }
  DelayedSignals(const DelayedSignals&) = delete;
  DelayedSignals& operator=(const DelayedSignals&) = delete;
  ~DelayedSignals() { pthread_sigmask(SIG_SETMASK, &old_, nullptr); }

 private:
  sigset_t old_ = {};
};

// Keeps the file at `target`, if any, under a second name. Unless it is dismissed, the destructor
// puts `target` back as it was.
class Backup {
 public:
  Backup(fs::path target, fs::path copy) : target_(std::move(target)), copy_(std::move(copy)) {
    require_writable(target_);
    // Where a file cannot have two names, as on FAT, the old one moves aside.
    existed_ = link(target_.c_str(), copy_.c_str()) == 0 ||
               std::rename(target_.c_str(), copy_.c_str()) == 0;
    if (!existed_ && errno != ENOENT) fail_writing(target_, last_error());
  }
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;
  ~Backup() {
    if (!existed_) {
      if (!dismissed_) unlink(target_.c_str());
    } else if (dismissed_ || std::rename(copy_.c_str(), target_.c_str()) == 0) {
      // Renaming does nothing where both are still names of one file.
      unlink(copy_.c_str());
    }
  }

  void dismiss() { dismissed_ = true; }

 private:
  fs::path target_;
  fs::path copy_;
  bool existed_ = false;
  bool dismissed_ = false;
};

}  // namespace

std::string lower_case(std::string name) {
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return name;
}

bool stays_inside(std::string_view name) {
  if (name.empty() || name.find('\0') != std::string_view::npos) return false;
  std::string slashes(name);
  std::ranges::replace(slashes, '\\', '/');
  const fs::path path(slashes);
  return path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end();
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
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, file.get()) != size) fail_reading(path, "it ended early");
  return bytes;
}

fs::path require_writable(const fs::path& path) {
  // Resolved first, since writing creates the folder that "new/../input" lacks.
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  struct stat status = {};
  const bool exists = stat(path.c_str(), &status) == 0 || stat(target.c_str(), &status) == 0;
  if (!exists && errno == ENOTDIR) {
    fail(ErrorCode::io, "cannot write '{}': its folder is the name of a file; choose another path",
         path.string());
  }
  if (!path.has_filename() || (exists && !S_ISREG(status.st_mode))) {
    fail(ErrorCode::io, "cannot write '{}': it is not a regular file; choose another path",
         path.string());
  }
  if (error) fail_writing(path, error.message());
  return target;
}

PartialFile::PartialFile(const fs::path& path) : path_(path), target_(require_writable(path)) {
  std::error_code error;
  const fs::path folder = target_.parent_path();
  fs::create_directories(folder, error);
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

// Only a rename can replace a file, so a nameless one needs some name first.
void PartialFile::take_hidden_name() {
  struct stat old = {};
  // Some file systems have no permissions, so this may fail.
  if (stat(target_.c_str(), &old) == 0) fchmod(fileno(file_.get()), old.st_mode & ACCESSPERMS);
  if (has_hidden_name_) return;
  require(linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD, hidden_.c_str(),
                 AT_SYMLINK_FOLLOW) == 0);
  has_hidden_name_ = true;
}

void PartialFile::take_name() {
  require(std::rename(hidden_.c_str(), target_.c_str()) == 0);
  has_hidden_name_ = false;
}

void PartialFile::commit() {
  flush();
  take_hidden_name();
  take_name();
}

void PartialFile::commit_all(std::list<PartialFile>& files) {
  for (PartialFile& file : files) file.flush();
  const DelayedSignals delayed;
  for (PartialFile& file : files) file.take_hidden_name();
  std::list<Backup> backups;
  for (PartialFile& file : files) {
    backups.emplace_back(file.target_, fs::path(file.hidden_).replace_extension(".old"));
    file.take_name();
  }
  for (Backup& backup : backups) backup.dismiss();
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
  for (const auto& [path, bytes] : files) written.emplace_back(path).append(bytes);
  PartialFile::commit_all(written);
}

}  // namespace amble
