#include "base/files.h"

#include <gtest/gtest.h>

#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

TEST(Files, WritesAndReadsBack) {
  const test::ScratchDir dir;
  write_file(dir / "a b/é.txt", "old");
  write_file(dir / "a b/é.txt", "new");
  EXPECT_EQ(read_file(dir / "a b/é.txt"), "new");
  EXPECT_ERROR(read_file(dir / "absent"), "absent': No such file");
  EXPECT_ERROR(read_file(dir.path()), "not a regular file");
}

TEST(Files, AFailedWriteLeavesNothingBehind) {
  const test::ScratchDir dir;
  write_file(dir / "folder/kept", "kept");
  EXPECT_ERROR(write_file(dir / "folder", "text"), "cannot write");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

}  // namespace
}  // namespace amble
