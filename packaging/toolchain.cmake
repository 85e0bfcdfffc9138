# Builds for manylinux_2_28, with conda-forge's GCC and its copy of glibc 2.28. The variable
# WHEEL_ARCH of the environment is x86_64 or aarch64, and WHEEL_TOOLS is the folder that
# packaging/libraries.sh fills. Libraries are looked for there alone.
set(arch $ENV{WHEEL_ARCH})
if(NOT arch STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${arch})
endif()
set(CMAKE_C_COMPILER $ENV{WHEEL_TOOLS}/compilers/bin/${arch}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER $ENV{WHEEL_TOOLS}/compilers/bin/${arch}-conda-linux-gnu-g++)
set(CMAKE_C_COMPILER_LAUNCHER ccache)
set(CMAKE_CXX_COMPILER_LAUNCHER ccache)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(CMAKE_FIND_ROOT_PATH $ENV{WHEEL_TOOLS}/${arch})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(CMAKE_C_FLAGS_INIT "-ffunction-sections -fdata-sections -fstack-protector-strong")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
# This GCC's libstdc++ is newer than a board's, so each binary holds a copy that it exports nothing
# of. libgcc stays shared, because glibc unwinds an exiting thread with the system's.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-static-libstdc++ -Wl,--exclude-libs,ALL,--gc-sections,--as-needed,-z,relro,-z,now")
endforeach()
# ONNX Runtime uses the system's libstdc++, which the linker does not see.
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -Wl,--allow-shlib-undefined")
# A static libarchive does not say that it needs zlib.
if(SKBUILD)
  set(CMAKE_CXX_STANDARD_LIBRARIES ${CMAKE_FIND_ROOT_PATH}/lib/libz.a)
endif()
set(AMBLE_BUNDLED_LICENSES ${CMAKE_FIND_ROOT_PATH}/licenses)
