#include "compile/split/partition.h"

#include <gmock/gmock.h>

#include <map>
#include <ranges>

#include "base/layout.h"
#include "base/strings.h"
#include "compile/prepare/prepared_model.h"
#include "compile/quantize/logits.h"
#include "compile/split/min_cut.h"
#include "compile/target/condition_words.h"
#include "compile/target/facts.h"
#include "graph/edit.h"
#include "models.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

using compiler::Flow;
using compiler::Partition;
using compiler::Target;
using graph::Graph;

using test::model_from;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Target own_target(const std::string& members) {
  return compiler::read_target(json::Json::parse(test::profile(members), "own"));
}

// Each stage's outputs, with those of a device in brackets.
std::string outline(const Graph& graph, const Partition& stages) {
  std::vector<std::string> words;
  for (const compiler::Part& part : split(Flow(graph), stages)) {
    const std::string outputs = join(part.graph.outputs, ",");
    words.push_back(part.on_device ? "[" + outputs + "]" : outputs);
  }
  return join(words, " ");
}

TEST(Condition, ComparesListsItemByItem) {
  const compiler::Facts facts = {{"kernel", {3.0, 5.0}}, {"mode", {"linear"}}, {"absent", {}}};
  for (const char* met :
       {"kernel <= 5", "kernel == [3, 5]", "kernel != 3", "kernel in [1, 3, 5]",
        "kernel[1] - kernel[0] * 2 == -1", "ceil(kernel / 2) == [2, 3]", "kernel % 2",
        "mode in ['nearest', 'linear']", "(absent || kernel > 2) && mode == 'linear'"}) {
    EXPECT_TRUE(compiler::holds(met, facts)) << met;
  }
  for (const char* unmet : {"kernel < 5", "kernel == kernel[0]", "kernel[2] > 0", "absent < 1",
                            "absent != 1", "mode > 0", "kernel == [3, 5, 7]", "kernel > 0 && 0"}) {
    EXPECT_FALSE(compiler::holds(unmet, facts)) << unmet;
  }
  EXPECT_ERROR(compiler::holds("1 || kernal < 3", facts), "unknown fact at 'kernal < 3'");
  EXPECT_ERROR(compiler::holds("(kernel < 3", facts), "lacks a ')'");
  EXPECT_ERROR(compiler::holds("kernel = 3", facts), "left over");
  EXPECT_ERROR(compiler::holds(std::string(100000, '('), facts), "400 characters");
}

TEST(Condition, SaysInWordsWhatANodeLacks) {
  const compiler::Facts facts = {
      {"kernel", {3.0, 5.0}}, {"mode", {"cubic"}},  {"c", {24.0}},
      {"h", {9.0}},           {"w", {7.0}},         {"out", {1.0, 12.0, 9.0, 7.0}},
      {"group", {2.0}},       {"depthwise", {0.0}}, {"alpha", {}}};
  const std::map<std::string, std::string> wordings = {
      {"depthwise", "it is depthwise"},
      {"kernel == kernel[0]", "the kernel size is the same each way; here the kernel size is 3x5"},
      {"mode in ['nearest', 'linear']", "the mode is nearest or linear; here the mode is cubic"},
      {"alpha < 0.5", "the attribute alpha is below 0.5; here the attribute alpha is absent"},
      {"depthwise || (group == 2 && c % 16 == 0)",
       "it is depthwise, or if the number of input channels is a multiple of 16; here the number "
       "of input channels is 24"},
      {"[h, w] <= 8",
       "each of the input height and the input width is at most 8; here the input height is 9 and "
       "the input width is 7"},
      {"(out[1] + 1) / group >= 8",
       "(the number of output channels plus 1) divided by the number of groups is at least 8; here "
       "the output shape is 1x12x9x7 and the number of groups is 2"}};
  for (const auto& [condition, words] : wordings) {
    EXPECT_EQ(compiler::unmet_in_words({condition}, facts), "only if " + words);
  }
}

TEST(Condition, OfEveryBuiltInTargetHasWords) {
  const compiler::Facts facts = compiler::blank_node_facts();
  for (const auto& [name, json] : compiler::built_in_targets()) {
    for (const auto& [op, alternatives] : compiler::load_target(name).operators) {
      for (const std::string& condition : alternatives | std::views::join) {
        const std::string words = compiler::unmet_in_words({condition}, facts);
        EXPECT_EQ(words.find_first_of("=<>&|[%*'"), std::string::npos) << words;
      }
    }
  }
}

