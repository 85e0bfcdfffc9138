#include "load/recorded_call.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <utility>

#include "amble/convert.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/tensor_spec.h"

namespace amble::load {
namespace {

// A step across a seam is compared with the one two places before it, which must be in one tile.
// The step between them would be no fair match, as an upsampled map is smoother in pairs.
constexpr std::int64_t shortest_tile = 4;
// Under the right order the seam has the larger step about as often as not, and under a wrong one
// about four times as often. The margin keeps short seams from counting by chance.
constexpr std::int64_t most_rough_per_smooth = 2;
constexpr std::int64_t rough_margin = 100;
// The two edges of a letterbox may happen to lie on seams.
constexpr std::int64_t most_true_edges = 2;

// The axes along which the tensor has several tiles. Blocks of channels, whose elements lie side by
// side, are no tiles, since neighbouring channels need not be alike.
std::vector<std::size_t> tiled_axes(const TensorSpec& tensor) {
  std::vector<std::size_t> axes;
  if (tensor.layout.regions.empty()) return axes;
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    const RegionAxis& axis = tensor.layout.regions[0].axes[i];
    const bool is_cut = axis.block >= shortest_tile && axis.block < tensor.shape[i];
    if (is_cut && axis.phase == 0 && axis.stride > element_size(tensor.type)) axes.push_back(i);
  }
  return axes;
}

// Whether the values jump at most of the places along `axis` where two tiles meet.
bool jumps_along(std::size_t axis, const TensorSpec& tensor, const std::vector<float>& values) {
  const std::int64_t tile = tensor.layout.regions[0].axes[axis].block;
  const std::int64_t length = tensor.shape[axis];
  const std::int64_t step = element_count({tensor.shape.begin() + axis + 1, tensor.shape.end()});
  std::int64_t jumps = 0;
  for (std::int64_t seam = tile; seam < length; seam += tile) {
    std::int64_t rough = 0;
    std::int64_t smooth = 0;
    for (std::int64_t first = seam * step; first < std::ssize(values); first += length * step) {
      for (std::int64_t at = first; at < first + step; ++at) {
        const float across = std::abs(values[at] - values[at - step]);
        const float inside = std::abs(values[at - 2 * step] - values[at - 3 * step]);
        rough += across > inside ? 1 : 0;
        smooth += across < inside ? 1 : 0;
      }
    }
    jumps += rough > most_rough_per_smooth * smooth + rough_margin ? 1 : 0;
  }
  return jumps > most_true_edges && 2 * jumps > (length - 1) / tile;
}

bool has_seams(const TensorSpec& tensor, const std::string& buffer) {
  std::vector<float> values(element_count(tensor.shape));
  unpack(tensor, std::as_bytes(std::span(buffer)), values);
  return std::ranges::any_of(tiled_axes(tensor),
                             [&](std::size_t axis) { return jumps_along(axis, tensor, values); });
}

}  // namespace

std::map<std::string, std::string> read_first_call(const plan::Plan& plan,
                                                   const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  const std::vector<TensorSpec> tensors = plan.decoder_tensors();
  const BufferMap map = map_buffers(tensors);
  const std::int64_t call_size = std::reduce(map.sizes.begin(), map.sizes.end());
  if (std::cmp_less(std::filesystem::file_size(path, ignored), call_size)) return {};
  std::ifstream file(path, std::ios::binary);
  std::vector<std::string> buffers;
  for (const std::int64_t size : map.sizes) {
    if (!file.read(buffers.emplace_back(size, '\0').data(), size)) return {};
  }
  std::map<std::string, std::string> call;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    call[tensors[i].name] = buffers[map.buffer_of_tensor[i]];
  }
  return call;
}

void require_seamless_tiles(const plan::Plan& plan, const std::filesystem::path& path) {
  const auto is_tiled = [](const TensorSpec& tensor) { return !tiled_axes(tensor).empty(); };
  if (path.empty() || std::ranges::none_of(plan.tensors, is_tiled)) return;
  for (const auto& [name, buffer] : read_first_call(plan, path)) {
    const TensorSpec& tensor = plan.tensor(name);
    if (!is_tiled(tensor) || !has_seams(tensor, buffer)) continue;
    fail(ErrorCode::invalid_argument,
         "in '{}', the values of the output {} jump where its tiles meet, so the tiles are not in "
         "the order that Amble reads; check that the frames are this build's, or else compile the "
         "model with outputs that are not tiled",
         path.string(), describe(tensor));
  }
}

}  // namespace amble::load
