#include "host/transfer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>

#include "base/element.h"
#include "base/layout.h"
#include "base/limits.h"
#include "base/shape.h"
#include "kernels/copy_matrix.h"
#include "kernels/quantize.h"

namespace amble::host {
namespace {

using kernels::Matrix;
using kernels::RunScale;

// Elements change type in tiles of this size, which stay in the first-level cache.
constexpr std::int64_t tile_rows = 16;
constexpr std::int64_t tile_row_bytes = 1024;
using TileBytes = std::array<std::byte, tile_rows * tile_row_bytes>;

// Where an element lies on one side, or how far the next one is: in bytes, and in scales.
struct Position {
  std::int64_t byte = 0;
  std::int64_t scale = 0;

  Position plus(Position step, std::int64_t count) const {
    return {byte + step.byte * count, scale + step.scale * count};
  }
  bool operator==(const Position&) const = default;
};

// An axis along which both sides have constant strides.
struct Run {
  std::int64_t extent = 1;
  Position from;
  Position to;
};

// Elements with constant strides on every axis. Layouts are cut into these.
struct Brick {
  Position from;
  Position to;
  std::array<Run, limits::rank> runs;
  int rank = 0;

  Run take(int index) {
    const Run run = runs[index];
    runs[index] = runs[--rank];
    return run;
  }

  // Adds an axis, as part of one that it continues if there is any.
  void add(Run run) {
    if (run.extent == 1) return;
    const auto continues = [](const Run& outer, const Run& inner) {
      return outer.from == Position().plus(inner.from, inner.extent) &&
             outer.to == Position().plus(inner.to, inner.extent);
    };
    for (int i = 0; i < rank; ++i) {
      if (!continues(runs[i], run)) continue;
      run.extent *= take(i).extent;
      break;
    }
    runs[rank++] = run;
  }

  // Removes the axis with the smallest stride on one side, and returns it.
  Run take_fastest(Position Run::* side) {
    if (rank == 0) return {};
    const auto stride = [side](const Run& run) { return (run.*side).byte; };
    const std::span used(runs.data(), rank);
    return take(static_cast<int>(std::ranges::min_element(used, {}, stride) - used.begin()));
  }
};

// How many indices from `index` on share the axis's stride.
std::int64_t even_span(const RegionAxis& axis, std::int64_t index) {
  const std::int64_t rest = axis.begin + axis.extent - index;
  if (axis.block <= 1) return rest;
  return std::min(rest, axis.block - (index - axis.begin + axis.phase) % axis.block);
}

Position axis_step(const TensorSpec& spec, const RegionAxis& axis, std::size_t number) {
  const Quantization& q = spec.quantization;
  const bool scaled = q.scales.size() > 1 && q.axis == static_cast<int>(number);
  return {axis.block == 1 ? axis.block_stride : axis.stride, scaled ? 1 : 0};
}

RunScale scale_at(const TensorSpec& spec, std::int64_t index, bool varies) {
  static constexpr float one = 1;
  static constexpr std::int32_t zero = 0;
  const Quantization& q = spec.quantization;
  if (q.scales.empty()) return {&one, &zero};
  return {&q.scales[index], &q.zero_points[index], varies};
}

bool holds_values(const TensorSpec& spec) {
  return spec.type == ElementType::float32 && spec.quantization.scales.empty();
}

bool same_codes(const TensorSpec& a, const TensorSpec& b) {
  const Quantization& p = a.quantization;
  const Quantization& q = b.quantization;
  return a.type == b.type && p.scales == q.scales && p.zero_points == q.zero_points &&
         (p.scales.size() <= 1 || p.axis == q.axis);
}

// The types after float32 occur only in graphs, and have no kernels.
void to_values(ElementType type, const std::byte* codes, std::int64_t count, const RunScale& scale,
               std::byte* values) {
  if (type <= ElementType::float32) {
    kernels::dequantize_run(type, codes, count, scale, values);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t k = scale.varies ? i : 0;
    const double code = load_element(type, codes + i * element_size(type));
    const float value = static_cast<float>(code - scale.zero_points[k]) * scale.scales[k];
    store_element(ElementType::float32, value, values + i * sizeof(float));
  }
}

void to_codes(ElementType type, const std::byte* values, std::int64_t count, const RunScale& scale,
              std::byte* codes) {
  if (type <= ElementType::float32) {
    kernels::quantize_run(type, values, count, scale, codes);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t k = scale.varies ? i : 0;
    double steps = load_element(ElementType::float32, values + i * sizeof(float)) / scale.scales[k];
    if (!is_floating(type)) steps = std::isnan(steps) ? 0 : std::nearbyint(steps);
    store_element(type, steps + scale.zero_points[k], codes + i * element_size(type));
  }
}

Matrix<const std::byte> readable(Matrix<std::byte> matrix) {
  return {matrix.data, matrix.row_stride, matrix.column_stride};
}

class Transfer {
 public:
  Transfer(const TensorSpec& from, const std::byte* source, const TensorSpec& to,
           std::byte* destination)
      : from_(from),
        to_(to),
        source_(source),
        destination_(destination),
        from_size_(element_size(from.type)),
        to_size_(element_size(to.type)),
        same_codes_(same_codes(from, to)) {}

