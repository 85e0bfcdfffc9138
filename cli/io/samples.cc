#include "cli/io/samples.h"

#include <algorithm>
#include <memory>

#include "base/file_kinds.h"
#include "cli/io/photos.h"
#include "cli/reports/progress.h"
#include "formats/npy.h"
#include "formats/photo_files.h"

namespace amble::cli {
namespace {

namespace fs = std::filesystem;

Sample read_sample(const fs::path& file) {
  if (kind_by_name(file) == FileKind::array) return {.tensors = formats::read_arrays(file)};
  const auto photo = std::make_shared<const Photo>(read_photo(file));
  return {.image = photo->image(), .owner = photo};
}

}  // namespace

Samples open_samples(const std::vector<fs::path>& paths, const std::string& label) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    std::ranges::copy(formats::list_samples(path), std::back_inserter(files));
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
