#include "fuse/raw_heads.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "base/element.h"
#include "base/error.h"

namespace amble::test {
namespace {

constexpr int raw_classes = 3;
constexpr int masks = 5;
constexpr int area = scene_size.width * scene_size.height;

std::array<std::optional<Box>, raw_classes> seen_boxes(const Tensor& picture) {
  std::array<std::optional<Box>, raw_classes> boxes;
  const float* pixels = elements<float>(picture).data();
  for (int i = 0; i < raw_classes * area; ++i) {
    if (pixels[i] < 0.5) continue;
    const int line = i % area / scene_size.width;
    const auto x = static_cast<float>(i % scene_size.width);
    const auto y = static_cast<float>(line);
    const Box box = boxes[i / area].value_or(Box{x, y, x, y});
    boxes[i / area] = Box{std::min(box.x0, x), box.y0, std::max(box.x1, x + 1), y + 1};
  }
  return boxes;
}

// Writes the columns of one box of one cell.
class RowWriter {
 public:
  RowWriter(const FakeDetector& detector,
            const std::array<std::optional<Box>, raw_classes>& objects, CellAxis x, CellAxis y,
            std::mt19937& random)
      : detector_(detector), x_(x), y_(y), random_(random) {
    const double here_x = (x.cell + 0.5) * x.stride;
    const double here_y = (y.cell + 0.5) * y.stride;
    // A cell that sees nothing proposes a box around itself, which varies smoothly.
    const double half = x.stride * (1.5 + 0.5 * std::sin(x.cell / 3) * std::cos(y.cell / 4));
    const double x0 = here_x - half + 0.3 * x.stride * std::sin(x.cell / 2 + y.cell / 3);
    const double y0 = here_y - half + 0.3 * y.stride * std::cos(x.cell / 3 - y.cell / 2);
    box_ = {static_cast<float>(x0), static_cast<float>(y0), static_cast<float>(x0 + 2 * half),
            static_cast<float>(y0 + 2 * half)};
    for (int c = 0; c < raw_classes; ++c) {
      if (!objects[c]) continue;
      const Box& box = *objects[c];
      const double across = std::abs((box.x0 + box.x1) / 2 - here_x) / x.stride;
      const double down = std::abs((box.y0 + box.y1) / 2 - here_y) / y.stride;
      const bool inside = here_x > box.x0 + x.stride / 2 && here_x < box.x1 &&
                          here_y > box.y0 + y.stride / 2 && here_y < box.y1;
      if (!inside || std::max(across, down) > 1.55) continue;
      if (std::max(across, down) < detector.reach) label_ = c;
      box_ = box;
    }
  }

  void write(char role, std::vector<double>& row) {
    const bool fires = label_ >= 0;
    if (role == 'b') write_box(row);
    if (role == 'o') row.push_back(score(fires ? 0.9 : 0.002));
    if (role == 'g') row.push_back(score(fires ? 0.1 : 0.99));
    if (role == 's') row.push_back(fires ? 0.9 : 0.01);
    if (role == 'x') row.push_back(noise(1));
    for (int c = 0; role == 'c' && c < raw_classes; ++c) {
      const double resting = has('o') ? 0.3 : 0.01 / raw_classes;
      row.push_back(score(c == label_ ? 0.898 : fires ? 0.001 : resting));
    }
    for (int i = 0; role == 'm' && i < masks; ++i) row.push_back((i == 0 ? 1 : 0) + noise(0.5));
    for (int i = 0; role == 'k' && i < 3; ++i) {
      const auto [x, y] = keypoint_of(box_, i);
      write_pair(detector_.keypoint, x, y, row);
      if (detector_.keypoint_size == 3) row.push_back(score(0.8));
    }
  }

 private:
  bool has(char role) const {
    return std::ranges::any_of(detector_.kinds, [&](const std::string& kind) {
      return kind.find(role) != std::string::npos;
    });
  }

  double noise(double size) { return size * (static_cast<double>(random_() % 2001) / 1000 - 1); }

  double score(double probability) {
    if (!detector_.logits) return probability * (1 + noise(0.005));
    if (has('g')) return std::log(probability) + 5 + noise(0.05);
    return std::log(probability / (1 - probability)) + noise(0.05);
  }

  void write_value(double value, std::vector<double>& row) const {
    if (detector_.bins == 1) return row.push_back(value);
    for (int bin = 0; bin < detector_.bins; ++bin) {
      row.push_back(std::log(std::max(1 - std::abs(bin - value), 1e-4)) + 5);
    }
  }

  void write_pair(const Encode& encode, double x, double y, std::vector<double>& row,
                  bool is_box = false) {
    std::array values = {encode(x + noise(0.3), x_), encode(y + noise(0.3), y_)};
    if (detector_.y_first) std::swap(values[0], values[1]);
    for (const double value : values) is_box ? write_value(value, row) : row.push_back(value);
  }

  void write_box(std::vector<double>& row) {
    if (detector_.centre) {
      write_pair(detector_.centre, (box_.x0 + box_.x1) / 2, (box_.y0 + box_.y1) / 2, row);
      write_pair(detector_.length, box_.x1 - box_.x0, box_.y1 - box_.y0, row);
      return;
    }
    const double x = (x_.cell + detector_.origin) * x_.stride;
    const double y = (y_.cell + detector_.origin) * y_.stride;
    write_pair(detector_.length, x - box_.x0, y - box_.y0, row, true);
    write_pair(detector_.length, box_.x1 - x, box_.y1 - y, row, true);
  }

