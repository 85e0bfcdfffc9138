#include "formats/labels.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "formats/yaml.h"
#include "support/errors.h"

namespace amble::formats {
namespace {

using Names = std::vector<std::string>;

Names names_in(const std::string& name, const std::string& bytes) {
  return parse_labels(bytes, name, "'" + name + "'").names;
}

TEST(Labels, EveryFormGivesTheSameNames) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"a.names", "no\nhot dog\npâté\n"},
      {"a.txt", "\xef\xbb\xbfno\r\n hot dog \r\npâté\r\n\r\n"},
      {"a.txt", "no\rhot dog\rpâté"},
      {"a.txt", "0  no\n1  hot dog\n2  pâté\n"},
      {"a.txt", "# classes\n2:pâté\n\n0: no\n1\t'hot dog'\n"},
      {"a.csv", "0,no,\n\"1\",\"hot dog\"\n2;pâté\n"},
      {"a.txt", "{0: 'no',\n 1: 'hot dog',\n 2: 'p\\xe2t\\u00e9',\n}"},
      {"a.json", R"(["no", "hot dog", "p\u00e2t\u00e9"])"},
      {"a.JSON", R"({"2": "pâté", "0": "no", "1": "hot dog"})"},
      {"a.json", R"({"hot dog": 1, "no": 0, "pâté": 2})"},
      {"config.json", R"({"size": 3, "id2label": {"0": "no", "1": "hot dog", "2": "pâté"}})"},
      {"data.yaml", "path: ../x\ntest:\nnames:\n  0: no  # a comment\n  2: pâté\n  1: hot dog\n"},
      {"data.yml", "\xef\xbb\xbfnc: 3\r\nnames: [no, 'hot dog',\r\n  \"p\\xE2t\\xE9\"]\r\n"},
      {"a.yaml", "- no\n- hot dog\n- pâté\n"}};
  for (const auto& [name, bytes] : files) {
    EXPECT_EQ(names_in(name, bytes), (Names{"no", "hot dog", "pâté"})) << bytes;
  }
}

TEST(Labels, OnlyNumbersThatAreLeftOutAreGaps) {
  EXPECT_EQ(names_in("a.txt", "1 cat\n3 dog"), (Names{"", "cat", "", "dog"}));
  EXPECT_EQ(names_in("a.txt", "cat\n\ndog"), (Names{"cat", "1", "dog"}));
}

TEST(Labels, NamesThatLookLikeSomethingElseStayNames) {
  EXPECT_EQ(names_in("a.txt", "7\n8\n9"), (Names{"7", "8", "9"}));
  EXPECT_EQ(names_in("a.txt", "30 km/h\nstop"), (Names{"30 km/h", "stop"}));
  EXPECT_EQ(names_in("a.txt", "[blank]\n#\n[end]"), (Names{"[blank]", "#", "[end]"}));
  EXPECT_EQ(names_in("a.yaml", "names: [007, 7, 1.50, true]"), (Names{"007", "7", "1.50", "true"}));
}

TEST(Labels, PythonsEscapesAreRead) {
  const char* literal =
      R"({2: 'a\\b\t', 0: "it's: 1,}", 1: 'it\'s "b"', 3: '\U0001f600', 4: "\ud83d\ude00"})";
  EXPECT_EQ(labels_from_python(literal, "names").names,
            (Names{"it's: 1,}", "it's \"b\"", "a\\b\t", "😀", "😀"}));
  EXPECT_EQ(labels_from_python("('a',)", "names").names, Names{"a"});
}

TEST(Labels, BadFilesAreRefusedWithTheCause) {
  EXPECT_ERROR(names_in("a.txt", " \n"), "'a.txt' is empty");
  EXPECT_ERROR(names_in("a.json", "[]"), "names no class");
  EXPECT_ERROR(names_in("a.txt", "cat\np\xe2t\xe9"), "line 2 of 'a.txt' is not plain text");
  EXPECT_ERROR(names_in("a.txt", "0 cat\n0 dog"), "class 0 twice");
  EXPECT_ERROR(names_in("a.txt", "99999999999999999999 cat"), "limit");
  EXPECT_ERROR(names_in("a.yaml", "train: a\nnc: 2"), "the key 'train'");
  EXPECT_ERROR(names_in("a.yaml", "nc: 2\nnames: [a, b"), "is not YAML");
  EXPECT_ERROR(names_in("a.yaml", "names: [a, [b]]"), "names[1]");
}

TEST(Labels, AliasesCannotMakeYamlEndless) {
  EXPECT_ERROR(parse_yaml("&a [*a]", "'a.yaml'"), "past the limit");
  std::string doubling = "k0: &k0 " + std::string(10'000, 'x') + "\n";
  for (int i = 1; i < 40; ++i) doubling += text("k{0}: &k{0} [*k{1}, *k{1}]\n", i, i - 1);
  EXPECT_ERROR(parse_yaml(doubling, "'a.yaml'"), "past the limit");
}

TEST(Labels, ClassesAreFoundByName) {
  const Names labels = {"crane", "hot dog", "a", "A", "crane"};
  EXPECT_EQ(classes_named(labels, "crane"), (std::vector{0, 4}));
  EXPECT_EQ(classes_named(labels, "Hot_Dog"), std::vector{1});
  EXPECT_EQ(classes_named(labels, "A"), std::vector{3});
  EXPECT_ERROR(classes_named(labels, "carne"), "did you mean 'crane'?");
  EXPECT_ERROR(classes_named(labels, "zebra"), "they are crane, hot dog");
  EXPECT_ERROR(classes_named({}, "cat"), "have no names");
}

}  // namespace
}  // namespace amble::formats
