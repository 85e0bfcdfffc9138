#include "host/bound/gate.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "base/element.h"
#include "base/tensor_spec.h"
#include "host/bound/sheet_reader.h"
#include "host/program/builder.h"
#include "support/instruction_sets.h"
#include "support/raw_frame.h"

namespace amble {
namespace {

using host::ByRole;
using host::Gate;
using host::Role;
using host::Value;
using kernels::Frame;
using kernels::Op;

// Programs over one tensor [1, channels, height, width], with a row for each pixel.
class Program {
 public:
  explicit Program(const TensorSpec& spec)
      : rows_(spec.shape[2] * spec.shape[3]), bound_inputs_{{checked(spec)}} {
    std::iota(rows_.begin(), rows_.end(), 0);
  }

  Value channel(std::int64_t number) {
    return builder.load(0, builder.indices().intern(rows_) + number * rows());
  }
  int rows() const { return static_cast<int>(rows_.size()); }

  Gate gate(const ByRole<std::vector<Value>>& columns) const {
    return Gate(host::bind_segment(builder.finish(rows_, columns), bound_inputs_));
  }

  // Computed for every row, with no gate.
  std::vector<float> values(const Frame& frame, Value value) const {
    host::SheetReader reader(host::Sheet{rows(), {builder.finish(rows_, {{{{value}}}})}},
                             bound_inputs_);
    const std::span<const float> all = reader.read(frame);
    return {all.begin(), all.end()};
  }

  host::Builder builder;

