#include "cli/npy.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "base/element.h"
#include "base/error.h"
#include "base/files.h"
#include "cli/command.h"

namespace amble::cli {
namespace {

std::string npy_bytes(const Tensor& tensor) {
  if (tensor.type == ElementType::bfloat16) {
    return npy_bytes(make_tensor(ElementType::float32, tensor.shape, to_doubles(tensor)));
  }
  constexpr std::array<std::string_view, type_names.size()> codes = {
      "|i1", "|u1", "<i2", "<u2", "<i4", "<f2", "", "<f4", "<i8", "<f8", "|b1"};
  std::string header = text("{{'descr': '{}', 'fortran_order': False, 'shape': (",
                            codes.at(static_cast<int>(tensor.type)));
  for (const std::int64_t size : tensor.shape) header += text("{},", size);
  header += ")}";
  // The magic, the version and the length take 10 bytes, and the data starts at a multiple of 64.
  header.append(63 - (10 + header.size()) % 64, ' ').append("\n");
  std::string bytes("\x93NUMPY\x01\x00", 8);
  bytes += static_cast<char>(header.size() % 256);
  bytes += static_cast<char>(header.size() / 256);
  bytes += header;
  return bytes.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
}

}  // namespace

void save_tensors(const std::vector<Tensor>& tensors, const std::filesystem::path& folder,
                  const std::string& prefix, const std::vector<std::filesystem::path>& inputs) {
  std::set<std::string> taken;
  for (const Tensor& tensor : tensors) {
    std::string base = tensor.name;
    const auto unfit = [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0 && c != '-'; };
    std::ranges::replace_if(base, unfit, '_');
    std::string name = base;
    for (int n = 2; !taken.insert(name).second; ++n) name = text("{}-{}", base, n);
    const std::filesystem::path path = folder / (prefix + name + ".npy");
    require_distinct(path, inputs);
    write_file(path, npy_bytes(tensor));
  }
}

}  // namespace amble::cli
