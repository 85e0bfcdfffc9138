# It takes ONNX Runtime's headers alone. Sessions keep pointers into it, so it is never unloaded.
add_library(amble_ops MODULE device_op.cc)
target_include_directories(amble_ops PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(amble_ops SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_options(amble_ops PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)
add_dependencies(product amble_ops)
include(GNUInstallDirs)
install(TARGETS amble_ops LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
