# The OpenVINO device. It is a project of its own, as any plug-in can be: all that it takes from
# Amble is one header. Point OpenVINO_DIR at the cmake folder of Intel's `openvino` package.
cmake_minimum_required(VERSION 3.25)
project(amble_device_openvino LANGUAGES C CXX)

find_package(OpenVINO CONFIG REQUIRED COMPONENTS Runtime)

add_library(amble_device_openvino MODULE openvino.c)
set_target_properties(amble_device_openvino PROPERTIES
  C_VISIBILITY_PRESET hidden
  INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_options(amble_device_openvino PRIVATE -Wall -Wextra -Wshadow)
target_include_directories(amble_device_openvino PRIVATE ../../include)
target_link_libraries(amble_device_openvino PRIVATE openvino::runtime::c)
install(TARGETS amble_device_openvino LIBRARY DESTINATION lib)
