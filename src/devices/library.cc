#include "devices/library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/error.h"

namespace amble::devices {
namespace {

std::filesystem::path own_binary() {
  Dl_info info;
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &info, reinterpret_cast<void**>(&map),
          RTLD_DL_LINKMAP);
  // The main program's entry has no name.
  const bool is_library = map != nullptr && map->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_library ? map->l_name : "/proc/self/exe", ignored);
}

}  // namespace

std::vector<std::filesystem::path> own_library_folders() {
  const std::filesystem::path folder = own_binary().parent_path();
  if (!folder.is_absolute()) return {};
  return {folder, folder.parent_path() / "lib"};
}

std::filesystem::path find_own_library(const std::string& file) {
  for (const std::filesystem::path& folder : own_library_folders()) {
    std::error_code ignored;
    if (std::filesystem::exists(folder / file, ignored)) return folder / file;
  }
  return {};
}

void* load_symbol(const std::filesystem::path& library, const char* symbol) {
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail(ErrorCode::io, "cannot load '{}': {}", library.string(), dlerror());
  void* address = dlsym(handle, symbol);
  if (address == nullptr) {
    fail(ErrorCode::unsupported, "'{}' does not export {}, so it was not built for Amble",
         library.string(), symbol);
  }
  return address;
}

}  // namespace amble::devices
