#include "support.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include "amble/padding.h"
#include "base/element.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"

namespace amble::python {
namespace {

nb::object numpy(const char* function) {
  return nb::module_::import_("numpy").attr(function);
}

ElementType in_numpy(ElementType type) {
  return type == ElementType::bfloat16 ? ElementType::uint16 : type;
}

nb::dlpack::dtype dlpack_type(ElementType type) {
  using Code = nb::dlpack::dtype_code;
  const Code integer = code_range(type).lowest < 0 ? Code::Int : Code::UInt;
  const Code number = is_floating(type) ? Code::Float : integer;
  return {static_cast<std::uint8_t>(type == ElementType::boolean ? Code::Bool : number),
          static_cast<std::uint8_t>(8 * element_size(type)), 1};
}

// Axes of length 1 do not count.
bool same_shape(const Py_buffer& array, const Shape& shape) {
  const auto matters = [](std::int64_t n) { return n != 1; };
  auto expected = shape.begin();
  for (const Py_ssize_t n : std::span(array.shape, array.ndim)) {
    if (!matters(n)) continue;
    expected = std::find_if(expected, shape.end(), matters);
    if (expected == shape.end() || *expected != n) return false;
    ++expected;
  }
  return std::none_of(expected, shape.end(), matters);
}

}  // namespace

ElementType element_type(nb::handle dtype) {
  const nb::object name =
      nb::isinstance<nb::str>(dtype) ? nb::borrow(dtype) : numpy("dtype")(dtype).attr("name");
  return parse_enum<ElementType>(nb::cast<std::string_view>(name), type_names, "the element type");
}

Array view(ElementType type, const Shape& shape, const void* data, nb::handle owner,
           bool writable) {
  const std::vector<std::size_t> sizes(shape.begin(), shape.end());
  // NumPy takes a null pointer as a request for memory.
  static std::int64_t nothing = 0;
  void* start = data == nullptr ? &nothing : const_cast<void*>(data);
  nb::ndarray<nb::numpy> array(start, sizes.size(), sizes.data(), owner, nullptr,
                               dlpack_type(in_numpy(type)));
  const nb::object result = array.cast(nb::rv_policy::reference);
  if (!writable) result.attr("flags").attr("writeable") = false;
  return nb::borrow<Array>(result);
}

Array to_array(Tensor tensor) {
  auto* kept = new Tensor(std::move(tensor));
  const nb::capsule owner(kept, [](void* data) noexcept { delete static_cast<Tensor*>(data); });
  return view(kept->type, kept->shape, kept->bytes.data(), owner);
}

Borrowed::Borrowed(nb::handle object, Access access, std::string_view what) {
  const bool writes = access == Access::write;
  const int flags = writes ? PyBUF_WRITABLE | PyBUF_FORMAT | PyBUF_C_CONTIGUOUS : PyBUF_RECORDS_RO;
  if (PyObject_GetBuffer(object.ptr(), &buffer_, flags) != 0) {
    PyErr_Clear();
    fail(ErrorCode::invalid_argument, "{} must be a {}NumPy array or buffer, but this {} is not",
         what, writes ? "writable, contiguous " : "", nb::inst_name(object).c_str());
  }
  if (access != Access::read || PyBuffer_IsContiguous(&buffer_, 'C') != 0) return;
  PyBuffer_Release(&buffer_);
  const nb::object make_contiguous = numpy("ascontiguousarray");
  const nb::object copy = parking_at_exit([&] { return make_contiguous(object); });
  if (PyObject_GetBuffer(copy.ptr(), &buffer_, flags) != 0) nb::raise_python_error();
}

Borrowed::Borrowed(Borrowed&& other) noexcept : buffer_(std::exchange(other.buffer_, {})) {
  // The buffers of bytes objects point into themselves.
  if (buffer_.shape == &other.buffer_.len) buffer_.shape = &buffer_.len;
  if (buffer_.strides == &other.buffer_.itemsize) buffer_.strides = &buffer_.itemsize;
}

Borrowed::~Borrowed() {
  PyBuffer_Release(&buffer_);
}

MutableBytes Borrowed::bytes() const {
  return {static_cast<std::byte*>(buffer_.buf), static_cast<std::size_t>(buffer_.len)};
}

Shape Borrowed::shape() const {
  return {buffer_.shape, buffer_.shape + buffer_.ndim};
}

std::optional<ElementType> Borrowed::type() const {
  // The struct module's letters, in the order of ElementType.
  constexpr std::string_view letters = "bBhHie fqd?";
  std::string_view format = buffer_.format;
  if (format.find_first_of("<=@") == 0) format.remove_prefix(1);
  if (format == "l") format = buffer_.itemsize == 8 ? "q" : "i";
  if (format == "c") format = "B";
  const std::size_t index = format.size() == 1 ? letters.find(format[0]) : std::string_view::npos;
  if (index == std::string_view::npos) return std::nullopt;
  return static_cast<ElementType>(index);
}

ElementType Borrowed::known_type() const {
  if (const std::optional<ElementType> known = type()) return *known;
  fail(ErrorCode::invalid_argument, "an array of {} has no type that Amble reads; use float32",
       describe());
}

std::string Borrowed::describe() const {
  return text("{} {}", type() ? type_name(*type()) : buffer_.format, shape_text(shape()));
}

Tensor to_tensor(nb::handle array, std::string_view what) {
  const Borrowed memory(array, Borrowed::Access::read, what);
  return {"", memory.known_type(), memory.shape(), {memory.bytes().begin(), memory.bytes().end()}};
}

Borrowed Storage::borrow(nb::handle object, Borrowed::Access access) const {
  Borrowed memory(object, access, name);
  const Py_buffer& array = memory.info();
  const bool typed = memory.type() == in_numpy(type);
  const bool flat = array.ndim == 1 || shape.size() == 1;
  if (flat ? (typed || array.itemsize == 1) && array.len >= bytes
           : typed && same_shape(array, shape)) {
    return memory;
  }
  fail(ErrorCode::invalid_argument,
       "{} is {}, but must be {} {}, or a flat buffer of {} bytes, padding included", name,
       memory.describe(), type_name(in_numpy(type)), shape_text(shape), bytes);
}

Storage storage_of(const TensorSpec& spec) {
  const std::int64_t bytes = buffer_size(spec);
  const std::string name =
      text("the buffer of '{}'", spec.buffer.empty() ? spec.name : spec.buffer);
  if (!spec.buffer.empty()) return {name, ElementType::uint8, {bytes}, {}, bytes};
  if (const std::optional<PaddedForm> form = padded_form(spec)) {
    return {name, spec.type, form->shape, form->padding, bytes};
  }
  const std::int64_t size = element_size(spec.type);
  const auto in_planes = [](const Region& region) { return region.plane_stride != 1; };
  if (size > 1 && (bytes % size != 0 || std::ranges::any_of(spec.layout.regions, in_planes))) {
    return {name, ElementType::uint8, {bytes}, {}, bytes};
  }
  return {name, spec.type, {bytes / size}, {}, bytes};
}

std::vector<Storage> storages_of(std::span<const TensorSpec> tensors) {
  const BufferMap map = map_buffers(tensors);
  std::vector<Storage> storages(map.sizes.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const int buffer = map.buffer_of_tensor[i];
    if (buffer_size(tensors[i]) == map.sizes[buffer]) storages[buffer] = storage_of(tensors[i]);
  }
  return storages;
}

std::vector<nb::object> as_list(const nb::object& object) {
  const bool many = nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
  return many ? nb::cast<std::vector<nb::object>>(object) : std::vector{object};
}

}  // namespace amble::python
