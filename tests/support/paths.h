#pragma once

#include <filesystem>

namespace amble::test {

std::filesystem::path source_dir();

/// The folder of models, photos and cases beside the checkout. It may not exist.
std::filesystem::path shared_dir();

/// A new, empty folder that is removed with the object.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace amble::test

#define AMBLE_SKIP_WITHOUT_SHARED()                          \
  if (!std::filesystem::exists(::amble::test::shared_dir())) \
  GTEST_SKIP() << "needs the models and cases in ../shared"
