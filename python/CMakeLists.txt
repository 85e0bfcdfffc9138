find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cc)
if(AMBLE_HOST_ONLY)
  list(FILTER bindings EXCLUDE REGEX "/(full|compiler)[.]cc$")
  set(layers amble_layer_capi)
else()
  list(FILTER bindings EXCLUDE REGEX "/host_only[.]cc$")
  set(layers amble_layers)
endif()

# The package is put together in the build folder, from links to the sources.
set(package ${PROJECT_BINARY_DIR}/python/amble)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS amble/*)
list(FILTER sources EXCLUDE REGEX __pycache__)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(NOT AMBLE_HOST_ONLY)
  include(${PROJECT_SOURCE_DIR}/cmake/tflite_schemas.cmake)
  amble_copy_tflite_schemas(${package})
endif()

file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib ${package}/lib SYMBOLIC)

# A wheel that is built with Python 3.12 or later is for the stable ABI.
set(nanobind nanobind-static)
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
  set(nanobind nanobind-static-abi3)
endif()
nanobind_add_module(amble_python ${abi} NOSTRIP NB_DOMAIN amble NB_SUPPRESS_WARNINGS ${bindings})
amble_compile_by_folder(amble_python)
target_compile_options(${nanobind} PRIVATE -w)
set_target_properties(amble_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(amble_python PRIVATE AMBLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(amble_python PRIVATE ${layers})
target_link_options(amble_python PRIVATE LINKER:--exclude-libs,ALL)

# Never built: it gives clang-tidy the flags of the file that only a host-only build uses.
add_library(amble_python_host_only OBJECT EXCLUDE_FROM_ALL bindings/host_only.cc)
target_link_libraries(amble_python_host_only PRIVATE amble_layer_capi ${nanobind})

# The stubs are made by importing the extension, which a cross build cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  nanobind_add_stub(amble_python_stub MODULE _core OUTPUT ${package}/_core.pyi
                    PYTHON_PATH ${package} DEPENDS amble_python)
  add_dependencies(product amble_python_stub)
endif()

if(SKBUILD)
  install(TARGETS amble_python LIBRARY DESTINATION .)
  install(FILES ${package}/_core.pyi DESTINATION . OPTIONAL)
  include(${PROJECT_SOURCE_DIR}/cmake/wheel.cmake)
endif()
