#include "base/file_kinds.h"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

#include "base/files.h"
#include "support/errors.h"
#include "support/paths.h"

namespace amble {
namespace {

struct Example {
  FileKind kind;
  std::string name;
  std::string bytes;
};

const std::vector<Example> examples = {
    {FileKind::package, "a.amble", "PK\x03\x04" + std::string(26, '\0') + "amble.json"},
    {FileKind::onnx, "a.onnx", "\x08\x09\x12\x07pytorch"},
    {FileKind::photo, "a.png", "\x89PNG\r\n"},
    {FileKind::video, "a.mp4", std::string(4, '\0') + "ftypisom"},
    {FileKind::array, "a.npy", "\x93NUMPY\x01"},
    {FileKind::page, "a.html", "<!doctype html>"},
    {FileKind::results, "a.json", R"([{"image_id": 1, "score": 0.5}])"},
    {FileKind::timeline, "a.json", R"({"traceEvents": []})"},
    {FileKind::manifest, "a.json", R"({"name": "a", "plugins": []})"},
    {FileKind::tensor_list, "a.json", R"({ "inputs": []})"},
    {FileKind::recording, "a.bin", "\x7f\x7f\x01\x02"},
    {FileKind::other, "a.json", "\xef\xbb\xbf{\"images\": [], \"annotations\": []}"},
    {FileKind::other, "a.json", R"(["cat", "dog"])"},
    {FileKind::other, "a.txt", "cat\ndog\n"},
    {FileKind::other, "a.bmp", "BM\x01\x02"},
    {FileKind::other, "notes", "to do"}};

TEST(FileKinds, AnOutputReplacesOnlyItsOwnKind) {
  const test::ScratchDir dir;
  for (const Example& old : examples) {
    write_file(dir / old.name, old.bytes);
    for (const Example& output : examples) {
      if (output.kind == FileKind::other) continue;
      const bool replaces =
          test::error_of([&] { require_replaceable(dir / old.name, output.kind); }) == "no error";
      const bool is_bitmap_for_photo = old.name == "a.bmp" && output.kind == FileKind::photo;
      EXPECT_EQ(replaces, output.kind == old.kind || is_bitmap_for_photo)
          << old.bytes << " by " << output.bytes;
    }
  }
}

TEST(FileKinds, TheContentsCountBeforeTheName) {
  const test::ScratchDir dir;
  write_file(dir / "photo.json", "\x89PNG\r\n");
  EXPECT_ERROR(require_replaceable(dir / "photo.json", FileKind::results), "is a photo");
  write_file(dir / "results.txt", "[\n]\n");
  EXPECT_NO_THROW(require_replaceable(dir / "results.txt", FileKind::results));
  write_file(dir / "made by mktemp", "");
  EXPECT_NO_THROW(require_replaceable(dir / "made by mktemp", FileKind::package));
}

TEST(FileKinds, AnInputIsKeptUnderAnyName) {
  const test::ScratchDir dir;
  write_file(dir / "input", "\x89PNG");
  std::filesystem::create_symlink("input", dir / "soft");
  std::filesystem::create_hard_link(dir / "input", dir / "hard");
  for (const char* name : {"input", "soft", "hard", "absent/../input"}) {
    EXPECT_ERROR(require_replaceable(dir / name, FileKind::photo, std::array{dir / "soft"}),
                 "also an input");
  }
}

TEST(FileKinds, ForeignFilesAreNamed) {
  const test::ScratchDir dir;
  write_file(dir / "a.PT", "PK\x03\x04");
  EXPECT_ERROR(refuse_foreign_file(dir / "a.PT"), "is a PyTorch model");
  write_file(dir / "renamed.onnx", "1234TFL3");
  EXPECT_ERROR(refuse_foreign_file(dir / "renamed.onnx"), "is a TensorFlow Lite model");
  write_file(dir / "onnx.pb", "\x08\x09\x12\x07pytorch");
  EXPECT_NO_THROW(refuse_foreign_file(dir / "onnx.pb"));
}

}  // namespace
}  // namespace amble
