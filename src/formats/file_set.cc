#include "formats/file_set.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <climits>
#include <clocale>
#include <cstring>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"

namespace amble::formats {
namespace {

using json::Json;

namespace fs = std::filesystem;

constexpr int max_members = 10'000;

// A small archive may not ask for much memory or time. Weights and programs shrink far less.
constexpr std::int64_t max_expansion = 20;
constexpr std::int64_t bytes_at_any_expansion = std::int64_t{1} << 28;

// libarchive converts names to the thread's locale, and loses those that it cannot spell.
class Utf8Locale {
 public:
  Utf8Locale() : locale_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), old_(uselocale(locale_)) {}
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(old_);
    if (locale_ != nullptr) freelocale(locale_);
  }

 private:
  locale_t locale_;
  locale_t old_;
};

class ArchiveReader {
 public:
  ArchiveReader(std::string_view bytes, std::string label)
      : label_(std::move(label)),
        limit_(std::clamp<std::int64_t>(std::ssize(bytes) * max_expansion, bytes_at_any_expansion,
                                        limits::bytes)) {
    archive_read_support_format_zip_seekable(archive_.get());
    archive_read_support_format_tar(archive_.get());
    archive_read_support_filter_gzip(archive_.get());
    if (archive_read_open_memory(archive_.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) {
      fail(ErrorCode::bad_model,
           "{} is not a whole ZIP or tar.gz archive; give a package or a vendor's build, or copy "
           "the file again",
           label_);
    }
  }

  // Moves to the next regular file, and checks what its header says. False at the end.
  bool next() {
    while (true) {
      const int status = archive_read_next_header(archive_.get(), &entry_);
      if (status == ARCHIVE_EOF) return false;
      if (status != ARCHIVE_OK || archive_entry_pathname(entry_) == nullptr) fail_damaged();
      check_limits();
      const std::string given = archive_entry_pathname(entry_);
      if (!stays_inside(given)) refuse(given, "escapes its folder");
      if (archive_entry_filetype(entry_) == AE_IFDIR) continue;
      if (archive_entry_filetype(entry_) != AE_IFREG || archive_entry_hardlink(entry_) != nullptr) {
        refuse(given, "is a link or a device");
      }
      if (!names_.insert(name()).second) refuse(given, "occurs twice");
      return true;
    }
  }

  std::string name() const { return normal_name(archive_entry_pathname(entry_)); }

  // Memory grows with the bytes that really arrive, not with the size that a header claims.
  std::string data() {
    std::string bytes;
    while (true) {
      const la_ssize_t count = archive_read_data(archive_.get(), chunk_.data(), chunk_.size());
      if (count < 0 || std::ssize(bytes) + count > archive_entry_size(entry_)) fail_damaged();
      if (count == 0) return bytes;
      bytes.append(chunk_, 0, count);
    }
  }

 private:
  void check_limits() {
    if (++count_ > max_members) {
      fail(ErrorCode::limit,
           "{} has more than the limit of {} members; pack only the model's files", label_,
           max_members);
    }
    if (std::strlen(archive_entry_pathname(entry_)) > PATH_MAX) fail_damaged();
    const std::int64_t size = archive_entry_size(entry_);
    // A tar's headers are compressed too, and can be as large as its members.
    if (!is_zip()) unpacked_ = std::max(unpacked_, archive_filter_bytes(archive_.get(), 0));
    if (size < 0 || size > limit_ - unpacked_) {
      fail(ErrorCode::limit,
           "{} unpacks to more than the limit of {} bytes for an archive of its size; if you trust "
           "it, unpack it and give the folder",
           label_, limit_);
    }
    unpacked_ += size;
  }

  bool is_zip() const {
    return (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
  }

  [[noreturn]] void fail_damaged() const {
    const char* cause = archive_error_string(archive_.get());
    fail(ErrorCode::bad_model, "{} is damaged ({}); copy or build it again", label_,
         cause != nullptr ? cause : "a member has a bad name or size");
  }

  [[noreturn]] void refuse(const std::string& name, std::string_view cause) const {
    fail(ErrorCode::bad_model, "member '{}' of {} {}; pack the archive again without it", name,
         label_, cause);
  }

  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
  std::string label_;
  std::int64_t limit_;
  archive_entry* entry_ = nullptr;
  int count_ = 0;
  std::int64_t unpacked_ = 0;
  std::set<std::string> names_;
  std::string chunk_ = std::string(std::size_t{1} << 16, '\0');
};

}  // namespace

// Some archivers on Windows separate folders with backslashes.
std::string normal_name(std::string name) {
  std::ranges::replace(name, '\\', '/');
  return fs::path(name).lexically_normal();
}

FileSet FileSet::folder(fs::path path) {
  FileSet files;
  files.path_ = std::move(path);
  return files;
}

FileSet FileSet::archive(std::string_view bytes, fs::path path) {
  const Utf8Locale locale;
  FileSet files = folder(std::move(path));
  files.in_memory_ = true;
  // All headers come first, so that a refusal costs no memory.
  for (ArchiveReader headers(bytes, files.label()); headers.next();) {
  }
  for (ArchiveReader reader(bytes, files.label()); reader.next();) {
    files.members_[reader.name()] = reader.data();
  }
  return files;
}

std::vector<std::string> FileSet::names() const {
  std::vector<std::string> result;
  result.reserve(members_.size());
  for (const auto& [name, bytes] : members_) result.push_back(name);
  if (in_memory_) return result;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / ".", ignored)) {
    const fs::path name = entry.path().filename();
    if (entry.is_regular_file(ignored)) result.push_back(name);
    for (const fs::directory_entry& inner : fs::directory_iterator(entry, ignored)) {
      if (inner.is_regular_file(ignored)) result.push_back(name / inner.path().filename());
    }
  }
  std::ranges::sort(result);
  return result;
}

