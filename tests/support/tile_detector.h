#pragma once

#include <string>
#include <vector>

#include "graph/onnx_io.h"
#include "plan/plan.h"

namespace amble::test {

/// A whole model that cuts its 24 x 16 input into six tiles. Each is a box whose classes are red,
/// green and blue, scored by the tile's mean of that colour.
inline plan::Plan tile_detector() {
  const auto onnx = [](const std::string& graph) {
    return graph::serialize_graph(
        graph::parse_graph(R"(<ir_version: 9, opset_import: ["" : 18]>)" + graph, "test"));
  };
  const auto codes = [](const char* name, const Shape& shape) {
    return TensorSpec{name,
                      ElementType::int8,
                      shape,
                      {{1 / 255.0f}, {-128}},
                      make_layout(ElementType::int8, shape, "nhwc", {{{}, {0, 1}, {}, {}}})};
  };
  const std::string core = R"(
    core (float[1,3,16,24] image) => (float[1,3,2,3] means) {
      means = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(image)
    })";
  const std::string tail = R"(
    tail (float[1,3,2,3] means) => (float[1,7,6] rows)
        <int64[3] flat = {1, 3, 6},
         float[1,4,6] boxes = {0,8,16,0,8,16, 0,0,0,8,8,8, 8,16,24,8,16,24, 8,8,8,16,16,16}> {
      scores = Reshape(means, flat)
      rows = Concat<axis = 1>(boxes, scores)
    })";
  return {.name = "tiles",
          .tensors = {codes("image", {1, 3, 16, 24}),
                      codes("means", {1, 3, 2, 3}),
                      {.name = "rows", .shape = {1, 7, 6}}},
          .inputs = {"image"},
          .outputs = {"rows"},
          .stages = {{"core", plan::StageKind::device, {"image"}, {"means"}, "core.onnx", "onnx"},
                     {"tail", plan::StageKind::graph, {"means"}, {"rows"}, "tail.onnx"}},
          .files = {{"core.onnx", onnx(core)}, {"tail.onnx", onnx(tail)}},
          .preprocessing = Preprocessing{.size = {24, 16}},
          .task = Task{.kind = TaskKind::detect,
                       .boxes = "rows[0, 0:4, *]",
                       .box_format = BoxFormat::xyxy,
                       .scores = "rows[0, 4:7, *]"}};
}

/// A black 48 x 32 photo whose lower right tile is green.
inline Image green_corner() {
  static const std::vector<std::uint8_t> pixels = [] {
    std::vector<std::uint8_t> rgb(48 * 32 * 3);
    for (int i = 0; i < 48 * 32; ++i) rgb[3 * i + 1] = i % 48 >= 32 && i / 48 >= 16 ? 255 : 0;
    return rgb;
  }();
  return {PixelFormat::rgb, {48, 32}, {pixels.data()}};
}

}  // namespace amble::test