TEST(Partition, KeepsAChannelShuffleOnTheGenericDevice) {
  const Graph graph = model_from(R"(
    g (float[1,8,16,16] x, float[8,8,3,3] w_a, float[4,4,3,3] w_b, float[8,8,3,3] w_c) => (float[] y)
      <int64[3] pairs = {4, 2, 256}, int64[5] halves = {2, 1, 4, 16, 16}, int64 even = {0}, int64 odd = {1}> {
    a = Conv<pads=[1,1,1,1]>(x, w_a)
    paired = Reshape(a, pairs)
    turned = Transpose<perm=[1,0,2]>(paired)
    both = Reshape(turned, halves)
    kept = Gather(both, even)
    changed = Gather(both, odd)
    b = Conv<pads=[1,1,1,1]>(changed, w_b)
    joined = Concat<axis=1>(kept, b)
    y = Conv(joined, w_c)
  })");
  EXPECT_EQ(outline(graph, compiler::partition(Flow(graph), compiler::load_target("generic"), {})),
            "[y] y");
}

TEST(Target, BuiltInLayoutsPutElementsWhereTheVendorsSay) {
  const auto address = [](const char* target, const Shape& shape, const Shape& at) {
    return address_of(compiler::native_layout(compiler::load_target(target).output_layouts,
                                              ElementType::int8, shape),
                      at);
  };
  EXPECT_EQ(address("hailo8", {1, 3, 2, 20}, {0, 2, 1, 19}), 139);
  EXPECT_EQ(address("rk3588", {1, 20, 2, 3}, {0, 17, 1, 2}), (8 + 5) * 16 + 1);
  EXPECT_EQ(address("metis", {1, 80, 2, 3}, {0, 17, 1, 2}), 5 * 128 + 17);
  EXPECT_EQ(address("mla", {1, 20, 2, 3}, {0, 17, 1, 2}), 5 * 32 + 17);
  for (const auto& [name, json] : compiler::built_in_targets()) {
    EXPECT_EQ(compiler::load_target(name).name, name);
    EXPECT_EQ(compiler::load_target(name).unconfirmed.empty(), name == "generic");
  }
}

TEST(Target, RefusesMalformedProfiles) {
  EXPECT_ERROR(compiler::load_target("hailo"), "use one of akida, generic, hailo8");
  EXPECT_ERROR(own_target(R"("region": 1)"), "region");
  EXPECT_ERROR(own_target(R"("regions": 0)"), "regions");
  EXPECT_ERROR(own_target(R"("byte_cost": -1)"), "byte_cost");
  EXPECT_ERROR(own_target(R"("inputs": [{"order": "nhwx"}])"), "inputs[0]");
  EXPECT_ERROR(own_target(R"("inputs": [{"order": "", "block": 4}])"), "inputs[0]");
  EXPECT_ERROR(own_target(R"("operators": [{"ops": ["Conv"], "when": ["k < 3"]}])"),
               "unknown fact");
}

TEST(Partition, CountsTheWorkOfAPostambleThatCannotBeFused) {
  const Target target = own_target(
      R"("byte_cost": 1, "call_cost": 0, "operators": [{"ops": ["Conv", "Exp", "Hardmax"]}])");
  const auto split_before = [&](const std::string& op) {
    const Graph graph = model_from(
        "g (float[1,8,8,8] x, float[8,8,3,3] w_a) => (float[] y) { a = Conv(x, w_a) b = Exp(a) y "
        "= " +
        op + "(b) }");
    return outline(graph, compiler::partition(Flow(graph), target, {}));
  };
  EXPECT_EQ(split_before("Sin"), "[a] y");
  EXPECT_EQ(split_before("Hardmax"), "[y] y");

  EXPECT_EQ(split_before("Asinh"), "[b] y");

  const Graph graph = model_from(R"(g (float[1,8,8,8] x, float[8,8,3,3] w_a) => (float[] y) {
    a = Conv(x, w_a) b = Sigmoid(a) y = Hardmax(b) })");
  const Target dear = own_target(R"("call_cost": 0, "operators": [{"ops": ["Conv", "Sigmoid"]}])");
  EXPECT_THAT(compiler::partition(Flow(graph), dear, {}).reasons[1],
              HasSubstr("cannot be fused (Hardmax 'y': no rule"));
}

TEST(Target, SaysWhichLimitANodePasses) {
  const Graph graph = model_from(R"(g (float[1,4,32,32] x, float[4,1,9,9] w_a) => (float[] y) {
    a = Conv<group=4>(x, w_a)
    b = MaxPool<kernel_shape=[2,2]>(a)
    y = Neg(b)
  })");
  const Target target = own_target(
      R"("operators": [{"ops": ["Conv"], "when": ["kernel <= 8"]}, {"ops": ["MaxPool"]}])");
  EXPECT_THAT(
      compiler::refusals(target, Flow(graph)),
      ElementsAre(HasSubstr("only if the kernel size is at most 8; here the kernel size is 9x9"),
                  "", HasSubstr("has no Neg")));
}