bool FileSet::contains(const std::string& name) const {
  if (!stays_inside(name)) return false;
  if (in_memory_) return members_.contains(normal_name(name));
  std::error_code ignored;
  return fs::is_regular_file(path_ / name, ignored);
}

void FileSet::require(const std::string& name) const {
  if (contains(name)) return;
  fail(ErrorCode::bad_model, "{} lacks the file '{}'; copy or build it again", label(), name);
}

std::string FileSet::read(const std::string& name) const {
  require(name);
  return in_memory_ ? members_.at(normal_name(name)) : read_file(path_ / name);
}

Json FileSet::read_json(const std::string& name, ErrorCode code) const {
  require(name);
  if (!in_memory_) return Json::read(path_ / name, code);
  return Json::parse(members_.at(normal_name(name)), label(name), code);
}

std::string FileSet::label() const {
  return text("'{}'", path_.empty() ? "." : path_.string());
}

std::string FileSet::label(const std::string& name) const {
  return text("'{}'", (path_ / name).string());
}

std::string make_zip(const std::vector<std::pair<std::string, std::string_view>>& members) {
  const Utf8Locale locale;
  std::string bytes;
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_write_new(), archive_write_free);
  const auto require = [&](bool succeeded) {
    if (succeeded) return;
    const char* cause = archive_error_string(zip.get());
    fail(ErrorCode::io, "cannot make the archive: {}", cause != nullptr ? cause : "no memory");
  };
  const auto append = [](archive*, void* out, const void* data, std::size_t size) -> la_ssize_t {
    static_cast<std::string*>(out)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  // Weights hardly compress, and stored members open faster.
  archive_write_set_format_zip(zip.get());
  archive_write_zip_set_compression_store(zip.get());
  archive_write_set_bytes_per_block(zip.get(), 0);
  require(archive_write_open(zip.get(), &bytes, nullptr, append, nullptr) == ARCHIVE_OK);
  for (const auto& [name, data] : members) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(data));
    require(archive_write_header(zip.get(), entry.get()) == ARCHIVE_OK);
    require(archive_write_data(zip.get(), data.data(), data.size()) == std::ssize(data));
  }
  require(archive_write_close(zip.get()) == ARCHIVE_OK);
  return bytes;
}

}  // namespace amble::formats
