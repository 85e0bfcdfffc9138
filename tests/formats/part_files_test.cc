#include "formats/part_files.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "formats/amble/package_format.h"
#include "support/paths.h"

namespace amble::formats {
namespace {

TEST(PartFiles, OldPartsGoUnlessTheUserChangedThem) {
  const test::ScratchDir dir;
  plan::Plan plan = read_package(test::source_dir() / "tests/formats/data/version1.amble");
  const std::string new_package = package_bytes(plan);
  plan.files["stale.onnx"] = plan.files["edited.onnx"] = "graph";
  write_files({{dir / "decoder.amble", package_bytes(plan)},
               {dir / "stale.onnx", "graph"},
               {dir / "edited.onnx", "GRAPH"}});
  write_part_files(dir.path(), {{dir / "decoder.amble", new_package}}, {});
  EXPECT_EQ(read_file(dir / "decoder.amble"), new_package);
  EXPECT_FALSE(std::filesystem::exists(dir / "stale.onnx"));
  EXPECT_EQ(read_file(dir / "edited.onnx"), "GRAPH");
}

}  // namespace
}  // namespace amble::formats
