#include "amble/preprocessor.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/layout.h"
#include "base/omitted_padding.h"
#include "base/placement.h"
#include "base/shape.h"
#include "base/tensor_spec.h"
#include "host/preprocess/fitted_frame.h"
#include "host/preprocess/input_levels.h"
#include "host/preprocess/input_writer.h"
#include "host/transfer.h"

namespace amble {
namespace {

using host::StripWriter;

TensorSpec channels_first(const Preprocessing& settings, const TensorSpec& tensor) {
  if (tensor.shape.size() != 4 || element_count(tensor.shape, tensor.name) == 0 ||
      tensor.type > ElementType::float32) {
    fail(ErrorCode::unsupported,
         "tensor {} cannot hold a photo; that takes four axes, NCHW or NHWC, and a device's type",
         describe(tensor));
  }
  const TensorSpec result = settings.channels_last ? transposed(tensor, {0, 3, 1, 2}) : tensor;
  if (result.quantization.scales.size() > 1 && result.quantization.axis != 1) {
    fail(ErrorCode::unsupported,
         "tensor {} has scales along another axis than its channels; give one scale, or one a "
         "channel",
         describe(tensor));
  }
  return result;
}

std::vector<ChannelSource> channel_sources(const Preprocessing& settings) {
  const int colors = settings.color == ColorOrder::grey ? 1 : 3;
  std::vector<ChannelSource> channels = settings.channels;
  for (int color = 0; color < colors && settings.channels.empty(); ++color) {
    channels.push_back({.color = color});
  }
  const auto below = [](int value, int end) { return value >= 0 && value < end; };
  for (const ChannelSource& c : channels) {
    if (below(c.color, colors) && below(c.dy, settings.step) && below(c.dx, settings.step)) {
      continue;
    }
    fail(ErrorCode::invalid_argument,
         "a channel of the preprocessing reads colour {} at offset ({}, {}), but there are {} "
         "colours and the step is {}",
         c.color, c.dy, c.dx, colors, settings.step);
  }
  return channels;
}

// Folds the normalisation and the quantization of channel `index` into its scale and bias.
ChannelSource to_codes(ChannelSource channel, const Preprocessing& settings, const Quantization& q,
                       std::size_t index) {
  const std::size_t entry = q.scales.size() > 1 ? index : 0;
  const double step = q.scales.empty() ? 1 : q.scales[entry];
  const double zero_point = q.scales.empty() ? 0 : q.zero_points[entry];
  const double mean = settings.mean[channel.color];
  const double gain = static_cast<double>(channel.scale) / settings.std[channel.color];
  channel.scale = static_cast<float>(gain / step);
  channel.bias = static_cast<float>((channel.bias - mean * gain) / step + zero_point);
  if (!std::isfinite(channel.scale * 255 + channel.bias)) {
    fail(ErrorCode::invalid_argument,
         "mean {} and std {} give no finite value for channel {}; use finite numbers, and a std "
         "that is not 0",
         mean, settings.std[channel.color], index);
  }
  return channel;
}

// The first sample, in the bytes up to the next one.
TensorSpec first_sample(const TensorSpec& batch) {
  if (batch.shape[0] == 1) return batch;
  TensorSpec sample =
      sliced(batch, {0, 0, 0, 0}, {1, batch.shape[1], batch.shape[2], batch.shape[3]});
  const std::int64_t stride = sample_stride(batch);
  const auto ends_in_time = [&](const Region& region) {
    Shape last;
    for (const RegionAxis& axis : region.axes) last.push_back(axis.begin + axis.extent - 1);
    return address_of(sample.layout, last, element_size(batch.type) - 1) < stride;
  };
  if (std::ranges::all_of(sample.layout.regions, ends_in_time) &&
      stride * batch.shape[0] <= batch.layout.bytes) {
    sample.layout.bytes = stride;
  } else if (host::owns_padding(batch)) {
    fail(ErrorCode::unsupported,
         "the padded samples of tensor {} do not follow each other from the buffer's start; "
         "describe each sample as a tensor of its own",
         describe(batch));
  } else {
    sample.buffer = "shared with the other samples";
    sample.layout.bytes -= stride * (batch.shape[0] - 1);
  }
  return sample;
}

host::InputSample input_sample(const Preprocessing& settings, const TensorSpec& tensor) {
  place(settings.size, settings.size, settings.fit);
  const TensorSpec batch = channels_first(settings, tensor);
  std::vector<ChannelSource> channels = channel_sources(settings);
  if (batch.shape[1] != std::ssize(channels) ||
      batch.shape[2] * settings.step != settings.size.height ||
      batch.shape[3] * settings.step != settings.size.width) {
    fail(ErrorCode::invalid_argument,
         "tensor {}, read as {}, does not fit a preprocessing that gives {} channels of {}x{} "
         "pixels; check its size, colour order and channels_last",
         describe(tensor), settings.channels_last ? "NHWC" : "NCHW", channels.size(),
         settings.size.width / settings.step, settings.size.height / settings.step);
  }
  for (std::size_t i = 0; i < channels.size(); ++i) {
    channels[i] = to_codes(channels[i], settings, batch.quantization, i);
  }
  return {first_sample(batch), std::move(channels), settings.step, settings.fill};
}

// An empty size is taken from the tensor.
Preprocessing with_size(Preprocessing settings, const TensorSpec& tensor) {
  if (settings.size != Size{}) return settings;
  const Shape shape = channels_first(settings, tensor).shape;
  const auto side = [&](std::int64_t n) {
    return static_cast<int>(std::clamp<std::int64_t>(n * settings.step, 0, 1 << 30));
  };
  settings.size = {side(shape[3]), side(shape[2])};
  return settings;
}

}  // namespace

class AMBLE_HIDDEN Preprocessor::Impl {
 public:
  Impl(Preprocessing given, TensorSpec described)
      : tensor(checked(std::move(described))),
        settings(with_size(std::move(given), tensor)),
        sample(input_sample(host::suited_to_input(settings, tensor), tensor)),
        pixels(host::PixelWriter::make(sample)),
        strips(pixels ? StripWriter() : StripWriter(sample)),
        frame(settings, pixels ? std::optional(pixels->lanes()) : std::nullopt) {}

