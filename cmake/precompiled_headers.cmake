# Parsing the standard library takes about a third of the time to compile a file, so one target
# precompiles it and the others reuse that. GCC reuses it only under the same flags, which is why
# programs are compiled with -fPIC like the libraries.
set(AMBLE_STANDARD_HEADERS
  <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric>
  <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector>)

# It lets ccache see which header a file uses.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)

function(amble_reuse_headers target provider)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${provider})
  endif()
  target_compile_options(${target} PRIVATE -fPIC)
endfunction()
