#include "floor.h"

#include "base/layout.h"
#include "base/tensor_spec.h"

namespace amble::bench {

Floor::Floor(const std::vector<TensorSpec>& tensors) : lines_(tensors.size()) {
  for (const TensorSpec& tensor : tensors) tensors_.push_back(checked(tensor));
}

void Floor::add_cell(std::size_t tensor, std::int64_t cell, const Shape& channels) {
  const TensorSpec& spec = tensors_[tensor];
  Shape element = {0, 0, cell / spec.shape[3], cell % spec.shape[3]};
  const std::int64_t count = channels.empty() ? spec.shape[1] : std::ssize(channels);
  for (std::int64_t i = 0; i < count; ++i) {
    element[1] = channels.empty() ? i : channels[i];
    lines_[tensor].insert(address_of(spec.layout, element) / cache_line * cache_line);
  }
}

std::vector<std::vector<std::uint32_t>> Floor::lines() const {
  std::vector<std::vector<std::uint32_t>> lists;
  lists.reserve(lines_.size());
  for (const std::set<std::uint32_t>& own : lines_) lists.emplace_back(own.begin(), own.end());
  return lists;
}

Side reading(const std::shared_ptr<const Frames>& frames, const std::vector<Floor>& floors) {
  std::vector<std::vector<std::vector<std::uint32_t>>> lines;
  lines.reserve(floors.size());
  for (const Floor& floor : floors) lines.push_back(floor.lines());
  const auto read = [=](std::size_t frame) {
    std::byte all{};
    for (std::size_t tensor = 0; tensor < lines[frame].size(); ++tensor) {
      const Bytes buffer = (*frames)[frame][tensor];
      for (const std::uint32_t offset : lines[frame][tensor]) all |= buffer[offset];
    }
    benchmark::DoNotOptimize(all);
  };
  return {"floor", read, nullptr, [=](std::size_t frame) { frames->prepare(frame); }};
}

}  // namespace amble::bench
