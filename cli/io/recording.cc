#include "cli/io/recording.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <system_error>

#include "amble/convert.h"
#include "base/error.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "cli/variant.h"
#include "formats/model_files.h"
#include "host/binding/activations.h"

namespace amble::cli {
namespace {

// A softmax loses the offset of its logits, so they may no longer fit the range that is stored.
std::vector<float> logits_behind(const TensorSpec& tensor, Bytes buffer,
                                 const std::string& activation) {
  if (activation != host::activation_name(host::Activation::sigmoid)) {
    fail(ErrorCode::unsupported,
         "the device applies a {} to '{}', but the model stores logits there, so its frames cannot "
         "be recorded; leave out --record",
         activation, tensor.name);
  }
  constexpr float below_one = 1 - std::numeric_limits<float>::epsilon() / 2;
  std::vector<float> values(element_count(tensor.shape));
  unpack(tensor, buffer, values);
  for (float& value : values) {
    value = host::logit_of(std::min(value, below_one), host::Activation::sigmoid);
  }
  return values;
}

}  // namespace

namespace fs = std::filesystem;

std::string frame_bytes(const std::vector<TensorSpec>& actual, std::span<const Bytes> buffers,
                        const std::map<std::string, std::string>& activations,
                        const std::vector<TensorSpec>& stored) {
  const BufferMap from = map_buffers(actual);
  const BufferMap to = map_buffers(stored);
  std::vector<std::string> parts;
  parts.reserve(to.sizes.size());
  for (const std::int64_t size : to.sizes) parts.emplace_back(size, '\0');
  for (std::size_t i = 0; i < stored.size(); ++i) {
    const MutableBytes part = std::as_writable_bytes(std::span(parts[to.buffer_of_tensor[i]]));
    const auto found = std::ranges::find(actual, stored[i].name, &TensorSpec::name);
    if (found == actual.end()) {
      // The device lacks a gate hint. With the highest code there, the decoder skips no pixel.
      const std::vector<float> highest(element_count(stored[i].shape),
                                       std::numeric_limits<float>::max());
      pack(stored[i], highest, part);
      continue;
    }
    const Bytes buffer = buffers[from.buffer_of_tensor[found - actual.begin()]];
    const auto applied = activations.find(stored[i].name);
    if (actual == stored) {
      std::ranges::copy(buffer.first(part.size()), part.begin());
    } else if (applied != activations.end() &&
               host::content_of(stored[i]) != host::Content::probabilities) {
      pack(stored[i], logits_behind(*found, buffer, applied->second), part);
    } else {
      convert(*found, buffer, stored[i], part);
    }
  }
  return join(parts, "");
}

void require_no_part_of(const fs::path& model, const fs::path& recording,
                        const std::vector<TensorSpec>& tensors) {
  std::error_code error;
  if (!fs::exists(require_writable(recording), error)) return;
  if (formats::is_graph_path(model)) {
    return require_replaceable(recording, FileKind::recording, weight_files(model));
  }
  const bool is_folder = fs::is_directory(model, error);
  if (!is_folder && extension_of(model) != ".json") return;
  const fs::path folder =
      fs::weakly_canonical(is_folder ? model : fs::absolute(model).parent_path(), error);
  const fs::path target = require_writable(recording);
  const auto size = static_cast<std::int64_t>(fs::file_size(target, error));
  if (error || !stays_inside(target.lexically_relative(folder).string())) return;
  const std::vector<std::int64_t> sizes = map_buffers(tensors).sizes;
  const std::int64_t call_size = std::reduce(sizes.begin(), sizes.end());
  if (call_size > 0 && size % call_size == 0) return;
  fail(ErrorCode::invalid_argument,
       "the output '{}' lies in the model's folder and is no recording of it, so it may be part of "
       "the model; choose another path",
       recording.string());
}

}  // namespace amble::cli
