find_package(Threads REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
find_package(hwy 1.0.3 CONFIG REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/old_highway.cmake)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
# Before 0.8, the target had no namespace.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

if(AMBLE_HOST_ONLY AND NOT SKBUILD)
  find_package(CLI11 CONFIG QUIET)
else()
  find_package(CLI11 CONFIG REQUIRED)
endif()

if(NOT AMBLE_HOST_ONLY)
  find_package(Protobuf CONFIG REQUIRED)
  find_package(ONNX CONFIG REQUIRED)

  # ONNX Runtime's own CMake files do not name the folder that holds its headers.
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h REQUIRED
            PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
  add_library(onnxruntime::library UNKNOWN IMPORTED)
  set_target_properties(onnxruntime::library PROPERTIES
    IMPORTED_LOCATION ${ONNXRUNTIME_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${ONNXRUNTIME_INCLUDE_DIR})
endif()
