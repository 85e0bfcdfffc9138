#include "base/strings.h"

#include <gtest/gtest.h>

#include <array>

#include "support/errors.h"

namespace amble {
namespace {

TEST(Strings, AChoiceMayBeSpeltInThePlainWays) {
  constexpr std::array<std::string_view, 3> names = {"bgr", "grey", "top-left"};
  EXPECT_EQ(parse_enum<int>("BGR", names, "it"), 0);
  EXPECT_EQ(parse_enum<int>("Gray", names, "it"), 1);
  EXPECT_EQ(parse_enum<int>("top_left", names, "it"), 2);
  EXPECT_ERROR(parse_enum<int>("brg", names, "it"), "it is 'brg'; use one of bgr, grey, top-left");
}

TEST(Strings, OnlyACloseWordIsSuggested) {
  const std::vector<std::string> words = {"compile", "convert", "run", "bench"};
  EXPECT_EQ(nearest_word("complie", words), "compile");
  EXPECT_EQ(nearest_word("rnu", words), "run");
  EXPECT_EQ(nearest_word("benchmark", words), "bench");
  EXPECT_EQ(nearest_word("train", words), "");
}

}  // namespace
}  // namespace amble