TEST(MinCut, MatchesExhaustiveSearch) {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    compiler::MinCut problem;
    for (int i = 0; i < 6; ++i) problem.add_variable();
    std::vector<std::array<unsigned, 3>> terms(14);
    for (auto& [a, b, cost] : terms) {
      a = random() % 8;
      b = random() % 8;
      cost = random() % 9;
      problem.pay(static_cast<int>(a), static_cast<int>(b), cost);
    }
    const auto total = [&](unsigned truths) {
      unsigned sum = 0;
      for (const auto& [a, b, cost] : terms) sum += (~truths >> a & truths >> b & 1) * cost;
      return sum;
    };
    unsigned least = ~0u;
    for (unsigned free = 0; free < 64; ++free) least = std::min(least, total(free << 2 | 2));
    unsigned chosen = 0;
    const std::vector<bool> values = problem.solve();
    for (unsigned i = 0; i < 8; ++i) chosen |= values[i] ? 1u << i : 0;
    ASSERT_EQ(chosen & 3, 2u);
    ASSERT_EQ(total(chosen), least);
    for (unsigned free = 0; free < 64; ++free) {
      const unsigned other = free << 2 | 2;
      ASSERT_TRUE(total(other) > least || (other & ~chosen) == 0);
    }
  }
}

TEST(Partition, CutsAHeadAtItsConvolutionsOnEveryTarget) {
  const Graph graph = model_from(test::small_detector);
  for (const auto& [name, json] : compiler::built_in_targets()) {
    const Partition stages = compiler::partition(Flow(graph), compiler::load_target(name), {});
    EXPECT_EQ(outline(graph, stages), "[box,class] y") << name;
    EXPECT_THAT(stages.warnings, IsEmpty());
  }
}

const char* const blocked = R"(
  g (float[1,32,32,32] x, float[32,32,3,3] w_a, float[64,32,3,3] w_b, float[2,64,1,1] w_c) => (float[] y) {
    a = Conv<pads=[1,1,1,1]>(x, w_a)
    odd = Sin(a)
    b = Conv<pads=[1,1,1,1]>(odd, w_b)
    odder = Sin(b)
    y = Conv(odder, w_c)
  })";

TEST(Partition, KeepsOnlyRegionsThatPay) {
  const Graph graph = model_from(blocked);
  const Partition stages = compiler::partition(Flow(graph), compiler::load_target("generic"), {});
  EXPECT_EQ(outline(graph, stages), "[a] odd [b] y");
  EXPECT_THAT(stages.reasons, ElementsAre("", "generic has no Sin", "", "generic has no Sin",
                                          HasSubstr("transfers")));
}

