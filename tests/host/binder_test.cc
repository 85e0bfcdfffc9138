// Which described tensor is which wanted one, and where its elements lie.

#include "host/binding/binder.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/layout.h"
#include "base/tensor_spec.h"
#include "host/binding/match.h"
#include "support/errors.h"

namespace amble {
namespace {

using host::NamedShape;
using ::testing::ElementsAre;

TensorSpec codes(const std::string& name, const Shape& shape, float scale = 0.1f, int zero = 0) {
  return {name, ElementType::int8, shape, {{scale}, {zero}}};
}

std::vector<int> matched(const std::vector<NamedShape>& wanted,
                         const std::vector<TensorSpec>& offered, const host::Clues& clues = {}) {
  std::vector<int> places;
  for (const host::Match& match : host::match_tensors(wanted, offered, clues)) {
    places.push_back(match.tensor);
  }
  return places;
}

std::int64_t address(const host::Binding& binding, int input, const Shape& coordinates) {
  return address_of(binding.samples[input].layout, coordinates);
}

const std::vector<NamedShape> heads = {{"box", {1, 4, 6, 6}}, {"cube", {1, 6, 6, 6}}};

TEST(Binder, EveryOrderOfUnnamedTensorsGivesOneAnswer) {
  const std::vector<NamedShape> wanted = {
      {"a", {1, 4, 8, 8}}, {"b", {1, 20, 8, 8}}, {"c", {1, 4, 2, 2}}, {"d", {1, 20, 2, 2}}};
  const std::vector<Shape> reported = {{1, 8, 8, 16}, {1, 8, 8, 32}, {1, 2, 2, 16}, {1, 2, 2, 32}};
  std::vector<int> order = {0, 1, 2, 3};
  do {
    std::vector<TensorSpec> offered(4);
    for (int i = 0; i < 4; ++i) offered[order[i]] = codes("", reported[i]);
    EXPECT_EQ(matched(wanted, offered), order);
  } while (std::ranges::next_permutation(order).found);
}

TEST(Binder, ACubeIsReadAsTheOtherTensorsAre) {
  const TensorSpec cube = codes("cube", {1, 6, 6, 6});
  const Shape element = {0, 1, 2, 3};
  EXPECT_EQ(address(host::bind_tensors(heads, {codes("box", {1, 4, 6, 6}), cube}), 1, element),
            1 * 36 + 2 * 6 + 3);
  EXPECT_EQ(address(host::bind_tensors(heads, {codes("box", {1, 6, 6, 4}), cube}), 1, element),
            2 * 36 + 3 * 6 + 1);

  TensorSpec stated = cube;
  stated.layout = make_layout(cube.type, cube.shape, "NHWC");
  EXPECT_EQ(address(host::bind_tensors(heads, {codes("box", {1, 6, 6, 4}), stated}), 1, element),
            2 * 36 + 3 * 6 + 1);
}

TEST(Binder, ACubeAmongBothOrdersIsRefused) {
  std::vector<NamedShape> wanted = heads;
  wanted.push_back({"more", {1, 5, 6, 6}});
  const std::vector<TensorSpec> offered = {codes("box", {1, 6, 6, 4}), codes("cube", {1, 6, 6, 6}),
                                           codes("more", {1, 5, 6, 6})};
  EXPECT_ERROR(host::bind_tensors(wanted, offered), "first or last");
}

TEST(Binder, PaddingFollowsFromAPhysicalShape) {
  const std::vector<NamedShape> wanted = {{"t", {1, 20, 3, 5}}};
  const auto address_in = [&](const TensorSpec& reported) {
    const host::Binding binding = host::bind_tensors(wanted, {reported});
    EXPECT_EQ(binding.samples[0].shape, wanted[0].shape);
    return address(binding, 0, {0, 17, 2, 4});
  };
  EXPECT_EQ(address_in(codes("", {1, 3, 5, 32})), (2 * 5 + 4) * 32 + 17);
  EXPECT_EQ(address_in(codes("", {1, 3, 8, 32})), (2 * 8 + 4) * 32 + 17);
  EXPECT_EQ(address_in(codes("", {1, 20, 3, 8})), (17 * 3 + 2) * 8 + 4);
  EXPECT_EQ(address_in(codes("", {1, 2, 3, 5, 16})), (15 + 2 * 5 + 4) * 16 + 1);
  EXPECT_EQ(address_in(codes("", {1, 4, 3, 5, 8})), (30 + 2 * 5 + 4) * 8 + 1);
  // Planes of 15 pixels that take the room of 16.
  const TensorSpec strided = make_spec(
      {.type = ElementType::int8, .shape = {1, 2, 3, 5, 16}, .strides = {512, 256, 80, 16, 1}});
  EXPECT_EQ(address_in(strided), (16 + 2 * 5 + 4) * 16 + 1);
  EXPECT_EQ(buffer_size(strided), 512);

  EXPECT_ERROR(host::bind_tensors(wanted, {codes("t", {1, 3, 5, 21})}), "does not fit");
  EXPECT_ERROR(host::bind_tensors(wanted, {codes("", {1, 4, 5, 20})}), "no tensor has");
}

TEST(Binder, APhysicalShapeMayHoldABatch) {
  const host::Binding binding =
      host::bind_tensors(std::vector<NamedShape>{{"t", {1, 3, 2, 2}}}, {codes("", {4, 2, 2, 8})});
  EXPECT_EQ(binding.batch, 4);
  EXPECT_THAT(binding.views[0].shape, ElementsAre(4, 3, 2, 2));
  EXPECT_EQ(sample_stride(binding.views[0]), 32);
}

TEST(Binder, PaddingThatMakesShapesEqualIsATie) {
  const std::vector<NamedShape> wanted = {{"box", {1, 64, 2, 2}}, {"points", {1, 51, 2, 2}}};
  EXPECT_ERROR(matched(wanted, {codes("x", {1, 2, 2, 64}), codes("y", {1, 2, 2, 64})}),
               "which of 'x' (int8 1x2x2x64), 'y'");
}

TEST(Binder, EqualShapesNeedEvidence) {
  const Shape shape = {1, 4, 2, 3};
  const std::vector<NamedShape> wanted = {{"box", shape}, {"logits", shape}};
  const TensorSpec positive = codes("p", shape, 0.1f, -100);
  const TensorSpec negative = codes("n", shape, 0.1f, 100);
  const TensorSpec probable = codes("q", shape, 1 / 255.0f, -128);
  EXPECT_ERROR(matched(wanted, {positive, negative}), "ambiguous");
  EXPECT_THAT(matched(wanted, {negative, positive}, {.chosen = {{"n", "logits"}}}),
              ElementsAre(1, 0));
  EXPECT_THAT(matched(wanted, {probable, positive}, {.scores = {"logits"}}), ElementsAre(1, 0));

  const host::Clues in_order = {.order = true, .scores = {"logits"}};
  EXPECT_THAT(matched(wanted, {positive, negative}, in_order), ElementsAre(0, 1));
  EXPECT_ERROR(matched(wanted, {negative, positive}, in_order), "contradict their order");
}

TEST(Binder, AnInputBindsWhateverItsName) {
  const TensorSpec wanted = {.name = "images", .shape = {1, 3, 4, 6}};
  const TensorSpec bound = host::bind_input(wanted, codes("input.1", {1, 4, 8, 4}));
  EXPECT_EQ(bound.shape, wanted.shape);
  EXPECT_EQ(address_of(bound.layout, {0, 2, 1, 5}), (8 + 5) * 4 + 2);
  EXPECT_ERROR(host::bind_input(wanted, codes("input.1", {1, 5, 6, 3})), "does not fit");
}

TEST(Description, ASizeThatShowsOmittedPaddingIsRefused) {
  TensorDescription described = {
      .name = "t", .type = ElementType::int8, .shape = {1, 20, 3, 5}, .order = "nhwc"};
  const auto with_bytes = [&](std::int64_t bytes) {
    described.bytes = bytes;
    return make_spec(described);
  };
  EXPECT_EQ(buffer_size(with_bytes(300)), 300);
  EXPECT_EQ(buffer_size(with_bytes(1000)), 1000);
  EXPECT_ERROR(with_bytes(299), "takes 300");
  EXPECT_ERROR(with_bytes(15 * 32), "padding that the description leaves out");
  EXPECT_ERROR(with_bytes(3 * 8 * 20), "padding that the description leaves out");
  EXPECT_ERROR(with_bytes(1200), "a wider type");
}

TEST(Description, StridesCountBytes) {
  EXPECT_ERROR(make_spec({.name = "t", .shape = {1, 2, 3}, .strides = {6, 3, 1}}), "in bytes");
  EXPECT_ERROR(make_spec({.shape = {1, 2}, .order = "nc", .strides = {8, 4}}), "no order");
  EXPECT_EQ(buffer_size(make_spec({.shape = {1, 2, 3}, .strides = {32, 16, 4}})), 32);
}

}  // namespace
}  // namespace amble
