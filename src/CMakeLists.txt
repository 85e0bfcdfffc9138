# Each layer is a static library, amble_layer_NAME, that links the layers above it. Tests and the
# command link the layers; users link the shared libraries, which export only what is marked.
function(amble_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(amble_layer_${name} STATIC ${sources})
  target_link_libraries(amble_layer_${name} PUBLIC ${ARGN})
endfunction()

amble_layer(base fmt::fmt Threads::Threads)
target_include_directories(amble_layer_base PUBLIC ${PROJECT_SOURCE_DIR}/include .)

amble_layer(kernels amble_layer_base hwy::hwy)
# Only the instruction sets that the tests can run are built: SSE2, SSE4, AVX2 and NEON.
target_compile_definitions(amble_layer_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_SSE2|HWY_SSE4|HWY_AVX2|HWY_NEON_WITHOUT_AES|HWY_EMU128))")

amble_layer(host amble_layer_kernels)

amble_layer(package amble_layer_host nlohmann_json::nlohmann_json LibArchive::LibArchive)

amble_layer(runtime amble_layer_package)

if(AMBLE_HOST_ONLY)
  return()
endif()

amble_layer(graph amble_layer_runtime ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf
            onnxruntime::library)

amble_layer(fuse amble_layer_graph)

amble_layer(devices amble_layer_fuse ${CMAKE_DL_LIBS})

amble_layer(load amble_layer_devices)

amble_layer(compile amble_layer_load)
include(${PROJECT_SOURCE_DIR}/cmake/embed_targets.cmake)
amble_embed_targets(amble_layer_compile)
add_subdirectory(compat/custom_op)

file(GLOB vart_sources CONFIGURE_DEPENDS compat/vart/*.cc)
add_library(amble_layer_vart STATIC ${vart_sources})
target_link_libraries(amble_layer_vart PUBLIC amble_layer_load)
