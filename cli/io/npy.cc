#include "cli/io/npy.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "formats/npy.h"

namespace amble::cli {
namespace {

// Leaves room for the prefix within the 255 bytes of a file's name.
constexpr std::size_t longest_name = 120;

}  // namespace

void save_tensors(const std::vector<Tensor>& tensors, const std::filesystem::path& folder,
                  const std::string& prefix, std::span<const std::filesystem::path> inputs) {
  std::set<std::string> taken;
  for (const Tensor& tensor : tensors) {
    std::string base = tensor.name.substr(0, longest_name);
    const auto unfit = [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0 && c != '-'; };
    std::ranges::replace_if(base, unfit, '_');
    std::string name = base;
    for (int n = 2; !taken.insert(lower_case(name)).second; ++n) name = text("{}-{}", base, n);
    const std::filesystem::path path = folder / (prefix + name + ".npy");
    require_replaceable(path, FileKind::array, inputs);
    write_file(path, formats::npy_bytes(tensor));
  }
}

}  // namespace amble::cli
