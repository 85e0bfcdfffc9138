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
#include "formats/model_files.h"
#include "graph/onnx_io.h"
#include "host/binding/activations.h"

namespace amble::cli {

namespace fs = std::filesystem;

std::string frame_bytes(const std::vector<TensorSpec>& actual, std::span<const Bytes> buffers,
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
    if (host::content_of(*found) == host::Content::probabilities &&
        host::content_of(stored[i]) == host::Content::logits) {
      fail(ErrorCode::unsupported,
           "the device gives probabilities for '{}', but the model stores logits there, so its "
           "frames "
           "cannot be recorded; leave out --record",
           stored[i].name);
    }
    const Bytes buffer = buffers[from.buffer_of_tensor[found - actual.begin()]];
    if (actual == stored) {
      std::ranges::copy(buffer.first(part.size()), part.begin());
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
    return require_replaceable(recording, FileKind::recording, graph::external_data_files(model));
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
