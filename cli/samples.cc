#include "cli/samples.h"

#include <algorithm>
#include <memory>

#include "amble/error.h"
#include "cli/arrays.h"
#include "cli/photos.h"
#include "cli/progress.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list_path(const fs::path& path) {
  std::vector<fs::path> arrays;
  std::error_code not_a_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, not_a_folder)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && is_array_file(entry.path())) arrays.push_back(entry.path());
  }
  std::ranges::sort(arrays);
  try {
    return list_photos(path);
  } catch (const Error&) {
    if (arrays.empty()) throw;
    return arrays;
  }
}

Sample read_sample(const fs::path& file) {
  if (is_array_file(file)) return {.tensors = read_arrays(file)};
  const auto photo = std::make_shared<const Photo>(read_photo(file));
  return {.image = photo->image(), .owner = photo};
}

}  // namespace

std::vector<fs::path> list_samples(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) std::ranges::copy(list_path(path), std::back_inserter(files));
  return files;
}

Samples open_samples(const std::vector<fs::path>& files, const std::string& label) {
  const int count = static_cast<int>(files.size());
  const auto bar = std::make_shared<Progress>(label, count);
  const auto show = [bar, count](int done) {
    bar->show(done);
    if (done == count) bar->clear();
    return true;
  };
  return {count, [files](int index) { return read_sample(files[index]); }, show};
}

}  // namespace amble::cli