 private:
  std::vector<std::int32_t> rows_;
  std::vector<host::BoundInput> bound_inputs_;
};

Value random_expression(std::mt19937& random, Program& program, int channels, int depth) {
  if (depth == 0) return program.channel(static_cast<int>(random() % channels));
  const auto operand = [&](bool may_be_fixed) {
    if (may_be_fixed && random() % 2 == 0) {
      return program.builder.constant(static_cast<float>(random() % 9) / 4 - 0.75f);
    }
    return random_expression(random, program, channels, static_cast<int>(random() % depth));
  };
  if (random() % 8 == 0) {
    const Value part = operand(false);
    const Value whole = program.builder.apply(Op::add, operand(true), part);
    return program.builder.apply(Op::mul, program.builder.apply(Op::div, part, whole),
                                 operand(false));
  }
  constexpr std::array usual = {Op::mul, Op::max, Op::sigmoid, Op::min};
  const int first = static_cast<int>(Op::neg);
  const Op op = random() % 2 == 0
                    ? usual[random() % usual.size()]
                    : static_cast<Op>(first + random() % (static_cast<int>(Op::count) - first));
  const Value a = operand(false);
  const Value b = kernels::operand_count(op) > 1 ? operand(true) : 0;
  const Value c = kernels::operand_count(op) > 2 ? operand(true) : 0;
  return program.builder.apply(op, a, b, c);
}

// Random bytes make NaN and infinities in the floating types, and every threshold is a score.
TEST(Gate, NeverDropsARowThatPasses) {
  test::for_each_instruction_set([] {
    int selective = 0;
    for (unsigned seed = 0; seed < 400; ++seed) {
      std::mt19937 random(seed);
      const int channels = 1 + static_cast<int>(random() % 40);
      TensorSpec spec = {"t", static_cast<ElementType>(random() % 8), {1, channels, 5, 11}};
      const double span = code_range(spec.type).highest - code_range(spec.type).lowest;
      if (!is_floating(spec.type)) {
        spec.quantization = {{static_cast<float>(12 / span)}, {static_cast<int>(random() % 200)}};
      }
      spec = test::in_device_layout(spec, random());
      const test::RawFrame raw({spec}, seed);
      const std::byte* bytes = raw.buffers()[0].data();
      const Frame frame = {{&bytes, 1}};

      Program program(spec);
      ByRole<std::vector<Value>> columns;
      for (unsigned i = random() % 3; i < 3; ++i) {
        columns[Role::scores].push_back(random_expression(random, program, channels, 3));
      }
      const Value factor = random() % 3 == 0 ? random_expression(random, program, channels, 1)
                                             : program.builder.constant(1);
      if (!program.builder.as_constant(factor)) columns[Role::objectness] = {factor};
      Gate gate = program.gate(columns);
      const std::vector<float> factors = program.values(frame, factor);
      for (const Value column : columns[Role::scores]) {
        const std::vector<float> scores = program.values(frame, column);
        const float threshold = std::nextafter(scores[seed % 55] * factors[seed % 55], -INFINITY);
        const std::span<const std::int32_t> survivors = gate.survivors(frame, threshold);
        selective += survivors.size() < scores.size() ? 1 : 0;
        for (int row = 0; row < program.rows(); ++row) {
          if (!(scores[row] * factors[row] > threshold)) continue;
          ASSERT_TRUE(std::ranges::binary_search(survivors, row))
              << "seed " << seed << ", row " << row;
        }
      }
    }
    EXPECT_GT(selective, 100);
  });
}

TEST(Gate, IsExactForOneByteAtEveryThreshold) {
  const TensorSpec spec = {"t", ElementType::int8, {1, 1, 8, 32}, {{0.1f}, {-130}}};
  test::RawFrame raw({spec});
  for (int row = 0; row < 256; ++row) raw.set(0, row, row - 128);
  const std::byte* bytes = raw.buffers()[0].data();
  Program program(spec);
  Gate gate = program.gate({{{{program.channel(0)}}}});
  for (int row = 0; row < 256; ++row) {
    const float value = static_cast<float>(row + 2) * 0.1f;
    EXPECT_EQ(gate.survivors({{&bytes, 1}}, value).size(), 255 - row);
    EXPECT_EQ(gate.survivors({{&bytes, 1}}, value - 0.05f).size(), 256 - row);
  }
}

TEST(Gate, ComparesTheLogitOfADifference) {
  const TensorSpec spec = {"t", ElementType::int8, {1, 2, 7, 37}, {{0.25f}}};
  const test::RawFrame raw({spec});
  const std::byte* bytes = raw.buffers()[0].data();
  const Frame frame = {{&bytes, 1}};
  Program program(spec);
  const Value logit = program.builder.apply(Op::sub, program.channel(1), program.channel(0));
  const Value score = program.builder.apply(Op::sigmoid, logit);
  test::for_each_instruction_set([&] {
    Gate gate = program.gate({{{{score}}}});
    const std::vector<float> scores = program.values(frame, score);
    for (const float own : scores) {
      const float threshold = std::nextafter(own, -1.0f);
      const std::span<const std::int32_t> survivors = gate.survivors(frame, threshold);
      for (int row = 0; row < program.rows(); ++row) {
        const bool survives = std::ranges::binary_search(survivors, row);
        ASSERT_TRUE(survives || scores[row] <= threshold);
        ASSERT_TRUE(!survives || scores[row] > 0.999f * threshold);
      }
    }
  });
}

TEST(Gate, ScansAProductOfFloatsThatAreMostlyProbabilities) {
  // Objectness, then two classes. All other rows hold 0.01, 1 and 0.
  const std::map<int, std::array<double, 3>> passing = {{3, {0.6, 0.1, 0.9}},
                                                        {20, {0.01, 0.5, 100}},
                                                        {21, {-1, -0.5, -2}},
                                                        {40, {50, 0.02, 0}},
                                                        {54, {0.01, INFINITY, 0}}};
  for (const ElementType type :
       {ElementType::float16, ElementType::bfloat16, ElementType::float32}) {
    for (unsigned layout = 0; layout < test::device_layout_count; ++layout) {
      const TensorSpec spec = test::in_device_layout({"t", type, {1, 3, 5, 11}}, layout);
      test::RawFrame raw({spec});
      for (int row = 0; row < 55; ++row) {
        const auto values = passing.contains(row) ? passing.at(row) : std::array{0.01, 1.0, 0.0};
        for (int channel = 0; channel < 3; ++channel) {
          raw.set(0, channel * 55 + row, values[channel]);
        }
      }
      const std::byte* bytes = raw.buffers()[0].data();
      Program program(spec);
      ByRole<std::vector<Value>> columns;
      columns[Role::objectness] = {program.channel(0)};
      columns[Role::scores] = {program.channel(1), program.channel(2)};
      Gate gate = program.gate(columns);
      const std::span<const std::int32_t> rows = gate.survivors({{&bytes, 1}}, 0.25f);
      EXPECT_EQ(std::vector(rows.begin(), rows.end()), (std::vector{3, 20, 21, 40, 54}));
    }
  }
}

TEST(Gate, TellsSmallInt32CodesApart) {
  for (const unsigned layout : {0, 1, 2, 4, 5, 6, 7}) {
    const TensorSpec spec =
        test::in_device_layout({"t", ElementType::int32, {1, 3, 8, 32}, {{0.5f}}}, layout);
    test::RawFrame raw({spec});
    raw.fill(0, -100000);
    const auto code_of = [](int row) { return (row - 128) * 37; };
    for (int row = 0; row < 256; ++row) raw.set(0, row % 3 * 256 + row, code_of(row));
    const std::byte* bytes = raw.buffers()[0].data();
    Program program(spec);
    Gate gate = program.gate({{{{program.channel(0), program.channel(1), program.channel(2)}}}});
    for (int first = 0; first < 256; ++first) {
      const float threshold = static_cast<float>(code_of(first) - 1) / 2;
      const std::span<const std::int32_t> rows = gate.survivors({{&bytes, 1}}, threshold);
      ASSERT_EQ(rows.size(), 256 - rows.front()) << "layout " << layout;
      ASSERT_LE(rows.front(), first);
      ASSERT_GE(rows.front(), first - std::abs(first - 128) / 4);
    }
  }
}

}  // namespace
}  // namespace amble