  const FakeDetector& detector_;
  CellAxis x_;
  CellAxis y_;
  std::mt19937& random_;
  Box box_;
  int label_ = -1;
};

// The values of one kind of output on one grid, as [cell][box][column].
struct Block {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t boxes = 0;
  std::vector<double> values;

  std::int64_t rows() const { return height * width * boxes; }
  std::int64_t columns() const { return std::ssize(values) / rows(); }
};

// Swaps the first two axes of values that have the shape [outer, inner, run].
std::vector<double> swapped(const std::vector<double>& values, std::int64_t outer,
                            std::int64_t run) {
  const std::int64_t inner = std::ssize(values) / outer / run;
  std::vector<double> result(values.size());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    result[(i / run % inner * outer + i / run / inner) * run + i % run] = values[i];
  }
  return result;
}

void add_outputs(OutputForm form, const std::vector<Block>& blocks, std::vector<Tensor>& outputs) {
  const auto add = [&](const Shape& shape, const std::vector<double>& values) {
    outputs.push_back(make_tensor(ElementType::float32, shape, values));
  };
  const std::int64_t columns = blocks[0].columns();
  std::vector<double> joined;
  for (const Block& block : blocks) {
    const auto& [height, width, boxes, values] = block;
    const std::vector<double> by_anchor = swapped(values, height * width, columns);
    const std::vector<double>& rows = form == OutputForm::joined_columns ? by_anchor : values;
    joined.insert(joined.end(), rows.begin(), rows.end());
    if (form == OutputForm::planes_first) {
      add({1, boxes * columns, height, width}, swapped(values, height * width, 1));
    }
    if (form == OutputForm::planes_last) add({1, height, width, boxes * columns}, values);
    if (form == OutputForm::planes_of_rows) add({1, boxes, height, width, columns}, by_anchor);
    if (form == OutputForm::rows) add({1, block.rows(), columns}, values);
  }
  const std::int64_t rows = std::ssize(joined) / columns;
  if (form == OutputForm::joined_rows) add({1, rows, columns}, joined);
  if (form == OutputForm::joined_columns) add({1, columns, rows}, swapped(joined, rows, 1));
}

// The first plane is 1 and the others are 0, so that every mask fills its box.
Tensor prototypes(bool channels_last) {
  constexpr std::int64_t height = scene_size.height / 4;
  constexpr std::int64_t width = scene_size.width / 4;
  std::vector<double> values(masks * height * width);
  std::fill_n(values.begin(), height * width, 1);
  if (!channels_last) return make_tensor(ElementType::float32, {1, masks, height, width}, values);
  return make_tensor(ElementType::float32, {1, height, width, masks}, swapped(values, masks, 1));
}

}  // namespace

std::vector<Tensor> FakeDetector::run(const Tensor& picture) const {
  const auto objects = seen_boxes(picture);
  std::mt19937 random(seed);
  std::vector<Tensor> tensors;
  for (const std::string& kind : kinds) {
    std::vector<Block> blocks;
    std::size_t first_anchor = 0;
    for (std::size_t g = 0; g < strides.size(); ++g) {
      Block block{scene_size.height / strides[g], scene_size.width / strides[g], boxes[g]};
      for (std::int64_t row = 0; row < block.rows(); ++row) {
        const std::size_t anchor = 2 * (first_anchor + row % block.boxes);
        const auto axis = [&](std::int64_t cell, std::size_t side) {
          return CellAxis{static_cast<double>(cell), static_cast<double>(strides[g]),
                          anchors.empty() ? 0 : anchors[anchor + side]};
        };
        const std::int64_t cell = row / block.boxes;
        RowWriter writer(*this, objects, axis(cell % block.width, 0), axis(cell / block.width, 1),
                         random);
        for (const char role : kind) writer.write(role, block.values);
      }
      first_anchor += boxes[g];
      blocks.push_back(std::move(block));
    }
    add_outputs(form, blocks, tensors);
    if (kind.find('m') != std::string::npos) {
      tensors.push_back(prototypes(form == OutputForm::planes_last));
    }
  }
  std::ranges::shuffle(tensors, std::mt19937(seed));
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i].name = text("out{}", i);
  return tensors;
}

std::vector<TensorSpec> FakeDetector::outputs() const {
  std::vector<TensorSpec> specs;
  for (const Tensor& tensor : run(scene())) {
    specs.push_back({tensor.name, tensor.type, tensor.shape});
  }
  return specs;
}

infer::HeadTrial FakeDetector::trial() const {
  return {.outputs = outputs(),
          .input_size = scene_size,
          .photos = {scene()},
          .run = [detector = *this](const Tensor& picture) { return detector.run(picture); },
          .anchors = anchors};
}

Tensor scene() {
  std::vector<double> pixels(raw_classes * area);
  for (int c = 0; c < raw_classes; ++c) {
    const Box& box = scene_boxes[c];
    for (auto y = static_cast<int>(box.y0); y < static_cast<int>(box.y1); ++y) {
      const auto line = pixels.begin() + c * area + y * scene_size.width;
      std::fill(line + static_cast<int>(box.x0), line + static_cast<int>(box.x1), 1);
    }
  }
  return make_tensor(ElementType::float32, {1, raw_classes, scene_size.height, scene_size.width},
                     pixels);
}

std::array<double, 2> keypoint_of(const Box& box, int index) {
  return {box.x0 + (box.x1 - box.x0) * (index + 1) / 4,
          box.y0 + (box.y1 - box.y0) * (index == 1 ? 0.7 : 0.3)};
}

}  // namespace amble::test