  // Copies the elements that the two regions have in common.
  void copy_overlap(const Region& from, const Region& to) {
    from_planes_ = from_size_ > 1 ? from.plane_stride : 1;
    to_planes_ = to_size_ > 1 ? to.plane_stride : 1;
    cut(from, to, 0, {.from = {from.offset}, .to = {to.offset}});
  }

 private:
  void cut(const Region& from, const Region& to, std::size_t axis, const Brick& outer) {
    if (axis == from.axes.size()) {
      copy_brick(outer);
      return;
    }
    const RegionAxis& a = from.axes[axis];
    const RegionAxis& b = to.axes[axis];
    const std::int64_t end = std::min(a.begin + a.extent, b.begin + b.extent);
    Run run = {.from = axis_step(from_, a, axis), .to = axis_step(to_, b, axis)};
    for (std::int64_t index = std::max(a.begin, b.begin); index < end; index += run.extent) {
      run.extent = std::min(even_span(a, index), even_span(b, index));
      Brick brick = outer;
      brick.from = outer.from.plus({axis_offset(a, index), run.from.scale * index}, 1);
      brick.to = outer.to.plus({axis_offset(b, index), run.to.scale * index}, 1);
      brick.add(run);
      cut(from, to, axis + 1, brick);
    }
  }

  // Tiles run along the destination's fastest axis, unless that is too short for SIMD.
  void copy_brick(Brick brick) {
    columns_ = brick.take_fastest(&Run::to);
    rows_ = brick.take_fastest(&Run::from);
    if (columns_.extent < 16 && rows_.extent > columns_.extent) std::swap(rows_, columns_);
    copy_slices(std::span(brick.runs.data(), brick.rank), brick.from, brick.to);
  }

  void copy_slices(std::span<const Run> runs, Position from, Position to) {
    if (runs.empty()) {
      copy_slice(from, to);
      return;
    }
    for (std::int64_t i = 0; i < runs[0].extent; ++i) {
      copy_slices(runs.subspan(1), from.plus(runs[0].from, i), to.plus(runs[0].to, i));
    }
  }

  void copy_slice(Position from, Position to) {
    const std::int64_t tile_columns = tile_row_bytes / std::max(from_size_, to_size_);
    for (std::int64_t left = 0; left < columns_.extent; left += tile_columns) {
      width_ = std::min(tile_columns, columns_.extent - left);
      for (std::int64_t row = 0; row < rows_.extent; row += tile_rows) {
        // The last tile overlaps the one before, so that it too is whole.
        height_ = std::min(tile_rows, rows_.extent);
        const std::int64_t top = std::min(row, rows_.extent - height_);
        copy_tile(from.plus(rows_.from, top).plus(columns_.from, left),
                  to.plus(rows_.to, top).plus(columns_.to, left));
      }
    }
  }

  void copy_tile(Position from, Position to) {
    Matrix<const std::byte> in = {source_ + from.byte, rows_.from.byte, columns_.from.byte};
    const Matrix<std::byte> out = {destination_ + to.byte, rows_.to.byte, columns_.to.byte};
    if (same_codes_ && from_planes_ == 1 && to_planes_ == 1) {
      kernels::copy_matrix(to_size_, height_, width_, in, out);
      return;
    }
    if (from_planes_ != 1 || in.column_stride != from_size_) in = gather(in);
    const bool direct = to_planes_ == 1 && out.column_stride == to_size_;
    const Matrix<std::byte> dense = direct ? out : dense_tile(converted_, to_size_);
    for (std::int64_t row = 0; row < height_; ++row) {
      convert_row(in.at(row, 0), from.plus(rows_.from, row).scale, dense.at(row, 0),
                  to.plus(rows_.to, row).scale);
    }
    if (!direct) scatter(readable(dense), out);
  }

