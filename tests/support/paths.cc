#include "support/paths.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace amble::test {

std::filesystem::path source_dir() {
  return AMBLE_SOURCE_DIR;
}

std::filesystem::path shared_dir() {
  return source_dir().parent_path() / "shared";
}

ScratchDir::ScratchDir() {
  std::string name = std::filesystem::temp_directory_path() / "amble-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace amble::test
