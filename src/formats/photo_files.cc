#include "formats/photo_files.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "base/strings.h"

namespace amble::formats {
namespace {

namespace fs = std::filesystem;

// A summary names the commonest kinds of what was skipped, and counts the rest together.
constexpr std::size_t most_kinds_named = 4;

struct Folder {
  std::vector<fs::path> files;
  std::vector<fs::path> subfolders;
};

Folder read_folder(const fs::path& path) {
  Folder folder;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) continue;
    std::error_code ignored;  // A broken link counts as a file, and reading it reports the cause.
    (entry->is_directory(ignored) ? folder.subfolders : folder.files).push_back(entry->path());
  }
  if (error) {
    fail(ErrorCode::io, "cannot read '{}': {}; name a regular file or a folder", path.string(),
         error.message());
  }
  std::ranges::sort(folder.files);
  std::ranges::sort(folder.subfolders);
  return folder;
}

class Search {
 public:
  // A folder gives its files of the first of `kinds` that it has.
  Search(const fs::path& top, std::span<const FileKind> kinds) : kinds_(kinds) { visit(top); }

  const std::vector<fs::path>& found() const { return found_; }

  // As "3 .txt files, 1 subfolder". Empty if nothing was skipped.
  std::string skipped() const {
    std::multimap<int, std::string, std::greater<>> by_count;
    for (const auto& [what, count] : skipped_) by_count.emplace(count, what);
    std::vector<std::string> parts;
    int others = 0;
    for (const auto& [count, what] : by_count) {
      if (parts.size() < most_kinds_named) {
        parts.push_back(text("{} {}{}", count, what, count == 1 ? "" : "s"));
      } else {
        others += count;
      }
    }
    if (others > 0) parts.push_back(text("{} more", others));
    return join(parts);
  }

 private:
  void visit(const fs::path& path) {
    const Folder folder = read_folder(path);
    // Links may lead to a folder twice, or in a circle.
    std::error_code ignored;
    if (!visited_.insert(fs::weakly_canonical(path, ignored)).second) return;
    const auto wanted = std::ranges::find_if(kinds_, [&](FileKind kind) {
      return std::ranges::find(folder.files, kind, kind_by_name) != folder.files.end();
    });
    for (const fs::path& file : folder.files) {
      if (wanted != kinds_.end() && kind_by_name(file) == *wanted) {
        found_.push_back(file);
      } else {
        ++skipped_[file.has_extension() ? extension_of(file) + " file" : "other file"];
      }
    }
    for (const fs::path& subfolder : folder.subfolders) {
      if (wanted != kinds_.end()) {
        ++skipped_["subfolder"];
      } else if (access(subfolder.c_str(), R_OK | X_OK) != 0) {
        ++skipped_["unreadable subfolder"];
      } else {
        visit(subfolder);
      }
    }
  }

  std::span<const FileKind> kinds_;
  std::set<fs::path> visited_;
  std::vector<fs::path> found_;
  std::map<std::string, int> skipped_;
};

std::vector<fs::path> list_files(const fs::path& path, const std::vector<FileKind>& kinds) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) return {path};
  const Search search(path, kinds);
  // Subfolders may give different kinds, as a data set's photos and its depth maps do.
  const auto of_first_kind = std::ranges::count(search.found(), kinds[0], kind_by_name);
  if (of_first_kind > 0 && of_first_kind < std::ssize(search.found())) {
    return list_files(path, {kinds[0]});
  }
  const std::string skipped = search.skipped();
  if (search.found().empty()) {
    fail(
        ErrorCode::io,
        "the folder '{}' holds no photos that Amble reads{}; name one with JPEG or PNG files in it",
        path.string(), skipped.empty() ? "" : ", only " + skipped);
  }
  if (!skipped.empty()) {
    note("took {} of the files in '{}', and skipped {}", search.found().size(), path.string(),
         skipped);
  }
  return search.found();
}

}  // namespace

std::vector<fs::path> list_photos(const fs::path& path) {
  return list_files(path, {FileKind::photo});
}

std::vector<fs::path> list_samples(const fs::path& path) {
  return list_files(path, {FileKind::photo, FileKind::array});
}

}  // namespace amble::formats
