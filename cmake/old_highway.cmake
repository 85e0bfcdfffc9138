# Lets the kernels, which are written for Highway 1.3, build with the versions that Debian has. The
# headers in old_highway/ are found before Highway's own, and add what those lack.
if(hwy_VERSION VERSION_LESS 1.3)
  include_directories(BEFORE ${CMAKE_CURRENT_LIST_DIR}/old_highway)
endif()
if(hwy_VERSION VERSION_LESS 1.2)
  add_compile_definitions(AMBLE_HIGHWAY_BEFORE_1_2)
endif()
if(hwy_VERSION VERSION_LESS 1.1)
  add_compile_definitions(AMBLE_HIGHWAY_BEFORE_1_1)
endif()
# The lowest instruction sets of 1.0.3 are SSSE3, and one that serves every NEON processor.
if(hwy_VERSION VERSION_LESS 1.0.4)
  add_compile_definitions(HWY_SSE2=HWY_SSSE3 HWY_NEON_WITHOUT_AES=HWY_NEON)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_compile_options(-mssse3)
  endif()
endif()
