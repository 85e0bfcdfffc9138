#include "case_frames.h"

#include "amble/convert.h"
#include "amble/load.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "support/paths.h"

namespace amble::bench {

void flush(Bytes buffer) {
  for (std::size_t offset = 0; offset < buffer.size(); offset += cache_line) {
#ifdef __aarch64__
    asm volatile("dc civac, %0" : : "r"(&buffer[offset]) : "memory");
#else
    asm volatile("clflushopt (%0)" : : "r"(&buffer[offset]) : "memory");
#endif
  }
#ifdef __aarch64__
  asm volatile("dsb ish" : : : "memory");
#else
  asm volatile("mfence" : : : "memory");
#endif
}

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
               Cache cache)
    : cache_(cache) {
  const BufferMap map = map_buffers(tensors);
  for (const FrameValues& frame : values) {
    const std::size_t first = memory_.size();
    for (const std::int64_t size : map.sizes) memory_.emplace_back(size);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      pack(tensors[i], frame.at(tensors[i].name), memory_[first + map.buffer_of_tensor[i]]);
    }
  }
  for (auto first = memory_.begin(); first != memory_.end(); first += std::ssize(map.sizes)) {
    buffers_.emplace_back(first, first + std::ssize(map.sizes));
  }
}

void Frames::prepare(std::size_t frame) const {
  if (cache_ == Cache::warm) return;
  for (const Bytes buffer : buffers_[frame]) flush(buffer);
}

Side decoding(std::string name, Decoder decoder, const std::shared_ptr<const Frames>& frames,
              DecodeOptions options) {
  const auto results = std::make_shared<Results>();
  return {std::move(name),
          [=, decoder = std::move(decoder), options = std::move(options)](
              std::size_t frame) mutable { decoder.decode((*frames)[frame], *results, options); },
          results, [=](std::size_t frame) { frames->prepare(frame); }};
}

std::vector<float> across_channels(const std::vector<float>& values, std::size_t cells,
                                   float (*combine)(float, float)) {
  std::vector<float> plane(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(cells));
  for (std::size_t i = cells; i < values.size(); ++i) {
    plane[i % cells] = combine(plane[i % cells], values[i]);
  }
  return plane;
}

}  // namespace amble::bench
