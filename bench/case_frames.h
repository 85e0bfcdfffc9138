#pragma once

#include <hwy/aligned_allocator.h>

#include <filesystem>
#include <map>
#include <memory>

#include "amble/decoder.h"
#include "compare.h"

// The recorded frames of the cases in ../shared, in any layout.
namespace amble::bench {

inline constexpr std::size_t cache_line = 64;

/// Takes the bytes out of every cache.
void flush(Bytes buffer);

/// The folder of a case. Without one, the benchmark is marked as skipped.
std::filesystem::path case_folder(benchmark::State& state, std::string_view name);

/// The real values of one frame's tensors, by name.
using FrameValues = std::map<std::string, std::vector<float>>;

std::vector<FrameValues> read_frames(const std::filesystem::path& folder);

/// Frames in aligned buffers, as a device has them.
class Frames {
 public:
  Frames(const std::vector<FrameValues>& values, const std::vector<TensorSpec>& tensors,
         Cache cache);
  Frames(const Frames&) = delete;
  Frames& operator=(const Frames&) = delete;

  const std::vector<Bytes>& operator[](std::size_t frame) const { return buffers_[frame]; }
  std::size_t size() const { return buffers_.size(); }

  /// For cold frames, flushes this one from every cache, as a device does by writing it.
  void prepare(std::size_t frame) const;

 private:
  Cache cache_;
  std::vector<hwy::AlignedVector<std::byte>> memory_;
  std::vector<std::vector<Bytes>> buffers_;
};

Side decoding(std::string name, Decoder decoder, const std::shared_ptr<const Frames>& frames,
              DecodeOptions options = {});

/// The values of a tensor [1, C, H, W], combined over its channels.
std::vector<float> across_channels(const std::vector<float>& values, std::size_t cells,
                                   float (*combine)(float, float));

}  // namespace amble::bench
