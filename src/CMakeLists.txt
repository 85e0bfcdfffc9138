# Each layer is a static library, amble_layer_NAME, that links the layers above it. Tests and the
# command link the layers; users link the shared libraries, which export only what is marked.
function(amble_layer folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(amble_layer_${name} STATIC ${sources})
  target_link_libraries(amble_layer_${name} PUBLIC ${ARGN})
  # Highway includes each kernel's file again for every instruction set, so those stay apart.
  if(NOT name STREQUAL kernels)
    amble_compile_by_folder(amble_layer_${name})
  endif()
endfunction()

amble_layer(base fmt::fmt Threads::Threads)
target_include_directories(amble_layer_base PUBLIC ${PROJECT_SOURCE_DIR}/include .)

amble_layer(kernels amble_layer_base hwy::hwy)
# Only the instruction sets that the tests can run are built: SSE2, SSE4, AVX2 and NEON.
# kernels/with_avx512.inc adds one for a few files.
target_compile_definitions(amble_layer_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_SSE2|HWY_SSE4|HWY_AVX2|HWY_NEON_WITHOUT_AES|HWY_EMU128))")

amble_layer(json amble_layer_base nlohmann_json::nlohmann_json)
amble_layer(host amble_layer_kernels)
amble_layer(plan amble_layer_host amble_layer_json)
amble_layer(formats amble_layer_plan LibArchive::LibArchive yaml-cpp::yaml-cpp)
amble_layer(runtime amble_layer_formats)
amble_layer(devices amble_layer_runtime ${CMAKE_DL_LIBS})
amble_layer(open amble_layer_devices)
amble_layer(capi amble_layer_open)

if(AMBLE_HOST_ONLY)
  return()
endif()

amble_layer(graph amble_layer_capi ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf
            onnxruntime::library)
amble_layer(fuse amble_layer_graph)
amble_layer(infer amble_layer_fuse)
include(${PROJECT_SOURCE_DIR}/cmake/embed_witness_photo.cmake)
amble_embed_witness_photo(amble_layer_infer)
amble_layer(ort_devices amble_layer_infer)
# Nothing calls the code that registers these devices, so the linker must be told to keep it.
target_link_options(amble_layer_ort_devices INTERFACE LINKER:--undefined=amble_has_ort_devices)
amble_layer(load amble_layer_ort_devices)

amble_layer(compile amble_layer_load)
include(${PROJECT_SOURCE_DIR}/cmake/embed_targets.cmake)
amble_embed_targets(amble_layer_compile)

amble_layer(verify amble_layer_compile)

# Each vendor's API in compat/ is built apart, as they go into different libraries.
amble_layer(compat/hybrid amble_layer_verify)
amble_layer(compat/vart amble_layer_load)
add_subdirectory(compat/custom_op)

# Everything that libamble_host and libamble hold.
add_library(amble_layers ALIAS amble_layer_hybrid)
