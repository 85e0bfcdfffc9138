#include "cli/io/outputs.h"

#include <sys/stat.h>

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "cli/command.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

// The same for all names of one file.
using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> id_of(const fs::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

}  // namespace

void require_all_replaceable(const std::vector<Output>& outputs,
                             const std::vector<fs::path>& inputs) {
  // A run may have many thousands of each, so an output is compared only with the input it may be.
  std::map<std::optional<FileId>, std::vector<fs::path>> inputs_by_id;
  for (const fs::path& input : inputs) {
    if (const std::optional<FileId> id = id_of(input)) inputs_by_id[id] = {input};
  }
  std::set<fs::path> targets;
  for (const Output& output : outputs) {
    if (output.path.empty()) continue;
    const fs::path target = require_writable(output.path);
    require_replaceable(output.path, output.kind, inputs_by_id[id_of(target)]);
    if (!targets.insert(target).second) {
      throw UsageError(text("two outputs are '{}'", output.path.string()));
    }
  }
}

}  // namespace amble::cli