TEST(Partition, TakesNoSecondRegionThatMostlyRounds) {
  const Graph graph = model_from(R"(
    g (float[1,32,32,32] x, float[32,32,3,3] w_a, float[2,32,1,1] w_b) => (float[] y) {
      a = Conv<pads=[1,1,1,1]>(x, w_a)
      odd = Sin(a)
      b = Tanh(odd)
      c = Tanh(b)
      y = Conv(c, w_b)
    })");
  // The second region has 65,536 multiply-adds, and gains 196,608 after its transfers.
  const auto split_at = [&](int call_cost) {
    const Target target = own_target(
        text(R"("call_cost": {}, "operators": [{{"ops": ["Conv", "Tanh"]}}])", call_cost));
    return outline(graph, compiler::partition(Flow(graph), target, {}));
  };
  EXPECT_EQ(split_at(60'000), "[a] odd [y] y");
  EXPECT_EQ(split_at(100'000), "[a] y");
}

TEST(Partition, NamesWhatStrandsWorkOnTheHost) {
  const Graph graph = model_from(blocked);
  const Partition stages = compiler::partition(Flow(graph), compiler::load_target("metis"), {});
  EXPECT_EQ(outline(graph, stages), "odd [b] y");
  ASSERT_EQ(stages.warnings.size(), 1u);
  EXPECT_THAT(
      stages.warnings[0],
      HasSubstr("34% of the multiply-adds run on the host; the first obstacle is Sin 'odd'"));
  EXPECT_EQ(outline(graph, compiler::partition(Flow(graph), own_target(""), {})), "y");
}

TEST(Partition, BlamesNoNodeThatComesBeforeEveryLayer) {
  const Graph graph = model_from(R"(g (float[1,8,8,8] x, float[8,8,3,3] w_a) => (float[] y) {
      early = Sin(x)
      y = Conv<dilations=[2,2]>(early, w_a)
    })");
  EXPECT_THAT(compiler::partition(Flow(graph), compiler::load_target("akida"), {}).warnings,
              ElementsAre(HasSubstr("the first obstacle is Conv 'y'")));
}

TEST(Partition, NeverPartsAFusedActivationFromItsLayer) {
  const Graph graph = model_from(R"(
    g (float[1,32,32,32] x, float[32,32,3,3] w_a, float[32,32,3,3] w_b) => (float[] y) {
      a = Conv<dilations=[2,2]>(x, w_a)
      active = Relu(a)
      y = Conv<pads=[1,1,1,1]>(active, w_b)
    })");
  const Partition stages = compiler::partition(Flow(graph), compiler::load_target("akida"), {});
  EXPECT_EQ(outline(graph, stages), "active [y] y");
  EXPECT_THAT(stages.reasons[1], HasSubstr("before it on the device is none"));
}

TEST(Partition, FindsEveryRegionOfAGraphTooLongToSearchWhole) {
  constexpr int layers = 400;
  std::string body;
  for (int i = 0; i < layers; ++i) {
    body += text("c{0} = Conv(v{0}, w_a) v{1} = Sin(c{0}) ", i, i + 1);
  }
  const Graph graph = model_from(
      text("g (float[1,32,4,4] v0, float[32,32,1,1] w_a) => (float[] v{}) {{ {} }}", layers, body));
  const Target target = own_target(R"("call_cost": 0, "operators": [{"ops": ["Conv"]}])");
  const Partition stages = compiler::partition(Flow(graph), target, {});
  for (int i = 0; i < 2 * layers; ++i) ASSERT_EQ(stages.stages[i], i + 1);
}

TEST(Partition, BarsALongRowOfNodesThatEachNeedTheOneBefore) {
  std::string body = "v0 = Sin(x) ";
  for (int i = 1; i <= 60; ++i) body += text("v{} = Relu(v{}) ", i, i - 1);
  const Graph graph = model_from("g (float[1,32,4,4] x, float[32,32,1,1] w_a) => (float[] y) {" +
                                 body + "y = Conv(v60, w_a) }");
  const Target target = own_target(R"("call_cost": 0, "operators": [{"ops": ["Conv"]},
                                      {"ops": ["Relu"], "when": ["producer != 'none'"]}])");
  EXPECT_EQ(outline(graph, compiler::partition(Flow(graph), target, {})), "v60 [y] y");
}

TEST(Partition, NeverSharesAScaleBetweenVeryDifferentRanges) {
  const Graph graph = model_from(R"(
    g (float[1,32,32,32] x, float[32,32,3,3] w_a, float[32,32,3,3] w_b, float[1,64,1,1] w_c) => (float[] y) {
      pixels = Conv(x, w_a)
      scores = Conv(x, w_b)
      both = Concat<axis=1>(pixels, scores)
      y = Conv(both, w_c)
    })");
  const Target target = compiler::load_target("generic");
  EXPECT_EQ(outline(graph, compiler::partition(Flow(graph), target, {})), "[y] y");
  const compiler::Ranges ranges = {{"pixels", {0, 675}}, {"scores", {0, 1}}, {"both", {0, 675}}};
  EXPECT_EQ(outline(graph, compiler::partition(Flow(graph), target, {ranges})),
            "[pixels,scores] y");
  const Partition forced = compiler::partition(Flow(graph), target, {ranges, {"both"}});
  EXPECT_EQ(outline(graph, forced), "[both] y");
  EXPECT_THAT(forced.warnings, ElementsAre(HasSubstr("steps of 2.65")));
}

TEST(Partition, FollowsACutOrSaysWhyItCannot) {
  const Graph graph = model_from(test::small_detector);
  const auto cut = [&](const char* target, const std::string& value) {
    return outline(
        graph, compiler::partition(Flow(graph), compiler::load_target(target), {.cut = {value}}));
  };
  EXPECT_EQ(cut("generic", "scores"), "[box,scores] y");
  EXPECT_EQ(cut("generic", "features"), "[features] y");
  EXPECT_ERROR(cut("akida", "scores"),
               "cannot end at 'scores': akida runs Sigmoid only if it is part of a swish");
  EXPECT_ERROR(cut("generic", "nothing"), "no node computes");
}

TEST(Logits, AreFollowedThroughSharedMovements) {
  const Graph graph =
      model_from(R"(g (float[1,2] a, float[1,2] b, float[1,2] c) => (float[] y, float[] z) {
    all = Concat<axis=1>(a, b, c)
    low, high = Split<axis=1, num_outputs=2>(all)
    y = Exp(low)
    z = Sigmoid(high)
  })");
  EXPECT_THAT(compiler::find_logits(Flow(graph), {"a", "b", "c"}), ElementsAre("c"));
}

Graph random_graph(std::mt19937& random) {
  const std::vector<std::string> forms = {"Conv({0}, w_a)", "Conv<pads=[1,1,1,1]>({0}, w_b)",
                                          "Relu({0})",      "Sin({0})",
                                          "Add({0}, {1})",  "Mul({0}, {1})",
                                          "Sigmoid({0})",   "Transpose<perm=[0,1,3,2]>({0})"};
  std::string body = "v2 = Conv(v0, w_a) ";
  const auto count = static_cast<unsigned>(5 + random() % 25);
  for (unsigned i = 3; i < count; ++i) {
    const std::string near = text("v{}", i - 1 - random() % 3);
    const std::string far = text("v{}", random() % i);
    body += text("v{} = {} ", i,
                 format_text(forms[random() % forms.size()], fmt::make_format_args(near, far)));
  }
  return model_from(
      text("g (float[1,4,4,4] v0, float[1,4,4,4] v1, float[4,4,1,1] w_a, float[4,4,3,3] w_b) => "
           "(float[] v{}, float[] v{}) {{ {} }}",
           count - 1, 2 + random() % (count - 3), body));
}

Target random_target(std::mt19937& random) {
  Target target = own_target("");
  for (const char* op : {"Conv", "Relu", "Sin", "Add", "Mul", "Sigmoid", "Transpose"}) {
    if (random() % 4 != 0) target.operators[op] = {{}};
  }
  if (random() % 4 == 0) target.operators["Conv"] = {{"kernel == 3"}};
  target.regions = static_cast<int>(1 + random() % 4);
  target.byte_cost = static_cast<double>(random() % 6);
  target.call_cost = static_cast<double>(random() % 3 * 200);
  return target;
}

TEST(Partition, RandomGraphsSplitSoundlyForRandomTargets) {
  std::mt19937 random(7);
  int with_several_regions = 0;
  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(round);
    const Graph graph = random_graph(random);
    const Target target = random_target(random);
    const Flow flow(graph);
    const Partition stages = compiler::partition(flow, target, {.reads_photos = round % 2 == 0});
    const std::vector<std::string> refused = compiler::refusals(target, flow);
    for (int i = 0; i < std::ssize(graph.nodes); ++i) {
      ASSERT_EQ(stages.reasons[i].empty(), stages.on_device(i));
      ASSERT_TRUE(refused[i].empty() || !stages.on_device(i));
    }
    ASSERT_LE(stages.last_stage / 2, target.regions);
    with_several_regions += stages.last_stage > 2 ? 1 : 0;
    std::vector<compiler::Part> parts = split(flow, stages);
    std::size_t nodes = 0;
    for (const compiler::Part& part : parts) nodes += part.graph.nodes.size();
    ASSERT_EQ(nodes, graph.nodes.size());
    separate_passing_outputs(parts);
    const std::vector<Tensor> inputs = test::random_samples(graph, 1).get(round).tensors;
    ASSERT_EQ(test::run_parts(parts, inputs), test::run_parts({{.graph = graph}}, inputs));
  }
  EXPECT_GT(with_several_regions, 10);
}

TEST(Partition, FindsTheTenTensorsOfASegmentationHeadWhateverTheirNames) {
  AMBLE_SKIP_WITHOUT_SHARED();
  Graph graph = compiler::read_source(test::shared_dir() / "models/yolov8n-seg-320.onnx", {}).graph;
  std::mt19937 random(3);
  std::map<std::string, std::string> names;
  for (const auto& [name, type] : graph.types) names[name] = text("{}{}", random(), random());
  graph::rename_values(graph, names);
  for (graph::Node& node : graph.nodes) node.name.clear();
  const std::vector<compiler::Part> parts =
      split(Flow(graph), compiler::partition(Flow(graph), compiler::load_target("generic"), {}));
  ASSERT_EQ(parts.size(), 2u);
  std::multiset<std::int64_t> channels;
  for (const std::string& name : parts[0].graph.outputs) {
    channels.insert(graph.types.at(name).shape[1]);
  }
  EXPECT_THAT(channels, ElementsAre(32, 32, 32, 32, 64, 64, 64, 80, 80, 80));
}

}  // namespace
}  // namespace amble
