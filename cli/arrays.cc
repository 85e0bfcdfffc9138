#include "cli/arrays.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "base/files.h"
#include "base/shape.h"
#include "cli/photos.h"
#include "package/file_set.h"

namespace amble::cli {
namespace {

// In the order of ElementType. NumPy has no bfloat16.
constexpr std::array<std::string_view, 11> type_codes = {"|i1", "|u1", "<i2", "<u2", "<i4", "<f2",
                                                         "",    "<f4", "<i8", "<f8", "|b1"};

[[noreturn]] void reject(std::string_view origin, std::string_view problem) {
  fail(ErrorCode::invalid_argument, "{} {}; save it with numpy.save as float32", origin, problem);
}

// The text between `before` and the next `after`.
std::string_view field(std::string_view header, std::string_view before, char after,
                       std::string_view origin) {
  const std::size_t start = header.find(before);
  if (start == header.npos) reject(origin, "is not an array of plain numbers");
  header.remove_prefix(start + before.size());
  return header.substr(0, header.find(after));
}

Shape parse_shape(std::string_view list, std::string_view origin) {
  Shape shape;
  for (const auto item : std::views::split(list, ',')) {
    const char* first = std::ranges::find_if(item, [](char c) { return c != ' '; });
    if (first == item.end()) continue;
    if (std::from_chars(first, item.end(), shape.emplace_back()).ptr != item.end())
      reject(origin, "has a malformed shape");
  }
  return shape;
}

std::vector<std::byte> from_column_major(Bytes bytes, const Shape& shape, std::int64_t size) {
  const Shape strides = dense_strides(shape);
  std::vector<std::byte> result(bytes.size());
  for (std::int64_t index = 0; index * size < std::ssize(bytes); ++index) {
    std::int64_t place = 0;
    std::int64_t rest = index;
    for (std::size_t axis = 0; axis < shape.size(); rest /= shape[axis++])
      place += rest % shape[axis] * strides[axis];
    std::ranges::copy(bytes.subspan(index * size, size), result.begin() + place * size);
  }
  return result;
}

Tensor parse_array(std::string_view file, std::string_view origin) {
  if (file.size() < 12 || !file.starts_with("\x93NUMPY")) reject(origin, "is not a NumPy array");
  const std::size_t start = file[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;) length = length << 8 | static_cast<unsigned char>(file[i]);
  if (length > file.size() - start) reject(origin, "is cut short");
  const std::string_view header = file.substr(start, length);
  const std::string_view code = field(header, "'descr': '", '\'', origin);
  const auto known = std::ranges::find(type_codes, code);
  if (code.empty() || known == type_codes.end()) reject(origin, text("has the type '{}'", code));
  Tensor tensor{.type = static_cast<ElementType>(known - type_codes.begin()),
                .shape = parse_shape(field(header, "'shape': (", ')', origin), origin)};
  const Bytes bytes = std::as_bytes(std::span(file.substr(start + length)));
  const int size = element_size(tensor.type);
  if (std::ssize(bytes) != element_count(tensor.shape, origin) * size)
    reject(origin, "is cut short");
  if (field(header, "'fortran_order': ", ',', origin) == "True") {
    tensor.bytes = from_column_major(bytes, tensor.shape, size);
  } else {
    tensor.bytes.assign(bytes.begin(), bytes.end());
  }
  return tensor;
}

}  // namespace

bool is_array_file(const std::filesystem::path& path) {
  return extension_of(path) == ".npy" || extension_of(path) == ".npz";
}

std::vector<Tensor> read_arrays(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  if (extension_of(path) == ".npy") return {parse_array(bytes, text("'{}'", path.string()))};
  const FileSet members = FileSet::archive(bytes, path);
  std::vector<Tensor> tensors;
  for (const std::string& name : members.names()) {
    tensors.push_back(parse_array(members.read(name), members.label(name)));
    tensors.back().name = name.substr(0, name.rfind(".npy"));
  }
  return tensors;
}

}  // namespace amble::cli
