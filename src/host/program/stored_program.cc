#include <cstring>
#include <type_traits>

#include "base/error.h"
#include "host/program/row_program.h"

// The stored form: a version, then every field in order. Numbers take 32 bits, little-endian (64
// in shapes), and a list or string is its length followed by its entries.
namespace amble::host {
namespace {

constexpr std::int32_t version = 1;

// The switch stops the build when TaskKind gains an enumerator, so that `last` is kept up to date.
constexpr int task_kind_count(TaskKind last = TaskKind::raw) {
  switch (last) {
    case TaskKind::detect:
    case TaskKind::classify:
    case TaskKind::segment:
    case TaskKind::raw:
      break;
  }
  return static_cast<int>(last) + 1;
}

// One list of fields serves both directions. The Writer does not change what it visits.
template <typename Archive>
class Fields {
 public:
  template <typename... Items>
  void all(Items&... items) {
    (field(items), ...);
  }

 private:
  friend Archive;
  Fields() = default;

  Archive& archive() { return static_cast<Archive&>(*this); }

  void field(std::int32_t& number) { archive().bytes(&number, sizeof number); }
  void field(std::int64_t& number) { archive().bytes(&number, sizeof number); }
  void field(float& number) { archive().bytes(&number, sizeof number); }
  void field(char& letter) { archive().bytes(&letter, 1); }
  void field(kernels::Op& op) { choice(op, static_cast<int>(kernels::Op::count)); }
  void field(TaskKind& task) { choice(task, task_kind_count()); }
  void field(ElementType& type) { choice(type, static_cast<int>(ElementType::boolean) + 1); }
  void field(std::string& letters) { list(letters); }
  void field(Tap& tap) { all(tap.first, tap.second, tap.weight); }
  void field(NamedShape& port) { all(port.name, port.shape, port.type); }
  void field(Instruction& i) { all(i.op, i.arguments); }
  void field(Segment& s) { all(s.rows, s.patterns, s.tables, s.code, s.columns.items); }
  void field(Sheet& sheet) { all(sheet.rows, sheet.segments); }
  void field(Reduction& reduction) { all(reduction.op, reduction.terms); }
  void field(TensorSheet& t) { all(t.name, t.type, t.shape, t.column_axis, t.values); }

  void field(RowProgram& p) {
    all(p.task, p.inputs, p.reductions, p.detections, p.selection.rows, p.selection.pairs);
    all(p.tensors, p.column_taps, p.row_taps);
    // One number says what a segmentation holds: 0 for scores, 1 for labels and 2 for logits.
    int content = p.holds_labels ? 1 : 0;
    if (p.holds_logits) content = 2;
    choice(content, 3);
    p.holds_labels = content == 1;
    p.holds_logits = content == 2;
  }

  template <typename T>
  void field(std::vector<T>& items) {
    list(items);
  }

  template <typename T, std::size_t size>
  void field(std::array<T, size>& items) {
    for (T& item : items) field(item);
  }

  template <typename T>
  void choice(T& value, int choices) {
    auto number = static_cast<std::int32_t>(value);
    field(number);
    if (number < 0 || number >= choices) {
      fail(ErrorCode::bad_model,
           "the row program uses an operation or type that this release does not know; upgrade "
           "Amble, or convert the model again");
    }
    value = static_cast<T>(number);
  }

  // A list grows as it is read, so a false length cannot claim more memory than the bytes allow.
  template <typename List>
  void list(List& items) {
    auto length = static_cast<std::int32_t>(items.size());
    field(length);
    for (std::int32_t i = 0; i < length; ++i) {
      if (i == std::ssize(items)) items.push_back({});
      field(items[i]);
    }
  }
};

class Writer : public Fields<Writer> {
 public:
  void bytes(const void* first, std::size_t size) {
    written.append(static_cast<const char*>(first), size);
  }

  std::string written;
};

class Reader : public Fields<Reader> {
 public:
  explicit Reader(std::string_view stored) : rest_(stored) {}

  void bytes(void* destination, std::size_t size) {
    if (rest_.size() < size) {
      fail(ErrorCode::bad_model, "the row program ends early; compile or convert the model again");
    }
    std::memcpy(destination, rest_.data(), size);
    rest_.remove_prefix(size);
  }

 private:
  std::string_view rest_;
};

}  // namespace

std::string serialize(const RowProgram& program) {
  Writer writer;
  std::int32_t stored_version = version;
  RowProgram copy = program;
  writer.all(stored_version, copy);
  return writer.written;
}

RowProgram deserialize(std::string_view bytes) {
  Reader reader(bytes);
  std::int32_t stored_version = 0;
  reader.all(stored_version);
  if (stored_version != version) {
    fail(ErrorCode::unsupported,
         "the row program has version {}, but this release reads version {}; upgrade Amble, or "
         "convert the model again",
         stored_version, version);
  }
  RowProgram program;
  reader.all(program);
  verify(program);
  return program;
}

}  // namespace amble::host
