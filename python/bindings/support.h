#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "amble/decoder.h"
#include "amble/error.h"
#include "amble/preprocessor.h"
#include "amble/tensor.h"

// What the files of the extension module share. Everything here needs the GIL.
namespace amble::python {

namespace nb = nanobind;

/// A NumPy array, under that name in the stubs.
class Array : public nb::object {
 public:
  NB_OBJECT_DEFAULT(Array, nb::object, "numpy.typing.NDArray[typing.Any]", is_any)

 private:
  static bool is_any(PyObject* /*object*/) { return true; }
};

/// (width, height)
using SizePair = std::pair<int, int>;

/// Takes a name such as "int8", or anything that numpy.dtype does.
ElementType element_type(nb::handle dtype);

/// An array over memory that `owner` keeps alive. NumPy has no bfloat16, so that comes as uint16.
Array view(ElementType type, const Shape& shape, const void* data, nb::handle owner,
           bool writable = true);
Array to_array(Tensor tensor);

/// Borrows the memory of an array or of any other object with the buffer protocol.
class Borrowed {
 public:
  enum class Access { read, read_strided, write };

  /// To `read`, it copies an array that is not contiguous. Errors call the object `what`.
  Borrowed(nb::handle object, Access access, std::string_view what);
  Borrowed(Borrowed&& other) noexcept;
  Borrowed& operator=(Borrowed&&) = delete;
  ~Borrowed();

  const Py_buffer& info() const { return buffer_; }
  MutableBytes bytes() const;
  Shape shape() const;
  std::optional<ElementType> type() const;
  /// Throws for an element type that Amble does not have.
  ElementType known_type() const;
  /// As "int8 1x80x80x64".
  std::string describe() const;

 private:
  Py_buffer buffer_ = {};
};

/// A copy of an array. Errors call it `what`.
Tensor to_tensor(nb::handle array, std::string_view what);

/// A buffer as an array: a tensor's padded axes in the order of memory, or else flat bytes.
struct Storage {
  std::string name;
  ElementType type = ElementType::uint8;
  Shape shape;
  std::vector<Padding> padding;  ///< Empty for blocks, tiles and shared buffers.
  std::int64_t bytes = 0;

  /// Takes an array of this type and shape, or a flat one of this type or of bytes.
  Borrowed borrow(nb::handle object, Borrowed::Access access) const;
};

Storage storage_of(const TensorSpec& spec);

/// An entry for each buffer behind the tensors.
std::vector<Storage> storages_of(std::span<const TensorSpec> tensors);

/// Borrows a frame: HxWx3 or HxWx4, HxW for grey, HxWx2 for YUYV and (H * 3 / 2)xW for NV12 and
/// I420. Rows may have any stride.
struct BorrowedImage {
  BorrowedImage(nb::handle array, std::optional<std::string_view> format);

  Borrowed memory;
  Image image;
};

/// A Python object that C++ may copy and drop on any thread.
std::shared_ptr<nb::object> share(nb::object object);

/// The items of a list or tuple, or else the one object.
std::vector<nb::object> as_list(const nb::object& object);

template <typename Action>
auto without_gil(const Action& action) {
  const nb::gil_scoped_release release;
  return action();
}

/// Runs a user's Python code from any thread, with the GIL. An exception becomes an Error that
/// names `who`, except for Ctrl-C.
void call_python(ErrorCode code, std::string_view who, const std::function<void()>& action);

/// Throws if Ctrl-C was pressed. It takes the GIL itself.
void check_signals();

/// Applies the keyword arguments that Decoder and Model have in common.
void set_options(DecodeOptions& options, const nb::kwargs& keywords);

/// Results with the names of their classes.
struct LabelledResults {
  Results results;
  std::shared_ptr<const std::vector<std::string>> labels;
};

void bind_tensors(nb::module_& module);
void bind_host(nb::module_& module);
void bind_model(nb::module_& module);

}  // namespace amble::python
