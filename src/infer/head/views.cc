#include "infer/head/views.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/element.h"
#include "base/error.h"
#include "base/shape.h"

namespace amble::infer {
namespace {

// The two pixels along one axis that an altered pixel blends.
struct Blend {
  bool inside = false;
  std::int64_t low = 0;  // As offsets in the tensor.
  std::int64_t high = 0;
  double weight = 0;  // Of `high`.
};

Blend blend_at(double position, int extent, std::int64_t step) {
  const double index = std::clamp(position - 0.5, 0.0, extent - 1.0);
  const auto low = static_cast<int>(index);
  return {position >= 0 && position <= extent, low * step, std::min(low + 1, extent - 1) * step,
          index - low};
}

// What lies outside the photo takes the colour of its last pixel, which is the padding of a
// letterbox wherever there is any.
Tensor altered(const HeadTrial& trial, const Tensor& photo, Alteration alteration) {
  const Size size = trial.input_size;
  const std::vector<double> pixels = to_doubles(photo);
  const std::int64_t area = std::int64_t{size.width} * size.height;
  const std::int64_t channels = std::ssize(pixels) / area;
  const std::int64_t step = trial.channels_last ? channels : 1;
  std::vector<Blend> columns(size.width);
  for (int x = 0; x < size.width; ++x) {
    columns[x] = blend_at(alteration.photo_x(x + 0.5, size), size.width, step);
  }
  std::vector<double> result(pixels.size());
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const std::int64_t start = trial.channels_last ? channel : channel * area;
    const double* plane = pixels.data() + start;
    for (int y = 0; y < size.height; ++y) {
      const Blend row = blend_at(alteration.photo_y(y + 0.5, size), size.height, step * size.width);
      double* line = result.data() + start + y * step * size.width;
      for (int x = 0; x < size.width; ++x) {
        const Blend& column = columns[x];
        const auto along = [&](const double* from) {
          return from[column.low] + column.weight * (from[column.high] - from[column.low]);
        };
        const double upper = along(plane + row.low);
        line[x * step] = row.inside && column.inside
                             ? upper + row.weight * (along(plane + row.high) - upper)
                             : plane[(area - 1) * step];
      }
    }
  }
  Tensor tensor = make_tensor(photo.type, photo.shape, result);
  tensor.name = photo.name;
  return tensor;
}

std::vector<float> finite_values(const Tensor& tensor) {
  std::vector<float> values;
  if (tensor.type == ElementType::float32) {
    values.assign(elements<float>(tensor).data(),
                  elements<float>(tensor).data() + elements<float>(tensor).size());
  } else {
    const std::vector<double> wide = to_doubles(tensor);
    values.assign(wide.begin(), wide.end());
  }
  for (float& value : values) {
    if (!std::isfinite(value)) value = 0;
  }
  return values;
}

}  // namespace

double Alteration::photo_x(double x, Size size) const {
  return (x - size.width / 2.0) / (mirrored ? -zoom : zoom) + size.width / 2.0;
}

double Alteration::photo_y(double y, Size size) const {
  return (y - size.height / 2.0) / zoom + size.height / 2.0;
}

View run_view(const HeadTrial& trial, int photo, Alteration alteration) {
  const Tensor& input = trial.photos[photo];
  const bool plain = alteration.zoom == 1 && !alteration.mirrored;
  const std::vector<Tensor> outputs =
      plain ? trial.run(input) : trial.run(altered(trial, input, alteration));
  ensure(outputs.size() == trial.outputs.size());
  View view{photo, alteration};
  view.outputs.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    view.outputs.push_back(finite_values(outputs[i]));
    ensure(std::ssize(view.outputs[i]) == element_count(trial.outputs[i].shape));
  }
  return view;
}

}  // namespace amble::infer
