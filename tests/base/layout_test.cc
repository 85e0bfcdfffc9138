#include "base/layout.h"

#include <gtest/gtest.h>

#include <set>

#include "base/shape.h"
#include "base/tensor_spec.h"
#include "support/errors.h"

namespace amble {
namespace {

constexpr ElementType int8 = ElementType::int8;

TensorSpec blocked_spec() {
  const Shape shape = {1, 20, 2, 3};
  return checked({"t", int8, shape, {}, make_layout(int8, shape, "nchwc", {.block = 16})});
}

TEST(Layout, RowStrideMayExceedTheWidth) {
  const Layout layout = make_layout(int8, {1, 3, 4, 10}, "nhwc", {{{}, {}, {}, {0, 6}}});
  EXPECT_EQ(address_of(layout, {0, 0, 1, 0}), 48);
  EXPECT_EQ(layout.bytes, 192);
}

TEST(Layout, ChannelBlocks) {
  EXPECT_EQ(buffer_size(blocked_spec()), 192);
  EXPECT_EQ(address_of(blocked_spec().layout, {0, 17, 1, 2}), 177);
  EXPECT_ERROR(require_buffer(blocked_spec(), 120), "has 120 bytes, but its layout takes 192");
}

TEST(Layout, AlignedPlanes) {
  const Layout layout =
      make_layout(int8, {1, 20, 2, 3}, "nchwc", {.block = 16, .plane_alignment = 4});
  EXPECT_EQ(address_of(layout, {0, 16, 0, 0}), 8 * 16);
}

TEST(Layout, ChannelsInsideRows) {
  const LayoutOptions wide = {.padding = {{}, {}, {}, {0, 4}}};
  EXPECT_EQ(address_of(make_layout(int8, {1, 3, 2, 20}, "nhcw", wide), {0, 2, 1, 19}), 139);
  const Layout blocks = make_layout(int8, {1, 16, 2, 5}, "nhcwc", {.block = 8});
  EXPECT_EQ(address_of(blocks, {0, 9, 1, 3}), 80 + 40 + 24 + 1);
}

TEST(Layout, TilesStoreWideValuesInBytePlanes) {
  const Layout layout =
      make_tiled_layout(ElementType::bfloat16, {1, 2, 3, 33}, {{2, 3, 33}, true, true});
  EXPECT_EQ(layout.bytes, 576);
  EXPECT_EQ(address_of(layout, {0, 1, 1, 17}, 0), 321);
  EXPECT_EQ(address_of(layout, {0, 1, 1, 17}, 1), 337);
}

TEST(Layout, EdgeTilesAreShort) {
  // Tiles of 2x2, 2x1, 1x2 and 1x1 pixels take 32, 16, 16 and 16 bytes.
  const Shape shape = {2, 3, 3, 5};
  const TensorSpec spec =
      checked({"t", int8, shape, {}, make_tiled_layout(int8, shape, {{2, 2, 5}})});
  EXPECT_EQ(spec.layout.bytes, 160);
  EXPECT_EQ(address_of(spec.layout, {0, 1, 2, 4}), 32 + 9);
  EXPECT_EQ(address_of(spec.layout, {1, 2, 2, 1}), 80 + 64 + 1);
  EXPECT_EQ(sample_stride(spec), 80);
  std::set<std::int64_t> addresses;
  for (int i = 0; i < 90; ++i) addresses.insert(address_of(spec.layout, unravel(i, shape)));
  EXPECT_EQ(addresses.size(), 90);
}

TEST(TensorSpec, ViewsKeepAddresses) {
  const TensorSpec part = checked(sliced(blocked_spec(), {0, 14, 1, 1}, {1, 19, 2, 3}));
  EXPECT_EQ(address_of(part.layout, {0, 3, 0, 1}), 177);
  EXPECT_EQ(address_of(transposed(blocked_spec(), {0, 2, 3, 1}).layout, {0, 1, 2, 17}), 177);
}

TEST(TensorSpec, RefusesWhatAKernelCouldNotTrust) {
  TensorSpec spec = blocked_spec();
  spec.layout.bytes = 170;
  EXPECT_ERROR(checked(spec), "reaches past its buffer");
  spec = blocked_spec();
  spec.layout.regions[0].axes[1].extent = 19;
  EXPECT_ERROR(checked(spec), "leaves elements out");
  spec = blocked_spec();
  spec.quantization.scales = {0};
  EXPECT_ERROR(checked(spec), "finite and positive");
  spec.quantization.scales = {1, 2};
  EXPECT_ERROR(checked(spec), "2 scales");
  EXPECT_ERROR(make_layout(int8, {1, 2, 3, 4}, "nhw"), "does not fit");
}

TEST(TensorSpec, AnEmptyAxisExcusesNothing) {
  EXPECT_EQ(element_count({3, 0, 5}), 0);
  EXPECT_ERROR(element_count({0, std::int64_t{1} << 40, std::int64_t{1} << 40}), "past the limit");
  const TensorSpec empty = {.shape = {2, 0}, .layout = {{Region{}}, -5}};
  EXPECT_EQ(buffer_size(checked(empty)), 0);
  EXPECT_EQ(transposed(empty, {1, 0}).shape, (Shape{0, 2}));
}

}  // namespace
}  // namespace amble