  void convert_row(const std::byte* in, std::int64_t from_scale, std::byte* out,
                   std::int64_t to_scale) {
    if (same_codes_) {
      std::memcpy(out, in, width_ * to_size_);
      return;
    }
    if (!holds_values(from_)) {
      std::byte* values = holds_values(to_) ? out : spare_.data();
      to_values(from_.type, in, width_, scale_at(from_, from_scale, columns_.from.scale != 0),
                values);
      in = values;
    }
    if (holds_values(to_)) return;
    to_codes(to_.type, in, width_, scale_at(to_, to_scale, columns_.to.scale != 0), out);
  }

  Matrix<std::byte> dense_tile(TileBytes& bytes, int size) const {
    return {bytes.data(), width_ * size, size};
  }

  Matrix<const std::byte> gather(Matrix<const std::byte> in) {
    const Matrix<std::byte> dense = dense_tile(gathered_, from_size_);
    if (from_planes_ == 1) {
      kernels::copy_matrix(from_size_, height_, width_, in, dense);
      return readable(dense);
    }
    const std::int64_t count = height_ * width_;
    for (int byte = 0; byte < from_size_; ++byte, in.data += from_planes_) {
      kernels::copy_matrix(1, height_, width_, in, {&spare_[byte * count], width_, 1});
    }
    kernels::copy_matrix(1, count, from_size_, {spare_.data(), 1, count},
                         {dense.data, from_size_, 1});
    return readable(dense);
  }

  void scatter(Matrix<const std::byte> dense, Matrix<std::byte> out) {
    if (to_planes_ == 1) {
      kernels::copy_matrix(to_size_, height_, width_, dense, out);
      return;
    }
    const std::int64_t count = height_ * width_;
    kernels::copy_matrix(1, to_size_, count, {dense.data, 1, to_size_}, {spare_.data(), count, 1});
    for (int byte = 0; byte < to_size_; ++byte, out.data += to_planes_) {
      kernels::copy_matrix(1, height_, width_, {&spare_[byte * count], width_, 1}, out);
    }
  }

  const TensorSpec& from_;
  const TensorSpec& to_;
  const std::byte* source_;
  std::byte* destination_;
  int from_size_;
  int to_size_;
  bool same_codes_;
  std::int64_t from_planes_ = 1;
  std::int64_t to_planes_ = 1;
  Run rows_;
  Run columns_;
  std::int64_t height_ = 0;
  std::int64_t width_ = 0;
  alignas(64) TileBytes gathered_;
  alignas(64) TileBytes converted_;
  alignas(64) TileBytes spare_;  // Byte planes, or a row of floats.
};

}  // namespace

void transfer(const TensorSpec& from, const std::byte* source, const TensorSpec& to,
              std::byte* destination) {
  if (element_count(from.shape) == 0) return;
  Transfer work(from, source, to, destination);
  for (const Region& from_region : from.layout.regions) {
    for (const Region& to_region : to.layout.regions) work.copy_overlap(from_region, to_region);
  }
}

bool owns_padding(const TensorSpec& spec) {
  return spec.buffer.empty() &&
         spec.layout.bytes > element_count(spec.shape) * element_size(spec.type);
}

void fill_with_zero_code(const TensorSpec& spec, MutableBytes bytes) {
  const std::size_t size = element_size(spec.type);
  std::array<std::byte, 8> code = {};
  if (size == 1 || spec.layout.regions[0].plane_stride == 1) {
    store_element(spec.type, *scale_at(spec, 0, false).zero_points, code.data());
  }
  if (std::ranges::count(std::span(code).first(size), code[0]) == static_cast<int>(size)) {
    std::ranges::fill(bytes, code[0]);
    return;
  }
  std::copy_n(code.begin(), std::min(size, bytes.size()), bytes.begin());
  for (std::size_t done = size; done < bytes.size(); done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  }
}

}  // namespace amble::host
