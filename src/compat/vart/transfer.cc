#include "compat/vart/transfer.h"

#include <bit>

#include "compat/vart/status.h"

namespace amble::vart_compat {
namespace {

bool is_contiguous(const std::vector<std::byte*>& samples, std::size_t size) {
  const auto apart = [size](const std::byte* a, const std::byte* b) {
    return b == nullptr || a + size != b;
  };
  return samples[0] != nullptr && std::ranges::adjacent_find(samples, apart) == samples.end();
}

}  // namespace

Transfer::Transfer(const Side& side, const Memory& memory, std::span<const std::uint64_t> entries,
                   bool physical)
    : side_(&side) {
  for (std::size_t n = 0; n < side.tensors.size(); ++n) {
    const RunnerTensor& tensor = side.tensors[n];
    const vart::npu_tensor_t& descriptor = tensor.descriptor();
    const bool addressed = physical || tensor.native_format() == NativeFormat::physical;
    Place place = {.native = addressed || tensor.native_format() == NativeFormat::pointer};
    if (place.native) tensor.require_usable_native_data();
    for (std::size_t i = n; i < entries.size(); i += side.tensors.size()) {
      auto* pointer = std::bit_cast<std::byte*>(entries[i]);
      DeviceBuffer buffer = addressed ? memory.at_address(entries[i]) : memory.at_pointer(pointer);
      const std::size_t needed = place.native ? descriptor.native_size : descriptor.nbytes;
      if (entries[i] != 0 && (addressed || buffer.owner) && buffer.bytes.size() < needed) {
        refuse(vart_ml_error::BAD_ADDRESS,
               "tensor '{}' takes {} bytes, but {:#x} has {} in a buffer of malloc_buffer",
               descriptor.name, needed, entries[i], buffer.bytes.size());
      }
      place.samples.push_back(addressed ? buffer.bytes.data() : pointer);
      if (buffer.owner) owners_.push_back(std::move(buffer.owner));
    }
    place.lent = place.native && (addressed || side.cacheable) &&
                 is_contiguous(place.samples, descriptor.native_size);
    places_.push_back(std::move(place));
  }
}

void Transfer::require_whole_samples() const {
  bool any = false;
  bool whole = true;
  for (std::size_t sample = 0; sample < places_[0].samples.size(); ++sample) {
    const auto given = [&](const Place& place) { return place.samples[sample] != nullptr; };
    if (std::ranges::none_of(places_, given)) continue;
    any = true;
    whole = whole && std::ranges::all_of(places_, given);
  }
  if (any && whole) return;
  refuse(vart_ml_error::SYSTEM_ERROR_INVALID_ARG,
         "give all {} inputs of at least one sample, and none of an unused sample", places_.size());
}

void Transfer::lend(std::span<MutableBytes> buffers) const {
  for (std::size_t n = 0; n < places_.size(); ++n) {
    const std::size_t size = side_->tensors[n].descriptor().native_size * places_[n].samples.size();
    if (places_[n].lent) buffers[n] = {places_[n].samples[0], size};
  }
}

void Transfer::write(std::span<const MutableBytes> buffers) const {
  for (std::size_t n = 0; n < places_.size(); ++n) {
    const Place& place = places_[n];
    for (int sample = 0; !place.lent && sample < std::ssize(place.samples); ++sample) {
      if (place.samples[sample] == nullptr) continue;
      side_->tensors[n].write(place.samples[sample], place.native, sample, buffers[n]);
    }
  }
}

void Transfer::read(std::span<const Bytes> buffers) const {
  for (std::size_t n = 0; n < places_.size(); ++n) {
    const Place& place = places_[n];
    for (int sample = 0; !place.lent && sample < std::ssize(place.samples); ++sample) {
      if (place.samples[sample] == nullptr) continue;
      side_->tensors[n].read(buffers[n], sample, place.native, place.samples[sample]);
    }
  }
}

}  // namespace amble::vart_compat
