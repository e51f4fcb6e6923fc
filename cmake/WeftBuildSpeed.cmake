# Most of the time that a small source takes goes on its headers and their templates. So a first
# build compiles sources in groups. A build for editing compiles each alone, on precompiled headers.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# Full optimisation of parsers, checks and reports would cost more time than it ever saves.
# Those of the command matter least, while the library's also read the metadata of many tensors.
set(weft_cold_level $<IF:$<STREQUAL:$<TARGET_PROPERTY:NAME>,weft_commands_cold>,-Og,-O1>)
set(weft_cold_flags $<$<CONFIG:Release>:${weft_cold_level}>
  $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-fno-inline-functions-called-once>)
if(NOT CMAKE_UNITY_BUILD)
  set(weft_cold_flags "") # or the precompiled headers would not fit
elseif(WEFT_SANITIZE OR WEFT_SANITIZE_THREADS)
  set(weft_cold_flags -O0)
endif()

# Highway includes one file again for each instruction set, which CMake's own groups cannot be.
function(weft_group_simd_sources target)
  set(group ${CMAKE_CURRENT_BINARY_DIR}/unity_${target}_simd.cxx)
  set(name_itself "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${group}\"\n")
  list(TRANSFORM ARGN REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n" OUTPUT_VARIABLE lines)
  string(JOIN "" text "${name_itself}" "#include <hwy/foreach_target.h>\n" ${lines} "${name_itself}")
  file(CONFIGURE OUTPUT ${group} CONTENT "${text}" @ONLY)
  target_sources(${target} PRIVATE ${group})
  set_source_files_properties(${ARGN} PROPERTIES HEADER_FILE_ONLY ON)
endfunction()

# The sources of a group are compiled as one, so their private names must differ.
function(weft_group_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  set(simd_sources "")
  foreach(source IN LISTS ARGN)
    file(STRINGS ${source} includes REGEX "^#include")
    if(includes MATCHES "hwy/foreach_target")
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
      list(APPEND simd_sources ${source})
    elseif(target MATCHES "^weft_(plain|cold)$" AND includes MATCHES "[</]mpi[a-z_]*[.]h")
      # So that a build on another MPI finds all the other groups in ccache.
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP mpi)
    elseif(target STREQUAL "weft_plain" AND source MATCHES "^weft/(state|reshard|checkpoint)/")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP checkpoint)
    else()
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP all)
    endif()
  endforeach()
  if(CMAKE_UNITY_BUILD AND target STREQUAL "weft_plain")
    weft_group_simd_sources(${target} ${simd_sources})
  endif()
endfunction()

# Only other projects' headers, so that editing one of Weft's rebuilds no more than it must.
set(weft_precompiled <algorithm> <charconv> <chrono> <cmath> <deque> <filesystem> <functional> <future>
                     <map> <memory> <numeric> <optional> <set> <span> <string> <variant> <vector>
                     <fmt/core.h>)

# KIND is plain or kokkos. Tests always gain, since they are many small programs.
function(weft_use_precompiled_headers target kind)
  set(headers ${weft_precompiled})
  set(uses weft_plain_options)
  if(kind STREQUAL "kokkos")
    list(APPEND headers <Kokkos_Core.hpp>)
    set(uses weft_kernel_options)
  endif()
  set(owner weft_precompiled_${kind})
  if("weft_test_headers" IN_LIST ARGN)
    list(APPEND headers <gtest/gtest.h>)
    list(APPEND uses weft_test_headers)
    string(APPEND owner _tests)
  elseif(CMAKE_UNITY_BUILD)
    return()
  endif()
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS OR (kind STREQUAL "kokkos" AND Kokkos_ENABLE_CUDA))
    return()
  endif()
  if(NOT TARGET ${owner})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
    add_library(${owner} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
    set_target_properties(${owner} PROPERTIES UNITY_BUILD OFF)
    target_link_libraries(${owner} PRIVATE ${uses})
    target_precompile_headers(${owner} PRIVATE ${headers})
    weft_bypass_nvcc(${owner})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${owner})
  target_compile_options(${target} PRIVATE -fPIC) # as the headers were compiled, in programs too
endfunction()
