# Compiles the C++ sources of each of the target's folders as one unit. Parsing headers and
# instantiating the same templates is most of the time that a file takes, and this does it once for
# a folder. In return, names that are private to a file must differ within its folder.
function(amble_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON
    UNITY_BUILD_MODE GROUP
    UNITY_BUILD_RELOCATABLE ON)
  # GCC takes the files of a unit for headers, in which a member of a private type would be a fault.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
