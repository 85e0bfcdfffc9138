#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/element.h"
#include "base/error.h"
#include "fuse/tails.h"
#include "host/decode/stored_decoder.h"

namespace amble {
namespace {

using test::fixture_size;

graph::Graph segmenter(const std::string& nodes) {
  return test::tail_from(text(R"((float[1, 3, 16, 24] x) => (float[1, 3, 64, 96] y)
      <float[4] scales = {{1, 1, 4, 4}}> {{ {} }})",
                              nodes));
}

TEST(Planes, AStoredProgramGivesEachPlaneItsOwnRegion) {
  const graph::Graph tail =
      segmenter(R"(big = Resize<mode = "linear">(x, , scales) y = Sigmoid(big))");
  const Task task = {.kind = TaskKind::segment, .independent_planes = true};
  const test::RawFrame frame = test::random_frame(test::float_inputs(tail), -3, 3);
  Decoder decoder = host::stored_decoder(fuse::stored_row_program(tail, task).value(),
                                         frame.tensors(), task, fixture_size);
  const Results results = frame.decoded_by(decoder, {.conf = 0.6f});

  const std::vector<double> likely = to_doubles(test::dense_outputs(tail, frame)[0]);
  const std::map<int, std::int64_t> areas = region_areas(results);
  const int area = fixture_size.width * fixture_size.height;
  for (int plane = 0; plane < 3; ++plane) {
    const auto own = std::span(likely).subspan(static_cast<std::size_t>(plane) * area, area);
    EXPECT_NEAR(areas.at(plane), std::ranges::count_if(own, [](double p) { return p > 0.6; }), 1);
    const std::vector<std::uint32_t> runs = region_run_lengths(results, plane);
    std::int64_t set = 0;
    for (std::size_t i = 1; i < runs.size(); i += 2) set += runs[i];
    EXPECT_EQ(set, areas.at(plane));
  }
  EXPECT_GT(areas.at(0), std::ranges::count(results.class_map, 0)) << "the planes should overlap";
}

TEST(Planes, ASigmoidIsSeenThroughMovementOnly) {
  const auto ends_in_sigmoid = [](const std::string& nodes) {
    return fuse::ends_in_sigmoid(segmenter(nodes), {.kind = TaskKind::segment});
  };
  EXPECT_TRUE(ends_in_sigmoid("big = Resize(x, , scales) y = Sigmoid(big)"));
  EXPECT_TRUE(ends_in_sigmoid("small = Sigmoid(x) y = Resize(small, , scales)"));
  EXPECT_FALSE(ends_in_sigmoid("y = Resize(x, , scales)"));
  EXPECT_FALSE(
      ends_in_sigmoid("gate = Sigmoid(x) small = Mul(x, gate) y = Resize(small, , scales)"));
}

}  // namespace
}  // namespace amble
