#include "host/binding/recorded_calls.h"

#include <algorithm>
#include <bitset>
#include <fstream>

#include "base/error.h"
#include "base/limits.h"
#include "base/omitted_padding.h"
#include "base/tensor_spec.h"

namespace amble::host {
namespace {

// A network's outputs take many values. Made-up buffers may be one value almost everywhere.
constexpr std::size_t least_distinct_bytes = 16;
constexpr std::int64_t least_padding_bytes = 64;

// For each tensor, how it is padded. One that is not has a single run.
using Paddings = std::vector<OmittedPadding>;

Paddings paddings_for(const std::vector<TensorSpec>& tensors, std::size_t axis,
                      std::int64_t alignment) {
  Paddings paddings;
  paddings.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) {
    const std::optional<OmittedPadding> padding =
        axis <= tensor.shape.size() ? omitted_padding(tensor, axis, alignment) : std::nullopt;
    paddings.push_back(padding.value_or(OmittedPadding{tensor.layout.bytes, tensor.layout.bytes}));
  }
  return paddings;
}

std::int64_t call_size(const std::vector<TensorSpec>& tensors, const Paddings& paddings) {
  std::int64_t size = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) size += paddings[i].padded_size(tensors[i]);
  return size;
}

// Whether each tensor's padding in the next call of `file` holds one value, while its elements
// vary.
bool shows_padding(std::istream& file, const std::vector<TensorSpec>& tensors,
                   const Paddings& paddings) {
  std::bitset<256> seen;
  std::int64_t padding_bytes = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto [described, padded] = paddings[i];
    const int width = element_size(tensors[i].type);
    std::string run(padded, '\0');
    std::string filler;
    for (std::int64_t runs = tensors[i].layout.bytes / described; runs > 0; --runs) {
      if (!file.read(run.data(), padded)) return false;
      if (padded == described) continue;
      if (filler.empty()) filler = run.substr(described, width);
      for (std::int64_t at = described; at < padded; at += width) {
        if (run.compare(at, width, filler) != 0) return false;
      }
      for (std::int64_t at = 0; at < described; ++at) seen.set(static_cast<unsigned char>(run[at]));
      padding_bytes += padded - described;
    }
  }
  return padding_bytes >= least_padding_bytes && seen.count() >= least_distinct_bytes;
}

}  // namespace

void require_described_calls(const std::vector<TensorSpec>& tensors,
                             const std::filesystem::path& calls) {
  const auto is_plain = [](const TensorSpec& t) { return t.buffer.empty() && t.layout.bytes > 0; };
  std::error_code error;
  const auto file_size = static_cast<std::int64_t>(std::filesystem::file_size(calls, error));
  if (error || file_size == 0 || tensors.empty() || !std::ranges::all_of(tensors, is_plain)) return;
  const std::int64_t described = call_size(tensors, paddings_for(tensors, 1, 1));
  for (std::size_t axis = 1; axis <= limits::rank; ++axis) {
    for (std::int64_t alignment = 2; alignment <= largest_alignment; alignment *= 2) {
      const Paddings paddings = paddings_for(tensors, axis, alignment);
      const std::int64_t padded = call_size(tensors, paddings);
      if (padded == described || file_size % padded != 0) continue;
      std::ifstream file(calls, std::ios::binary);
      if (!shows_padding(file, tensors, paddings)) continue;
      const bool is_plane = axis == tensors[0].shape.size();
      fail(ErrorCode::invalid_argument,
           "'{}' holds calls of {} bytes, in which {} is padded to a multiple of {}, but the "
           "tensors describe {} bytes; give them that {}, or the runtime's own shapes and strides",
           calls.string(), padded, is_plane ? "each plane of pixels" : text("axis {}", axis),
           alignment, described, is_plane ? "plane_alignment" : "padding");
    }
  }
}

}  // namespace amble::host
