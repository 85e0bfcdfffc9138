#include "cli/samples.h"

#include <algorithm>
#include <memory>

#include "cli/npy.h"
#include "cli/photos.h"
#include "cli/progress.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list_samples(const fs::path& path) {
  std::vector<fs::path> arrays = list_files(path, is_array_file);
  return !arrays.empty() && list_files(path, is_photo).empty() ? arrays : list_photos(path);
}

Sample read_sample(const fs::path& file) {
  if (is_array_file(file)) return {.tensors = read_arrays(file)};
  const auto photo = std::make_shared<const Photo>(read_photo(file));
  return {.image = photo->image(), .owner = photo};
}

}  // namespace

Samples open_samples(const std::vector<fs::path>& paths, const std::string& label) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    std::ranges::copy(list_samples(path), std::back_inserter(files));
  }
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
