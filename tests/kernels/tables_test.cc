// The steps that look codes up in a table, against plain loops.
#include "kernels/tables.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "support/instruction_sets.h"

namespace amble {
namespace {

using kernels::lane_count;
using kernels::StepKind;

// Rows of codes that end exactly where their buffer does, and a workspace of five registers.
class CodeRows {
 public:
  // A row's codes lie `code_stride` apart. Rows come in runs of eight that are `row_stride` apart.
  CodeRows(unsigned seed, int count, int codes, int row_stride, int code_stride)
      : random_(seed), rows_(count), addresses_(lane_count) {
    std::iota(rows_.begin(), rows_.end(), 0);
    const int gap = seed % 2 == 0 ? 0 : 3;
    for (int row = 0; row < lane_count; ++row) addresses_[row] = (row + row / 8 * gap) * row_stride;
    for (int code = 0; code < codes; ++code) offsets.push_back(code * code_stride);
    bytes_.resize(addresses_[count - 1] + offsets.back() + 1);
    for (std::byte& byte : bytes_) byte = static_cast<std::byte>(random_());
    for (float& value : values) value = std::exp(static_cast<float>(random_() % 2000) / 100 - 10);
  }

  // The steps find the addresses in the last register, which they may also write.
  void run(std::vector<kernels::Step> steps) {
    for (kernels::Step& step : steps) {
      step.a = {4 * lane_count, -1};
      step.may_adjoin = addresses_[1] == 1;
    }
    steps.back().out = 4 * lane_count;
    steps.insert(steps.begin(),
                 {.kind = StepKind::by_row, .out = 4 * lane_count, .data = addresses_.data()});
    const std::array<const std::byte*, 1> tensors = {bytes_.data()};
    kernels::run_steps(steps, {tensors}, rows_, workspace.data());
  }

  float value(int row, int code) const {
    return values[std::to_integer<int>(bytes_[addresses_[row] + offsets[code]])];
  }

  std::vector<std::int32_t> offsets;
  std::array<float, 256> values = {};
  std::array<float, std::size_t{5} * lane_count> workspace = {};

 private:
  std::mt19937 random_;
  std::vector<std::int32_t> rows_;
  std::vector<std::int32_t> addresses_;
  std::vector<std::byte> bytes_;
};

// Channels last, planes, and neither.
constexpr std::array<std::pair<int, int>, 3> row_and_code_strides = {{{70, 1}, {1, 99}, {3, 301}}};

TEST(Tables, GiveEachCodesFloatExactly) {
  test::for_each_instruction_set([] {
    unsigned seed = 0;
    for (const int count : {1, 7, 8, 9, 16, 23, 32, 40, 63, 64, 64}) {
      for (const auto& [row_stride, code_stride] : row_and_code_strides) {
        for (const StepKind first : {StepKind::look_up, StepKind::look_up_four}) {
          CodeRows rows(++seed / 2, count, 4, row_stride, code_stride);
          const kernels::CodeTable table(rows.values);
          std::vector<kernels::Step> steps;
          steps.reserve(4);
          for (int code = 0; code < 4; ++code) {
            steps.push_back({.kind = code == 0 ? first : StepKind::look_up,
                             .out = (code + 1) * lane_count,
                             .offset = rows.offsets[code],
                             .data = &table});
          }
          rows.run(steps);
          for (int i = 0; i < 4 * count; ++i) {
            ASSERT_EQ(rows.workspace[(i % 4 + 1) * lane_count + i / 4], rows.value(i / 4, i % 4))
                << "seed " << seed << ", element " << i;
          }
        }
      }
    }
  });
}

TEST(Tables, GiveTheMeanOfAnyNumberOfBins) {
  test::for_each_instruction_set([] {
    unsigned seed = 0;
    for (const int count : {1, 4, 5, 9, 64}) {
      for (const auto& [row_stride, code_stride] : row_and_code_strides) {
        for (const int bin_count : {2, 8, 16, 17, 32, 64}) {
          CodeRows rows(++seed, count, bin_count, row_stride, code_stride);
          std::vector<float> positions(bin_count);
          std::iota(positions.begin(), positions.end(), 0.5f);
          const kernels::CodeTable table(rows.values);
          const kernels::Bins bins = {&table, rows.offsets, positions};
          rows.run({{.kind = StepKind::mean_of_bins, .data = &bins}});
          for (int row = 0; row < count; ++row) {
            double moment = 0;
            double total = 0;
            for (int bin = 0; bin < bin_count; ++bin) {
              moment += double{rows.value(row, bin)} * positions[bin];
              total += rows.value(row, bin);
            }
            ASSERT_NEAR(rows.workspace[4 * lane_count + row], moment / total, 2e-6 * moment / total)
                << "seed " << seed << ", row " << row;
          }
        }
      }
    }
  });
}

}  // namespace
}  // namespace amble
