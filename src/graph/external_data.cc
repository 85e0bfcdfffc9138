#include "graph/external_data.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "graph/proto.h"
#include "graph/value_size.h"

namespace amble::graph {
namespace {

namespace fs = std::filesystem;

// Where a tensor says that its bytes are.
struct Reference {
  std::string location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;  // Absent for the rest of the file.
};

std::uint64_t whole_number(const std::string& digits, const std::string& tensor) {
  std::uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error == std::errc() && stop == end) return value;
  fail(ErrorCode::bad_model, "constant '{}' has '{}' as an offset or length; export it again",
       tensor, digits);
}

Reference reference_of(const onnx::TensorProto& tensor) {
  Reference reference;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") {
      reference.location = entry.value();
    } else if (entry.key() == "offset") {
      reference.offset = whole_number(entry.value(), tensor.name());
    } else if (entry.key() == "length") {
      reference.length = whole_number(entry.value(), tensor.name());
    } else if (entry.key() != "checksum" && entry.key() != "basepath") {
      fail(ErrorCode::bad_model,
           "constant '{}' has the unknown key '{}' in its external data; export it again",
           tensor.name(), entry.key());
    }
  }
  return reference;
}

[[noreturn]] void fail_outside(const std::string& location) {
  fail(ErrorCode::bad_model,
       "it keeps weights in '{}', outside its own folder, and a link may lead only there or beside "
       "the file that the model links to; save it with its weights beside it",
       location);
}

[[noreturn]] void fail_reading(const std::string& location, std::string_view cause) {
  fail(ErrorCode::io, "cannot read its weights in '{}': {}; copy that file beside the model",
       location, cause);
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// The file's path without links. Download caches keep a model and its weights as two links into
// one folder, so that folder is allowed as well as the model's own.
fs::path resolve(const std::string& location, const fs::path& model) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    fail(ErrorCode::bad_model, "it keeps weights in '{}', which is no file name; export it again",
         location);
  }
  const fs::path relative(location);
  if (relative.is_absolute() || std::ranges::count(relative, fs::path("..")) > 0) {
    fail_outside(location);
  }
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  std::error_code error;
  fs::path file = fs::canonical(folder / relative, error);
  if (error) fail_reading(location, error.message());
  if (!lies_in(file, folder) && !lies_in(file, fs::canonical(model).parent_path())) {
    fail_outside(location);
  }
  if (!fs::is_regular_file(file)) fail_reading(location, "it is not a regular file");
  return file;
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

// Follows no link and waits for no writer, so that nothing swapped in after `resolve` is read.
Descriptor open_resolved(const fs::path& file, const std::string& location) {
  Descriptor place(AT_FDCWD);
  for (auto part = file.begin(); part != file.end(); ++part) {
    const int kind = std::next(part) == file.end() ? O_RDONLY | O_NONBLOCK : O_PATH | O_DIRECTORY;
    const int number = openat(place.get(), part->c_str(), kind | O_NOFOLLOW | O_CLOEXEC);
    if (number < 0) fail_reading(location, std::generic_category().message(errno));
    place = Descriptor(number);
  }
  return place;
}

std::uint64_t size_of(const Descriptor& file, const std::string& location) {
  struct stat status = {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    fail_reading(location, "it is not a regular file");
  }
  if (status.st_nlink > 1) {
    fail(ErrorCode::bad_model,
         "its weights in '{}' are a hard link, which could be any file on that disk; replace the "
         "link by a copy",
         location);
  }
  return status.st_size;
}

void load(onnx::TensorProto& tensor, const fs::path& model) {
  const auto [location, offset, stated_length] = reference_of(tensor);
  const fs::path path = resolve(location, model);

  const Descriptor file = open_resolved(path, location);
  const std::uint64_t size = size_of(file, location);
  const std::uint64_t length = stated_length.value_or(size - offset);
  if (offset > size || length > size - offset) {
    fail(ErrorCode::bad_model, "constant '{}' lies past the end of '{}'; copy that file again",
         tensor.name(), location);
  }
  require_payload(tensor, length);
  std::string& bytes = *tensor.mutable_raw_data();
  bytes.resize(length);
  for (std::uint64_t done = 0; done < length;) {
    const ssize_t count = pread(file.get(), bytes.data() + done, length - done, offset + done);
    if (count <= 0) fail_reading(location, "it ended early");
    done += count;
  }
  tensor.clear_external_data();
  tensor.clear_data_location();
}

}  // namespace

void load_external_data(const std::vector<onnx::TensorProto*>& tensors, const fs::path& model) {
  std::vector<onnx::TensorProto*> external;
  std::int64_t total = 0;
  for (onnx::TensorProto* tensor : tensors) {
    if (tensor->data_location() != onnx::TensorProto::EXTERNAL) continue;
    if (model.empty()) {
      fail(ErrorCode::bad_model, "constant '{}' lies in another file; save the model as one file",
           tensor->name());
    }
    total += checked_bytes(type_of(*tensor), tensor->name());
    if (total > limits::bytes) {
      fail(ErrorCode::limit, "its weights are past the limit of {} bytes; use a smaller model",
           limits::bytes);
    }
    external.push_back(tensor);
  }
  for (onnx::TensorProto* tensor : external) load(*tensor, model);
}

std::vector<fs::path> named_files(const std::vector<onnx::TensorProto*>& tensors,
                                  const fs::path& model) {
  std::set<fs::path> files;
  for (const onnx::TensorProto* tensor : tensors) {
    if (tensor->data_location() != onnx::TensorProto::EXTERNAL) continue;
    files.insert(model.parent_path() / reference_of(*tensor).location);
  }
  return {files.begin(), files.end()};
}

}  // namespace amble::graph
