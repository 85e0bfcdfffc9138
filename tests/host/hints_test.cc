// Gates that scan a sum or a maximum which the device has computed, with its own rounding.
#include "host/bound/hints.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/element.h"
#include "base/tensor_spec.h"
#include "host/bound/gate.h"
#include "host/bound/hint_evidence.h"
#include "host/program/builder.h"
#include "support/raw_frame.h"

namespace amble {
namespace {

using host::GateHint;

constexpr int hinted_classes = 9;
constexpr int hinted_rows = 5 * 13;

// A gate on the scores sigmoid(x), or x, of the first tensor.
host::Gate hinted_gate(const std::vector<TensorSpec>& tensors, const GateHint& hint, bool logits) {
  host::Builder builder;
  const host::Index rows = builder.indices().intern(host::counting(hinted_rows));
  host::ByRole<std::vector<host::Value>> columns;
  for (std::int64_t label = 0; label < hinted_classes; ++label) {
    const host::Value x = builder.load(0, rows + label * hinted_rows);
    columns[host::Role::scores].push_back(logits ? builder.apply(kernels::Op::sigmoid, x) : x);
  }
  const host::BoundInput input = {tensors[0], 0, host::bind_hint(tensors[0], {&hint, 1}, tensors)};
  return host::Gate(
      host::bind_segment(builder.finish(host::counting(hinted_rows), columns), {&input, 1}));
}

// A device with random types, ranges and habits of rounding.
class RandomDevice {
 public:
  explicit RandomDevice(unsigned seed) : random_(seed) {
    logits = chance(2);
    hint = {.maxima = "bound", .tensor = "scores"};
    if (chance(2)) hint.kind = GateHint::Kind::sum;
    hint.of_sigmoids = logits && (hint.kind == GateHint::Kind::sum || chance(2));
    if (chance(2)) hint.limit = static_cast<float>(between(0.5, 1.5));
    if (chance(4)) hint.slack = static_cast<float>(between(0, 0.05));
    rounds_first_ = chance(2);
    truncates_ = chance(2);
    const TensorSpec scores = tensor("scores", hinted_classes, logits);
    tensors = {scores, tensor("bound", 1, logits && !hint.of_sigmoids)};
  }

  // Each element is high once in `rarity`, unless its class is the `absent` one.
  test::RawFrame frame(unsigned rarity = 60, int absent = -1) {
    test::RawFrame raw(tensors);
    std::vector<double> values(std::size_t{hinted_classes} * hinted_rows);
    for (int i = 0; i < std::ssize(values); ++i) {
      const bool is_high = chance(rarity) && i / hinted_rows != absent;
      const double logit = is_high ? between(-4, 5) : between(-20, -7);
      values[i] = logits ? logit : sigmoid(logit);
      raw.set(0, i, code_for(tensors[0], values[i], false));
    }
    if (rounds_first_) values = to_doubles(raw.values(0));
    for (int row = 0; row < hinted_rows; ++row) {
      double bound = hint.kind == GateHint::Kind::sum ? 0 : -INFINITY;
      for (int i = row; i < std::ssize(values); i += hinted_rows) {
        if (i / hinted_rows == ignored_class) continue;
        const double term =
            hint.of_sigmoids ? std::min(sigmoid(values[i]), sigmoid_limit) : values[i];
        bound = hint.kind == GateHint::Kind::sum ? bound + term : std::max(bound, term);
      }
      bound = std::min<double>(bound * factor, hint.limit) - hint.slack;
      raw.set(1, row, code_for(tensors[1], bound, truncates_));
    }
    return raw;
  }

  static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

  bool logits = false;
  GateHint hint;
  std::vector<TensorSpec> tensors;
  // Ways in which its output can fail to be the bound that the hint says.
  int ignored_class = -1;
  double factor = 1;
  double sigmoid_limit = 1;

 private:
  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  double between(double low, double high) { return low + (high - low) * (random_() % 1000) / 1000; }

  // The range may be too narrow at either end, as calibration on a few photos leaves it.
  TensorSpec tensor(const std::string& name, int channels, bool for_logits) {
    const auto type = static_cast<ElementType>(random_() % (chance(3) ? 8 : 2));
    TensorSpec spec = {name, type, {1, channels, 5, 13}};
    const CodeRange codes = code_range(type);
    const double low = for_logits ? between(-9, -2.5) : between(-1, 0) * (chance(3) ? 1 : 0);
    const double high = for_logits ? between(0, 6) : between(0.3, channels == 1 ? 3 : 1);
    if (!is_floating(type)) {
      const double step = (high - low) / std::min(codes.highest - codes.lowest, 65535.0);
      const double zero = std::round(std::max(codes.lowest, -32768.0) - low / step);
      spec.quantization = {{static_cast<float>(step)}, {static_cast<std::int32_t>(zero)}};
    }
    return checked(test::in_device_layout(spec, random_()));
  }

  static double code_for(const TensorSpec& spec, double value, bool truncates) {
    if (is_floating(spec.type)) return value;
    const double code = value / spec.quantization.scales[0] + spec.quantization.zero_points[0];
    const CodeRange codes = code_range(spec.type);
    return std::clamp(truncates ? std::floor(code) : std::round(code), codes.lowest, codes.highest);
  }

