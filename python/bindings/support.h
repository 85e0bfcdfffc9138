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
#include "threads.h"

// What the files of the extension module share. Everything here needs the GIL.
namespace amble::python {

/// A NumPy array, under that name in the stubs.
class Array : public nb::object {
 public:
  NB_OBJECT_DEFAULT(Array, nb::object, "numpy.typing.NDArray[typing.Any]", is_any)

 private:
  static bool is_any(PyObject* /*object*/) { return true; }
};

/// (width, height)
using SizePair = std::pair<int, int>;

inline SizePair to_pair(Size size) {
  return {size.width, size.height};
}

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

/// A frame's array, a tuple of its planes, or a photo, under that name in the stubs.
class Frame : public nb::object {
 public:
  NB_OBJECT_DEFAULT(
      Frame, nb::object,
      "numpy.typing.NDArray[typing.Any] | tuple[numpy.typing.NDArray[typing.Any], ...] | str | "
      "os.PathLike[str] | PIL.Image.Image",
      is_any)

 private:
  static bool is_any(PyObject* /*object*/) { return true; }
};

/// Borrows a frame. One array is HxWx3 or HxWx4, HxW for grey, HxWx2 for YUYV, or (H * 3 / 2)xW for
/// NV12 and I420. Those two may also be a tuple of planes, with odd sides. Rows may have any
/// stride. A photo's path or a PIL image is read into an array of its own.
struct BorrowedImage {
  BorrowedImage(nb::handle frame, std::optional<std::string_view> format);

  /// An object that keeps the image's pixels alive after this one is gone.
  nb::object owner() const;

  Borrowed memory;               ///< Of the first plane.
  std::vector<Borrowed> chroma;  ///< Of the others, if the frame came as a tuple.
  Image image;

 private:
  struct Pixels {
    nb::object arrays;
    PixelFormat format = PixelFormat::unstated;
  };

  static Pixels pixels_of(nb::handle frame, std::optional<std::string_view> format);
  explicit BorrowedImage(const Pixels& pixels);
};

/// The items of a list or tuple, or else the one object.
std::vector<nb::object> as_list(const nb::object& object);

/// Applies the keyword arguments that Decoder and Model have in common.
/// Classes may be given by their names among `labels`.
void set_options(DecodeOptions& options, const nb::kwargs& keywords,
                 const std::vector<std::string>& labels);

/// Results with the names of their classes.
struct LabelledResults {
  Results results;
  std::shared_ptr<const std::vector<std::string>> labels;
};

/// An amble.Results, under the name of its base class in the stubs.
class ResultsObject : public nb::object {
 public:
  NB_OBJECT_DEFAULT(ResultsObject, nb::object, "Results", is_any)

 private:
  static bool is_any(PyObject* /*object*/) { return true; }
};

ResultsObject to_python(LabelledResults results);

void bind_results(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_host(nb::module_& module);
void bind_model(nb::module_& module);
void bind_data_sets(nb::module_& module);

}  // namespace amble::python