  TensorSpec tensor;
  Preprocessing settings;
  host::InputSample sample;
  std::optional<host::PixelWriter> pixels;
  StripWriter strips;
  host::FittedFrame frame;
};

Preprocessor::Preprocessor(Preprocessing settings, TensorSpec tensor)
    : impl_(std::make_unique<Impl>(std::move(settings), std::move(tensor))) {}

Preprocessor::Preprocessor(const Preprocessor& other)
    : impl_(std::make_unique<Impl>(*other.impl_)) {}

Preprocessor::Preprocessor(Preprocessor&& other) noexcept = default;

Preprocessor& Preprocessor::operator=(Preprocessor other) noexcept {
  impl_ = std::move(other.impl_);
  return *this;
}

Preprocessor::~Preprocessor() = default;

void Preprocessor::run(const Image& image, MutableBytes buffer, int sample) {
  Impl& self = *impl_;
  const TensorSpec& tensor = self.tensor;
  require_buffer(tensor, buffer.size());
  if (tensor.buffer.empty()) require_harmless_surplus(tensor, std::ssize(buffer));
  if (sample < 0 || sample >= tensor.shape[0]) {
    fail(ErrorCode::invalid_argument, "tensor {} has no sample {}; count from 0 to {}",
         describe(tensor), sample, tensor.shape[0] - 1);
  }
  self.frame.set(image);
  std::byte* bytes = buffer.data() + sample * sample_stride(tensor);
  if (self.pixels) {
    self.pixels->write(self.sample, self.frame, bytes);
  } else {
    self.strips.write(self.sample, self.frame, bytes);
  }
  if (sample + 1 == tensor.shape[0] && host::owns_padding(tensor)) {
    host::fill_with_zero_code(
        tensor, {bytes + self.sample.tensor.layout.bytes, buffer.data() + tensor.layout.bytes});
  }
}

const Preprocessing& Preprocessor::settings() const {
  return impl_->settings;
}

const TensorSpec& Preprocessor::tensor() const {
  return impl_->tensor;
}

}  // namespace amble
