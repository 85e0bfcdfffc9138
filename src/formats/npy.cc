#include "formats/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/shape.h"
#include "formats/file_set.h"

namespace amble::formats {
namespace {

constexpr int newest_npy_version = 3;

// In the order of ElementType. NumPy has no bfloat16.
constexpr std::array<std::string_view, type_names.size()> npy_types = {
    "|i1", "|u1", "<i2", "<u2", "<i4", "<f2", "", "<f4", "<i8", "<f8", "|b1"};

[[noreturn]] void reject_array(std::string_view origin, std::string_view problem) {
  fail(ErrorCode::invalid_argument, "{} {}; save it with numpy.save as float32", origin, problem);
}

// The text between `before` and the next `after`.
std::string_view header_field(std::string_view header, std::string_view before, char after,
                              std::string_view origin) {
  const std::size_t start = header.find(before);
  if (start == header.npos) reject_array(origin, "is not an array of plain numbers");
  header.remove_prefix(start + before.size());
  return header.substr(0, header.find(after));
}

Shape parse_npy_shape(std::string_view list, std::string_view origin) {
  Shape shape;
  for (const auto item : std::views::split(list, ',')) {
    const char* first = std::ranges::find_if(item, [](char c) { return c != ' '; });
    if (first == item.end()) continue;
    const auto [end, error] = std::from_chars(first, item.end(), shape.emplace_back());
    if (error != std::errc() || end != item.end()) reject_array(origin, "has a malformed shape");
    if (shape.size() > limits::rank) {
      reject_array(origin, text("has more than the limit of {} axes", limits::rank));
    }
  }
  return shape;
}

std::int64_t npy_count(const Shape& shape, std::string_view origin) {
  try {
    return element_count(shape);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", origin, error.what());
  }
}

std::vector<std::byte> from_column_major(Bytes bytes, const Shape& shape, std::int64_t size) {
  const Shape strides = dense_strides(shape);
  std::vector<std::byte> result(bytes.size());
  for (std::int64_t index = 0; index * size < std::ssize(bytes); ++index) {
    std::int64_t place = 0;
    std::int64_t rest = index;
    for (std::size_t axis = 0; axis < shape.size(); rest /= shape[axis++]) {
      place += rest % shape[axis] * strides[axis];
    }
    std::ranges::copy(bytes.subspan(index * size, size), result.begin() + place * size);
  }
  return result;
}

Tensor parse_array(std::string_view file, std::string_view origin) {
  if (file.size() < 12 || !file.starts_with("\x93NUMPY")) {
    reject_array(origin, "is not a NumPy array");
  }
  const int version = static_cast<unsigned char>(file[6]);
  if (version > newest_npy_version) {
    reject_array(origin, text("has format version {}, but Amble reads up to {}", version,
                              newest_npy_version));
  }
  const std::size_t start = version == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;) length = length << 8 | static_cast<unsigned char>(file[i]);
  if (length > file.size() - start) reject_array(origin, "is cut short");
  const std::string_view header = file.substr(start, length);
  const std::string_view code = header_field(header, "'descr': '", '\'', origin);
  const auto known = std::ranges::find(npy_types, code);
  if (code.empty() || known == npy_types.end()) {
    reject_array(origin, text("has the type '{}'", code));
  }
  Tensor tensor{.type = static_cast<ElementType>(known - npy_types.begin()),
                .shape = parse_npy_shape(header_field(header, "'shape': (", ')', origin), origin)};
  const Bytes bytes = std::as_bytes(std::span(file.substr(start + length)));
  const int size = element_size(tensor.type);
  if (std::ssize(bytes) != npy_count(tensor.shape, origin) * size) {
    reject_array(origin,
                 text("is cut short, or does not fit its shape {}", shape_text(tensor.shape)));
  }
  if (header_field(header, "'fortran_order': ", ',', origin) == "True") {
    tensor.bytes = from_column_major(bytes, tensor.shape, size);
  } else {
    tensor.bytes.assign(bytes.begin(), bytes.end());
  }
  return tensor;
}

}  // namespace

std::string npy_bytes(const Tensor& tensor) {
  if (tensor.type == ElementType::bfloat16) {
    return npy_bytes(make_tensor(ElementType::float32, tensor.shape, to_doubles(tensor)));
  }
  std::string header = text("{{'descr': '{}', 'fortran_order': False, 'shape': (",
                            npy_types.at(static_cast<int>(tensor.type)));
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

std::string npz_bytes(std::vector<Tensor> tensors) {
  std::vector<std::string> arrays;
  arrays.reserve(tensors.size());
  std::vector<std::pair<std::string, std::string_view>> members;
  for (Tensor& tensor : tensors) {
    arrays.push_back(npy_bytes(std::exchange(tensor, {})));
    members.emplace_back(text("arr_{}.npy", members.size()), arrays.back());
  }
  return make_zip(members);
}

}  // namespace amble::formats
