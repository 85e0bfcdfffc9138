#include "kernels/lanes.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "base/element.h"
#include "host/program/bounds.h"
#include "support/instruction_sets.h"

namespace amble {
namespace {

using host::Bounds;
using kernels::Op;

using Workspace = std::array<float, 4 * kernels::lane_count>;

constexpr kernels::Operand in_register(int number) {
  return {number * kernels::lane_count, -1};
}

void run(kernels::Step step, int rows, Workspace& workspace) {
  std::vector<std::int32_t> numbers(rows);
  step.out = 3 * kernels::lane_count;
  kernels::run_steps({&step, 1}, {}, numbers, workspace.data());
}

float any_number(std::mt19937& random) {
  constexpr std::array<float, 14> special = {0,  -0.0f, 1,    -1,     0.5f, 2.5f,     88.5f,
                                             89, -100,  -200, 1e-40f, NAN,  INFINITY, -INFINITY};
  if (random() % 4 == 0) return special[random() % special.size()];
  return std::ldexp(static_cast<float>(random() % 20001) / 10000 - 1,
                    static_cast<int>(random() % 12) - 4);
}

std::vector<Op> computed_ops() {
  std::vector<Op> ops;
  for (int op = 0; op < static_cast<int>(Op::count); ++op) {
    if (kernels::operand_count(static_cast<Op>(op)) > 0) ops.push_back(static_cast<Op>(op));
  }
  return ops;
}

kernels::Step computing(Op op) {
  return {.op = op, .a = in_register(0), .b = in_register(1), .c = in_register(2)};
}

void expect_close(float actual, float expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return;
  ASSERT_NEAR(actual, expected, std::abs(expected) * 5e-7 + 1e-38);
}

TEST(Lanes, EveryOperationFollowsItsScalarTwin) {
  test::for_each_instruction_set([] {
    std::mt19937 random(1);
    for (const Op op : computed_ops()) {
      for (const int rows : {1, 7, 8, 9, 63, 64, 64, 64}) {
        SCOPED_TRACE(static_cast<int>(op));
        Workspace w;
        for (float& number : w) number = any_number(random);
        run(computing(op), rows, w);
        for (int i = 0; i < rows; ++i) {
          expect_close(w[3 * kernels::lane_count + i],
                       kernels::evaluate(op, w[i], w[kernels::lane_count + i],
                                         w[2 * kernels::lane_count + i]));
        }
      }
    }
  });
}

TEST(Lanes, ExponentialsAreCloseOverTheirWholeRange) {
  test::for_each_instruction_set([] {
    for (const Op op : {Op::exp, Op::sigmoid}) {
      for (int first = -110; first < 110; ++first) {
        Workspace w = {};
        for (int i = 0; i < 56; ++i) w[i] = static_cast<float>(first + i / 56.0);
        run(computing(op), 56, w);
        for (int i = 0; i < 56; ++i) {
          expect_close(w[3 * kernels::lane_count + i], kernels::evaluate(op, w[i]));
        }
      }
    }
  });
}

TEST(Lanes, ResultsStayWithinTheirBounds) {
  test::for_each_instruction_set([] {
    std::mt19937 random(2);
    for (const Op op : computed_ops()) {
      for (int trial = 0; trial < 300; ++trial) {
        Workspace w = {};
        std::array<Bounds, 3> operands;
        for (int k = 0; k < 3; ++k) {
          const std::array<float, 3> values = {any_number(random), any_number(random),
                                               any_number(random)};
          operands[k] = host::hull(host::hull(Bounds::of(values[0]), Bounds::of(values[1])),
                                   Bounds::of(values[2]));
          for (int i = 0; i < kernels::lane_group; ++i) {
            w[k * kernels::lane_count + i] = values[random() % 3];
          }
        }
        run(computing(op), kernels::lane_group, w);
        const Bounds bounds = host::bounds_of(op, operands[0], operands[1], operands[2]);
        for (const float result :
             std::span(w).subspan(3 * kernels::lane_count, kernels::lane_group)) {
          ASSERT_TRUE(std::isnan(result) ? bounds.may_be_nan
                                         : bounds.lowest <= result && result <= bounds.highest)
              << "operation " << static_cast<int>(op) << " gave " << result << ", trial " << trial;
        }
      }
    }
  });
}

TEST(Lanes, DequantizesEveryTypeAtEveryPlaceInAWord) {
  test::for_each_instruction_set([] {
    std::mt19937 random(3);
    for (int trial = 0; trial < 400; ++trial) {
      const auto type = static_cast<ElementType>(trial % 8);
      const int offset = static_cast<int>(random() % (5 - element_size(type)));
      Workspace w;
      for (float& word : w) word = std::bit_cast<float>(static_cast<std::uint32_t>(random()));
      w[0] = std::bit_cast<float>(0xfc00u << (8 * offset));
      run({.kind = kernels::StepKind::dequantize,
           .type = type,
           .a = in_register(0),
           .offset = offset,
           .zero_point = -130,
           .scale = 0.5f},
          kernels::lane_count, w);
      for (int i = 0; i < kernels::lane_count; ++i) {
        const auto code =
            static_cast<float>(load_element(type, reinterpret_cast<std::byte*>(&w[i]) + offset));
        expect_close(w[3 * kernels::lane_count + i], (code + 130) * 0.5f);
      }
    }
  });
}

TEST(Lanes, BestColumnIsTheFirstHighestNumber) {
  test::for_each_instruction_set([] {
    std::vector<float> workspace(std::size_t{2} * kernels::lane_count);
    const std::array<std::int32_t, 2> places = {kernels::lane_count, 0};
    std::ranges::copy(std::array{0.5f, NAN, 0.1f, NAN, 0.9f, 0.9f}, &workspace[places[0]]);
    std::ranges::copy(std::array{0.5f, 0.6f, 0.7f, NAN, 0.2f, 0.9f}, &workspace[places[1]]);
    const std::array<float, kernels::lane_count> factor = {1, 1, 1, -1, 0.25f, 1};
    std::array<float, kernels::lane_count> scores = {};
    std::array<std::int32_t, kernels::lane_count> indices = {};
    const kernels::Columns columns = {workspace.data(), places};
    EXPECT_EQ(
        kernels::best_columns(columns, factor.data(), 5, 0.25f, scores.data(), indices.data()),
        0b00111);
    EXPECT_EQ(std::vector(indices.begin(), indices.begin() + 3), (std::vector{0, 1, 1}));
    EXPECT_EQ(scores[2], 0.7f);
  });
}

}  // namespace
}  // namespace amble