  std::mt19937 random_;
  bool rounds_first_ = false;  // The bound is computed from the scores' codes.
  bool truncates_ = false;
};

// Each of the higher scores, and a few of the lowest, is just above one of the thresholds tried.
void expect_no_row_dropped(host::Gate& gate, const test::RawFrame& raw, bool logits) {
  const std::array bytes = {raw.buffers()[0].data(), raw.buffers()[1].data()};
  const std::vector<double> values = to_doubles(raw.values(0));
  for (int i = 0; i < std::ssize(values); ++i) {
    const double score = logits ? RandomDevice::sigmoid(values[i]) : values[i];
    if (score <= 0 || (score < 0.01 && i % 200 != 0)) continue;
    const auto threshold = static_cast<float>(score * (1 - 1e-5));
    ASSERT_TRUE(std::ranges::binary_search(gate.survivors({bytes}, threshold), i % hinted_rows))
        << "element " << i;
  }
}

bool scans_the_bound(const host::Gate& gate) {
  return gate.explain(0.25f).find("'bound'") != std::string::npos;
}

TEST(HintedGate, NeverDropsARowThatPasses) {
  int hinted = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    RandomDevice device(seed);
    host::Gate gate = hinted_gate(device.tensors, device.hint, device.logits);
    expect_no_row_dropped(gate, device.frame(), device.logits);
    hinted += scans_the_bound(gate) ? 1 : 0;
  }
  EXPECT_GT(hinted, 100);
}

host::SeenOutput seen_output(const test::RawFrame& raw, int tensor) {
  return {raw.tensors()[tensor], raw.buffers()[tensor]};
}

std::optional<GateHint> established_by(const test::RawFrame& raw) {
  return host::established_hint(seen_output(raw, 0), seen_output(raw, 1));
}

TEST(HintEvidence, OfOneFrameGivesAGateThatHoldsForOthers) {
  int established = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    RandomDevice device(seed);
    const test::RawFrame photo = device.frame(12);
    EXPECT_FALSE(host::contradicts(device.hint, seen_output(photo, 0), seen_output(photo, 1)));
    const std::optional<GateHint> hint = established_by(photo);
    if (!hint) continue;
    ++established;
    host::Gate gate = hinted_gate(device.tensors, *hint, device.logits);
    expect_no_row_dropped(gate, device.frame(), device.logits);
  }
  EXPECT_GT(established, 30);
}

TEST(HintEvidence, EstablishesNoOutputThatLeavesOutAClassOrShrinksTheScores) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    RandomDevice device(seed);
    device.ignored_class = static_cast<int>(seed % hinted_classes);
    EXPECT_FALSE(established_by(device.frame(12)));
    EXPECT_FALSE(established_by(device.frame(12, device.ignored_class)));
    device.ignored_class = -1;
    device.factor = seed % 2 == 0 ? 0.7 : 1.0 / hinted_classes;
    EXPECT_FALSE(established_by(device.frame(12)));
  }
}

TEST(UnconfirmedGate, IsUsedOnlyIfTheDeviceDoesNotClipItsSigmoids) {
  int confirmed = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    RandomDevice device(seed / 2);
    if (!device.hint.of_sigmoids) continue;
    device.hint.unconfirmed = true;
    device.sigmoid_limit = seed % 2 == 0 ? 1 : 0.1;
    host::Gate gate = hinted_gate(device.tensors, device.hint, true);
    for (int number = 0; number < 12; ++number) {
      const test::RawFrame raw = device.frame();
      const std::array bytes = {raw.buffers()[0].data(), raw.buffers()[1].data()};
      const std::span<const std::int32_t> rows = gate.survivors({bytes}, 0.25f);
      const std::vector<double> logits = to_doubles(raw.values(0));
      for (int i = 0; i < std::ssize(logits); ++i) {
        if (RandomDevice::sigmoid(logits[i]) < 0.2501) continue;
        ASSERT_TRUE(std::ranges::binary_search(rows, i % hinted_rows)) << "element " << i;
      }
    }
    const bool waits = gate.explain(0.25f).find("confirmed") != std::string::npos;
    confirmed += seed % 2 == 0 && scans_the_bound(gate) && !waits ? 1 : 0;
  }
  EXPECT_GT(confirmed, 8);
}

class SumGate : public testing::Test {
 protected:
  std::vector<TensorSpec> tensors = {
      checked({"scores", ElementType::int8, {1, hinted_classes, 5, 13}, {{0.003f}, {-128}}}),
      checked({"sums", ElementType::uint8, {1, 1, 5, 13}, {{1 / 255.0f}}})};
  GateHint hint = {.maxima = "sums", .tensor = "scores", .kind = GateHint::Kind::sum, .limit = 1};
};

TEST_F(SumGate, ScansTheSumUnlessItsRoundingCouldHideAScore) {
  const host::Gate gate = hinted_gate(tensors, hint, false);
  EXPECT_THAT(gate.explain(0.25f), testing::HasSubstr("1 byte a row of 'sums' from code 62 up"));
  EXPECT_THAT(gate.explain(0.001f), testing::HasSubstr("9 bytes a row of 'scores'"));
}

TEST_F(SumGate, GivesWayToTheScoresWhereManySumsPass) {
  test::RawFrame raw(tensors);
  raw.fill(0, -100);
  raw.fill(1, 193);
  raw.set(0, 7, 0);
  raw.set(1, 7, 255);
  const std::array bytes = {raw.buffers()[0].data(), raw.buffers()[1].data()};
  host::Gate gate = hinted_gate(tensors, hint, false);
  EXPECT_THAT(gate.survivors({bytes}, 0.25f), testing::ElementsAre(7));
}

TEST_F(SumGate, IsNotUsedWithoutItsNameOrItsScaleOrTheLogitsThatItExpects) {
  const auto is_used = [&] { return host::bind_hint(tensors[0], {&hint, 1}, tensors) != nullptr; };
  EXPECT_TRUE(is_used());
  hint.of_sigmoids = true;
  EXPECT_FALSE(is_used());
  hint.of_sigmoids = false;
  tensors[1].name = "other";
  EXPECT_FALSE(is_used());
  tensors[1].name = "sums";
  tensors[1].quantization = {};
  EXPECT_FALSE(is_used());
}

}  // namespace
}  // namespace amble
