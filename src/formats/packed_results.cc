#include "formats/packed_results.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"

// The bytes are a signature, and then each field as it lies in memory. A list starts with its
// length. Every machine that Amble runs on is little-endian and has 64 bits.
namespace amble::formats {
namespace {

constexpr std::string_view packed_signature = "amble results 1\n";

void require_whole_results(bool whole) {
  if (whole) return;
  fail(
      ErrorCode::io,
      "the stored results are damaged, or come from a later version of Amble; run the model again");
}

class ResultsPacker {
 public:
  template <typename T>
  void value(const T& field) {
    bytes.append(reinterpret_cast<const char*>(&field), sizeof(T));
  }

  template <typename List>
  void length(const List& items) {
    value(static_cast<std::uint64_t>(items.size()));
  }

  template <typename List>
  void list(const List& items) {
    length(items);
    if (items.empty()) return;
    bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0]));
  }

  std::string bytes{packed_signature};
};

class ResultsUnpacker {
 public:
  template <typename T>
  void value(T& field) {
    take(&field, sizeof(T));
  }

  template <typename List>
  void length(List& items) {
    std::uint64_t count = 0;
    value(count);
    require_whole_results(count <= rest.size());
    items.resize(count);
  }

  template <typename List>
  void list(List& items) {
    length(items);
    if (!items.empty()) take(items.data(), items.size() * sizeof(items[0]));
  }

  std::string_view rest;

 private:
  void take(void* target, std::size_t size) {
    require_whole_results(size <= rest.size());
    std::memcpy(target, rest.data(), size);
    rest.remove_prefix(size);
  }
};

// The order of the fields, for packing and for unpacking.
void visit_results(auto& visitor, auto& results, auto& labels) {
  visitor.value(results.task);
  visitor.value(results.size);
  visitor.value(results.keypoint_count);
  visitor.value(results.keypoint_size);
  visitor.list(results.scores);
  visitor.list(results.classes);
  visitor.list(results.boxes);
  visitor.list(results.angles);
  visitor.list(results.keypoints);
  visitor.list(results.masks);
  visitor.list(results.mask_pixels);
  visitor.list(results.class_map);
  visitor.length(results.tensors);
  for (auto& tensor : results.tensors) {
    visitor.list(tensor.name);
    visitor.value(tensor.type);
    visitor.list(tensor.shape);
    visitor.list(tensor.bytes);
  }
  visitor.length(labels);
  for (auto& label : labels) visitor.list(label);
}

bool is_whole_mask(const Mask& mask, const Results& results) {
  const auto within = [](std::int64_t start, std::int64_t length, int side) {
    return start >= 0 && length >= 0 && start + length <= side;
  };
  const std::size_t stored = results.mask_pixels.size();
  return within(mask.x, mask.width, results.size.width) &&
         within(mask.y, mask.height, results.size.height) && mask.offset <= stored &&
         static_cast<std::size_t>(mask.width) * mask.height <= stored - mask.offset;
}

bool is_whole_tensor(const Tensor& tensor) {
  return static_cast<std::size_t>(tensor.type) < type_names.size() &&
         std::cmp_equal(tensor.bytes.size(),
                        element_count(tensor.shape, tensor.name) * element_size(tensor.type));
}

// Those who read results index one list by the length of another.
bool lists_agree(const Results& r) {
  if (r.task < TaskKind::detect || r.task > TaskKind::raw) return false;
  if (r.size.width < 0 || r.size.height < 0) return false;
  if (r.keypoint_count < 0 || r.keypoint_size < 0 || r.keypoint_size > 3) return false;
  const auto none_or = [](const auto& list, std::size_t size) {
    return list.empty() || list.size() == size;
  };
  const std::size_t boxes = r.task == TaskKind::detect ? r.scores.size() : 0;
  return r.classes.size() == r.scores.size() && r.boxes.size() == boxes &&
         none_or(r.angles, boxes) &&
         r.keypoints.size() == boxes * r.keypoint_count * r.keypoint_size &&
         (r.task == TaskKind::segment || none_or(r.masks, boxes)) &&
         none_or(r.class_map, static_cast<std::size_t>(r.size.width) * r.size.height) &&
         std::ranges::all_of(r.masks, [&](const Mask& mask) { return is_whole_mask(mask, r); }) &&
         std::ranges::all_of(r.tensors, is_whole_tensor);
}

}  // namespace

std::string pack_results(const Results& results, const std::vector<std::string>& labels) {
  ResultsPacker packer;
  visit_results(packer, results, labels);
  return std::move(packer.bytes);
}

UnpackedResults unpack_results(std::string_view bytes) {
  require_whole_results(bytes.starts_with(packed_signature));
  ResultsUnpacker unpacker{bytes.substr(packed_signature.size())};
  UnpackedResults unpacked;
  visit_results(unpacker, unpacked.results, unpacked.labels);
  require_whole_results(unpacker.rest.empty() && lists_agree(unpacked.results));
  return unpacked;
}

}  // namespace amble::formats
