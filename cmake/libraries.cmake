# The shared libraries that users link, made from the objects of the layers, and their installation.
include(CMakePackageConfigHelpers)

# amble::NAME, in the file libFILE.so. It has no undefined symbol, so a function that one library
# needs from another must be marked AMBLE_API or AMBLE_INTERNAL.
function(amble_library name file)
  cmake_parse_arguments(PARSE_ARGV 2 library "" "" "LAYERS;PUBLIC;PRIVATE")
  list(TRANSFORM library_LAYERS REPLACE ".+" "$<TARGET_OBJECTS:amble_layer_\\0>")
  set(target amble_library_${name})
  add_library(${target} SHARED ${library_LAYERS})
  add_library(amble::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    OUTPUT_NAME ${file}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_link_libraries(${target} PUBLIC ${library_PUBLIC} PRIVATE ${library_PRIVATE})
  target_link_options(${target} PRIVATE
    LINKER:--no-undefined,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  install(TARGETS ${target} EXPORT amble LIBRARY DESTINATION lib)
endfunction()

amble_library(host amble_host
  LAYERS base kernels json host plan formats runtime devices open capi
  PRIVATE fmt::fmt hwy::hwy LibArchive::LibArchive yaml-cpp::yaml-cpp Threads::Threads
          ${CMAKE_DL_LIBS})

if(NOT AMBLE_HOST_ONLY)
  amble_library(amble amble
    LAYERS graph fuse infer ort_devices load compile verify hybrid
    PUBLIC amble::host
    PRIVATE fmt::fmt ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf onnxruntime::library
            ${CMAKE_DL_LIBS})
  # Loading it registers the emulator, even for a program that calls only amble::host's functions.
  target_link_options(amble_library_amble INTERFACE LINKER:--no-as-needed)
  amble_library(vart amble_vart LAYERS vart PRIVATE amble::amble fmt::fmt)
  # Programs written for AMD's runtime are C++17.
  set_target_properties(amble_library_vart PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()

install(DIRECTORY include/ DESTINATION include)
install(EXPORT amble NAMESPACE amble:: FILE amble-config.cmake DESTINATION lib/cmake/amble)
# Source code that was written for an earlier release builds against this one.
write_basic_package_version_file(amble-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/amble-config-version.cmake DESTINATION lib/cmake/amble)
