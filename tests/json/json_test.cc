#include "json/json.h"

#include <cmath>

#include "amble/postamble.h"
#include "amble/task.h"
#include "support/errors.h"

namespace amble {
namespace {

using json::Json;

TEST(Json, ErrorsNameTheFileThePlaceAndTheValue) {
  const Json json = Json::parse(R"({"a": {"b": [1, "two", 2.5]}})", "'m.json'");
  EXPECT_ERROR(json["a"]["b"].integers(), R"('m.json': a.b[1] is "two", but must be a whole)");
  EXPECT_ERROR(json["a"]["b"].items()[2].integer(), "a.b[2] is 2.5");
  EXPECT_ERROR(json["a"]["b"].items()[0].integer(2, 3), "must be from 2 to 3");
  EXPECT_ERROR(json["a"]["b"].items(2), "a list of 2");
  EXPECT_ERROR(json["a"]["c"], R"('m.json': a lacks the key "c")");
}

TEST(Json, RefusesWhatIsNotJson) {
  EXPECT_ERROR(Json::parse("{\n\"a\": 1,\n}", "x"), "line 3");
  EXPECT_ERROR(Json::parse("", "x"), "x is not JSON");
  EXPECT_ERROR(Json::parse(R"({"a": 1, "a": 2})", "x"), R"(the key "a" twice)");
  EXPECT_ERROR(Json::parse(R"({"q": [[NaN, 0]]})", "x"), "q[0][0] is NaN");
  EXPECT_ERROR(Json::parse(R"({"q": -Infinity})", "x"), "q is NaN or infinite");
  EXPECT_ERROR(Json::parse(std::string(100000, '['), "x"), "limit of 64");
}

TEST(Json, WritesAsPythonDoes) {
  const std::string source = R"({"z": [0.0, 3, 1e-05, 254.9999849195601], "a": null, "e": {}})";
  EXPECT_EQ(Json::parse("\xef\xbb\xbf" + source + "\r\n", "x").dump(), source);
  EXPECT_EQ(Json::object({{"a", Json::array({1})}}).dump(2), "{\n  \"a\": [\n    1\n  ]\n}");
  EXPECT_EQ(Json::array({0.902f, NAN, "a\"\n\xff"}).dump(), "[0.902, null, \"a\\\"\\n\ufffd\"]");
}

TEST(Json, ChangingAValueLeavesItsCopiesAndViewsAlone) {
  Json whole = Json::parse(R"({"a": [1], "b": 2})", "x");
  const Json copy = whole;
  Json part = whole["a"];
  part.push(part);
  whole.set("b", whole["a"]);
  whole.set(whole.keys()[0], Json());
  EXPECT_EQ(copy.dump(), R"({"a": [1], "b": 2})");
  EXPECT_EQ(part.dump(), "[1, [1]]");
  EXPECT_EQ(whole.dump(), R"({"a": null, "b": [1]})");
}

TEST(Json, AViewKeepsItsDocumentAndItsPath) {
  const auto member = [](std::string_view json) { return Json::parse(json, "'m.json'")["a"]; };
  const Json view = member(R"({"a": [{"b": "c,\n"}]})");
  EXPECT_EQ(view.dump(), R"([{"b": "c,\n"}])");
  EXPECT_ERROR(view.items()[0]["b"].number(), "'m.json': a[0].b is");
}

TEST(Json, KeepsTheOrderOfManyKeysAndEveryDigitOfAnInteger) {
  std::string json = "{";
  for (int i = 100'000; i > 0; --i) json += text("\"{}\": 0, ", i);
  const Json large = Json::parse(json + R"("last": 9007199254740993})", "x");
  EXPECT_EQ(large.keys()[1], "99999");
  EXPECT_EQ(large["last"].integer(0, INT64_MAX), 9007199254740993);
  EXPECT_ERROR(Json::parse("18446744073709551615", "x").integer(), "a whole number");
}

TEST(TaskJson, ReadsEveryKeyAndWritesItBack) {
  const Task task = parse_task(R"({"task": "detect", "boxes": "b", "box_format": "xyxy",
      "box_units": "fraction", "scores": "s", "objectness": "o", "classes": "c", "nms": false,
      "keypoints": "k", "keypoint_size": 2, "angle": "a", "mask_coefficients": "m",
      "mask_prototypes": "p", "top_k": 7, "labels": ["x", "\"y\""]})");
  const Task expected{TaskKind::detect,
                      "b",
                      BoxFormat::xyxy,
                      BoxUnits::fraction,
                      "s",
                      "o",
                      "c",
                      false,
                      "k",
                      2,
                      "a",
                      "m",
                      "p",
                      7,
                      {"x", "\"y\""}};
  EXPECT_EQ(task, expected);
  EXPECT_EQ(parse_task(to_json(task)), expected);
  EXPECT_EQ(to_json(parse_task(R"({"task": "classify"})")), R"({"task": "classify"})");
}

TEST(TaskJson, RefusesMistakes) {
  EXPECT_ERROR(parse_task(R"({"task": "raw", "box": "b"})"), R"(unknown key "box"; the keys are)");
  EXPECT_ERROR(parse_task(R"({"task": "pose"})"), "one of detect, classify, segment, raw");
  EXPECT_ERROR(parse_task(R"({"task": "raw", "nms": "no"})"), "true or false");
  EXPECT_ERROR(parse_task(R"({"task": "detect", "boxes": "b"})"), R"("boxes" and "scores")");
}

TEST(PostambleSpec, IsPlainData) {
  const Postamble choice{.fused_kernel = "Mine",
                         .parameters = {{"anchors", std::vector<double>{1, 2}},
                                        {"fast", true},
                                        {"roles", std::vector<std::string>{"box"}}}};
  EXPECT_EQ(Postamble::from_spec(choice.as_spec()), choice);
  EXPECT_EQ(Postamble{}.as_spec(), "{}");
  EXPECT_ERROR(Postamble::from_spec(R"({"kernel": "a", "fused_kernel": "b"})"), "keep one");
  EXPECT_ERROR(Postamble::from_spec(R"({"num_classes": 3})"), "no kernel to receive it");
}

}  // namespace
}  // namespace amble
