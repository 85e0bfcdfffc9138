#include "case_frames.h"

#include <numeric>

#include "amble/convert.h"
#include "amble/load.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "support/paths.h"

namespace amble::bench {

std::filesystem::path case_folder(benchmark::State& state, std::string_view name) {
  std::filesystem::path folder = test::shared_dir() / "cases" / name;
  if (!std::filesystem::exists(folder)) state.SkipWithMessage("needs the cases in ../shared");
  return folder;
}

std::vector<FrameValues> read_frames(const std::filesystem::path& folder) {
  const std::vector<TensorSpec> stored = load_decoder(folder).tensors();
  const std::string file = read_file(folder / "frames.bin");
  std::vector<FrameValues> frames;
  for (Bytes rest = std::as_bytes(std::span(file)); !rest.empty();) {
    FrameValues& frame = frames.emplace_back();
    for (const TensorSpec& tensor : stored) {
      frame[tensor.name].resize(element_count(tensor.shape));
      unpack(tensor, rest, frame[tensor.name]);
      rest = rest.subspan(buffer_size(tensor));
    }
  }
  return frames;
}

Frames::Frames(const std::vector<FrameValues>& values, const std::vector<TensorSpec>& tensors,
               Cache cache) {
  const BufferMap map = map_buffers(tensors);
  for (const FrameValues& frame : values) {
    const std::size_t first = memory_.size();
    for (const std::int64_t size : map.sizes) memory_.emplace_back(size);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      pack(tensors[i], frame.at(tensors[i].name), memory_[first + map.buffer_of_tensor[i]]);
    }
  }
  const std::size_t bytes = values.size() * std::reduce(map.sizes.begin(), map.sizes.end());
  const std::size_t copies = cache == Cache::cold ? cold_bytes / bytes : 1;
  const std::size_t original = memory_.size();
  memory_.reserve(original * copies);
  while (memory_.size() < original * copies) memory_.push_back(memory_[memory_.size() % original]);
  for (auto first = memory_.begin(); first != memory_.end(); first += std::ssize(map.sizes)) {
    buffers_.emplace_back(first, first + std::ssize(map.sizes));
  }
}

Side decoding(std::string name, Decoder decoder, std::shared_ptr<const Frames> frames,
              DecodeOptions options) {
  return {std::move(name),
          [decoder = std::move(decoder), frames = std::move(frames), options = std::move(options),
           results = Results()](std::size_t frame) mutable {
            decoder.decode((*frames)[frame], results, options);
          }};
}

}  // namespace amble::bench
