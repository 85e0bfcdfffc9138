# The client sees only the public headers and the shared library, and is C++17.
add_executable(vart_client client/client.cc)
set_target_properties(vart_client PROPERTIES CXX_STANDARD 17)
target_link_libraries(vart_client PRIVATE amble::vart)

target_compile_definitions(vart_tests PRIVATE AMBLE_VART_CLIENT="$<TARGET_FILE:vart_client>")
add_dependencies(vart_tests vart_client)
