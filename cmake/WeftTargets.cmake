# Results must not depend on how a compiler chooses to reorder, or to fuse a multiply and an add.
set(weft_host_float_flags -fno-fast-math -ffp-contract=off)
set(weft_kokkos_float_flags "")
if(Kokkos_ENABLE_CUDA AND Kokkos_CXX_COMPILER_ID STREQUAL "NVIDIA")
  set(weft_kokkos_float_flags --fmad=false)
endif()

# Options for all of Weft's own code.
set(weft_warnings -Wall -Wextra -Wshadow $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # GCC 12's stable_sort calls a function that its own header deprecates. No loop vectorises under
  # a sanitizer, and the test `simd` sees to it that they do elsewhere.
  list(APPEND weft_warnings -Wno-deprecated-declarations -Wno-pass-failed)
endif()
add_library(weft_options INTERFACE)
target_include_directories(weft_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(weft_options INTERFACE fmt::fmt)
target_compile_options(weft_options INTERFACE ${weft_warnings} ${weft_host_float_flags}
  # Neither changes a value, and both let loops vectorise.
  -fno-math-errno -fno-trapping-math
  # So that position-independent code is inlined like any other.
  -fno-semantic-interposition
  # So that no program names the folder that it was built from.
  -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
  # Some MPIs add it, and precompiled headers must agree with every source on it.
  -pthread)
if(WEFT_SANITIZE)
  set(weft_sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(weft_options INTERFACE ${weft_sanitizers} -fno-omit-frame-pointer)
  target_compile_definitions(weft_options INTERFACE _GLIBCXX_ASSERTIONS)
  target_link_options(weft_options INTERFACE ${weft_sanitizers})
endif()
if(WEFT_SANITIZE_THREADS)
  target_compile_options(weft_options INTERFACE -fsanitize=thread)
  target_link_options(weft_options INTERFACE -fsanitize=thread)
endif()
if(WEFT_FUZZ)
  target_compile_options(weft_options INTERFACE -fsanitize=fuzzer-no-link)
endif()

# For sources that do not include Kokkos. They never go through nvcc, which is slow, and whose
# generated code would trip the stricter warnings.
add_library(weft_plain_options INTERFACE)
target_link_libraries(weft_plain_options INTERFACE
  weft_options nlohmann_json::nlohmann_json hwy::hwy)
target_compile_options(weft_plain_options INTERFACE -Wpedantic -Wconversion -fopenmp-simd)
# The kernels are written for vectors of a fixed size, and these are the ones that are tested.
target_compile_definitions(weft_plain_options INTERFACE HWY_COMPILE_ALL_ATTAINABLE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))"
  # Plain loops over four lanes, which compilers vectorise. Highway avoids them before GCC 12.3, for a
  # fault in high halves of products (GCC bug 106322), and no kernel takes one.
  HWY_BROKEN_EMU128=0)

add_library(weft_kernel_options INTERFACE)
target_link_libraries(weft_kernel_options INTERFACE weft_options Kokkos::kokkos)
target_compile_options(weft_kernel_options INTERFACE ${WEFT_KOKKOS_FLAGS})
if(Kokkos_ENABLE_CUDA AND Kokkos_CXX_COMPILER_ID STREQUAL "NVIDIA")
  # By default nvcc only warns when a kernel calls a host function.
  target_compile_options(weft_kernel_options INTERFACE ${weft_kokkos_float_flags}
    "SHELL:-Xcudafe --diag_error=20011" "SHELL:-Xcudafe --diag_error=20013"
    "SHELL:-Xcudafe --diag_error=20014" "SHELL:-Xcudafe --diag_error=20015")
  # fmt 9 turns constexpr off under nvcc, and then needs it in C++20.
  target_compile_definitions(weft_kernel_options INTERFACE FMT_USE_CONSTEXPR=1)
endif()

include(WeftBuildSpeed)

function(weft_bypass_nvcc target)
  if(Kokkos_ENABLE_CUDA)
    # In place of Kokkos's launcher, which passes even these commands through `eval`.
    set_target_properties(${target} PROPERTIES RULE_LAUNCH_COMPILE "${weft_plain_launcher}")
  endif()
endfunction()

# weft_add_plain_objects(TARGET SOURCES source... [USES library...])
function(weft_add_plain_objects target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${target} OBJECT ${arg_SOURCES})
  weft_group_sources(${target} ${arg_SOURCES})
  weft_use_precompiled_headers(${target} plain ${arg_USES})
  target_link_libraries(${target} PRIVATE weft_plain_options ${arg_USES})
  weft_bypass_nvcc(${target})
endfunction()

# weft_add_sources(TARGET [PLAIN source...] [COLD source...] [KOKKOS source...] [USES library...])
# Adds sources that do not include Kokkos, and sources that do. All may use the libraries. Cold
# sources are plain ones that have no loop over a user's data.
function(weft_add_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PLAIN;COLD;KOKKOS;USES")
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:weft_kernel_options> ${arg_USES})
  if(arg_KOKKOS)
    target_sources(${target} PRIVATE ${arg_KOKKOS})
    weft_group_sources(${target} ${arg_KOKKOS})
    weft_use_precompiled_headers(${target} kokkos ${arg_USES})
  endif()
  foreach(kind PLAIN COLD)
    if(arg_${kind})
      string(TOLOWER ${target}_${kind} objects)
      weft_add_plain_objects(${objects} SOURCES ${arg_${kind}} USES ${arg_USES})
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
      target_link_libraries(${target} PRIVATE hwy::hwy)
    endif()
  endforeach()
  if(arg_COLD)
    target_compile_options(${target}_cold PRIVATE ${weft_cold_flags})
  endif()
endfunction()
