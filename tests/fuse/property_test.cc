// Random tails, types, layouts, scales, thresholds and padding: fused against dense.
#include <gtest/gtest.h>

#include <cmath>

#include "base/element.h"
#include "base/shape.h"
#include "base/strings.h"
#include "fuse/tails.h"
#include "support/instruction_sets.h"

namespace amble::test {
namespace {

using graph::Graph;

class RandomCase {
 public:
  explicit RandomCase(unsigned seed) : random_(seed), seed_(seed) {}

  int below(int count) { return static_cast<int>(random_() % count); }
  double between(double lowest, double highest) {
    return lowest + (highest - lowest) * below(10000) / 10000;
  }

  // Each level is [1, anchors * columns, h, w]. A row has a box, an objectness, classes and a
  // keypoint.
  Graph tail() {
    const int anchors = 1 + below(3);
    std::vector<std::string> inputs;
    std::vector<std::string> levels;
    std::string nodes;
    int rows = 0;
    for (int level = below(3); level >= 0; --level) {
      const int height = 1 + below(6);
      const int width = 2 + below(9);
      rows += anchors * height * width;
      inputs.push_back(
          text("float[1,{},{},{}] in{}", anchors * (classes + 8), height, width, level));
      levels.push_back(text("flat{}", level));
      nodes += text(
          R"(shape{0} = Constant<value_ints = [1, {1}, {2}, -1]>() split{0} = Reshape(in{0}, shape{0})
                       turned{0} = Transpose<perm = [0, 2, {3}]>(split{0}) flat{0} = Reshape(turned{0}, keep) )",
          level, anchors, classes + 8, below(2) == 0 ? "1, 3" : "3, 1");
    }
    std::vector<std::string> grid;
    grid.reserve(rows);
    for (int row = 0; row < rows; ++row) grid.push_back(text("{}", below(40)));
    return tail_from(text(R"(({}) => (float[1,?,?] out) {{
        keep = Constant<value_ints = [0, 0, -1]>() {} all = Concat<axis = 2>({})
        parts = Constant<value_ints = [2, 2, 1, {}, 3]>() xy, wh, obj, cls, point = Split<axis = 1>(all, parts)
        grid = Constant<value = float[{}] {{{}}}>() k = Constant<value_float = 0.4>()
        centre = Add(xy, grid) soft = Softplus(wh) size = Add(soft, grid) factor = Sigmoid(obj) {}
        out = Concat<axis = 1>(centre, size, factor, scores, point) }})",
                          join(inputs), nodes, join(levels), classes, rows, join(grid), scores()));
  }

  std::vector<TensorSpec> tensors(const Graph& tail) {
    std::vector<TensorSpec> specs = float_inputs(tail);
    for (TensorSpec& spec : specs) {
      spec.type = static_cast<ElementType>(below(2) == 0 ? below(2) : below(8));
      const CodeRange range = code_range(spec.type);
      const double codes = std::min(range.highest - range.lowest, 1e6);
      const std::int64_t count = below(4) == 0 ? spec.shape[1] : 1;
      for (int i = 0; i < count && !is_floating(spec.type); ++i) {
        spec.quantization.scales.push_back(static_cast<float>(between(6, 14) / codes));
        const double lowest = std::max(range.lowest, -1e5);
        spec.quantization.zero_points.push_back(
            static_cast<int>(lowest + codes * between(0.4, 1.05)));
      }
      spec = in_device_layout(spec, random_());
    }
    return specs;
  }

  // A few distinct values make many ties. ONNX Runtime's softmax does not define NaN and infinity.
  RawFrame frame(const std::vector<TensorSpec>& specs) {
    RawFrame result(specs, seed_);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      const Quantization& q = specs[i].quantization;
      for (std::int64_t element = 0; element < element_count(specs[i].shape); ++element) {
        double value = below(30) == 0 ? below(9) * 0.4 : between(-6, -1);
        if (q.scales.empty() && special_values_ && below(60) == 0) {
          value = std::array{NAN, INFINITY, -INFINITY}[below(3)];
        }
        result.set(i, element, q.scales.empty() ? value : value / q.scales[0] + q.zero_points[0]);
      }
    }
    return result;
  }

  DecodeOptions options() {
    DecodeOptions result = {.conf = static_cast<float>(below(6) == 0 ? 0 : between(0.02, 0.8)),
                            .iou = static_cast<float>(between(0.1, 0.9)),
                            .multi_label = below(4) == 0,
                            .class_agnostic = below(4) == 0,
                            .max_detections = below(2) == 0 ? 10 : 40};
    if (below(4) == 0 && classes > 1) result.class_conf = {0.9f, 0.05f};
    if (below(4) == 0) result.classes = {0, below(classes)};
    return result;
  }

 private:
  std::string scores() {
    const std::vector<std::string> choices = {
        "scores = Sigmoid(cls)",
        "scores = Identity(cls)",
        "s = Sigmoid(cls) p = Mul(s, factor) scores = Sqrt(p)",
        "m = Mul(cls, k) scores = Sin(m)",
        "n = Neg(cls) m = Mul(n, k) scores = Tanh(m)",
        "m = Mul(cls, k) scores = Log(m)",
        "m = Max(cls, obj) scores = Sigmoid(m)",
        "s = Sigmoid(cls) g = Less(grid, k) scores = Where(g, factor, s)",
        "scores = Softmax<axis = 1>(cls)",
    };
    const std::size_t choice = below(static_cast<int>(choices.size()));
    special_values_ = choice + 1 < choices.size();
    return choices[choice];
  }

  std::mt19937 random_;
  unsigned seed_;
  bool special_values_ = false;

 public:
  const int classes = std::array{1, 2, 3, 17, 37}[below(5)];
  const bool objectness = below(2) == 0;
};

TEST(Property, FusedEqualsDense) {
  int compared = 0;
  std::size_t detections = 0;
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomCase random(seed);
    const Graph tail = random.tail();
    const RawFrame frame = random.frame(random.tensors(tail));
    std::vector<DenseRow> rows = rows_of(dense_outputs(tail, frame)[0], random.classes, true);
    for (DenseRow& row : rows) row.objectness = random.objectness ? row.objectness : 1;
    const Task task = {.kind = TaskKind::detect,
                       .boxes = "out[0, :4, *]",
                       .scores = "out[0, 5:-3, *]",
                       .objectness = random.objectness ? "out[0, 4, *]" : "",
                       .keypoints = "out[0, -3:, *]"};
    Decoder decoder = fuse::make_decoder(tail, frame.tensors(), task, fixture_size, Engine::fused);
    for (int call = 0; call < 4; ++call) {
      const DecodeOptions options = random.options();
      const Reference reference = detect_densely(rows, options);
      if (reference.borderline) continue;
      ++compared;
      detections += reference.detections.size();
      for_each_instruction_set(
          [&] { expect_detections(frame.decoded_by(decoder, options), reference); });
    }
  }
  EXPECT_GT(compared, 400);
  EXPECT_GT(detections, 3500);
}

}  // namespace
}  // namespace amble::test
