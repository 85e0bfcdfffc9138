#include "base/files.h"

#include <gtest/gtest.h>

#include <list>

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

TEST(Files, AWriteFollowsALinkAndKeepsThePermissions) {
  const test::ScratchDir dir;
  write_file(dir / "file", "old");
  std::filesystem::permissions(dir / "file", std::filesystem::perms::owner_all);
  std::filesystem::create_symlink("file", dir / "link");
  write_file(dir / "link", "new");
  EXPECT_EQ(read_file(dir / "file"), "new");
  EXPECT_EQ(std::filesystem::status(dir / "file").permissions(), std::filesystem::perms::owner_all);
}

TEST(Files, FilesThatBelongTogetherAreReplacedTogether) {
  const test::ScratchDir dir;
  write_files({{dir / "a", "old"}, {dir / "b/c", "old"}});
  EXPECT_ERROR(write_files({{dir / "a", "new"}, {dir / "b", "new"}}), "not a regular file");
  EXPECT_EQ(read_file(dir / "a"), "old");
}

TEST(Files, ASetThatFailsHalfWayIsPutBack) {
  const test::ScratchDir dir;
  write_file(dir / "a", "old");
  {
    std::list<PartialFile> files;
    for (const char* name : {"a", "b", "c"}) files.emplace_back(dir / name).append("new");
    // No file can take the place of a folder that appeared meanwhile.
    write_file(dir / "c/kept", "kept");
    EXPECT_ERROR(PartialFile::commit_all(files), "cannot write");
  }
  EXPECT_EQ(read_file(dir / "a"), "old");
  EXPECT_EQ(read_file(dir / "c/kept"), "kept");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 2);
}

}  // namespace
}  // namespace amble
