# Finds everything first, so that one message can list all that is missing.
set(weft_missing "")
set(weft_missing_packages "")

macro(weft_require found description debian_package)
  if(NOT ${found})
    string(APPEND weft_missing "\n  ${description} (Debian: ${debian_package})")
    string(APPEND weft_missing_packages "${debian_package}\n")
  endif()
endmacro()

# For C libraries that ship no CMake package.
function(weft_find_c_library name)
  find_path(${name}_INCLUDE_DIR ${name}.h)
  find_library(${name}_LIBRARY ${name})
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    add_library(weft_${name} UNKNOWN IMPORTED)
    set_target_properties(weft_${name} PROPERTIES
      IMPORTED_LOCATION "${${name}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
    set(${name}_FOUND TRUE PARENT_SCOPE)
  endif()
endfunction()

find_package(Threads REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.1 QUIET COMPONENTS CXX)
weft_require(MPI_FOUND "MPI 3.1" libopenmpi-dev)
weft_require(MPIEXEC_EXECUTABLE "mpiexec" openmpi-bin)
include(WeftKokkos)
weft_require(Kokkos_FOUND "Kokkos 3.4" libtrilinos-kokkos-dev)
find_package(Boost 1.71 QUIET CONFIG COMPONENTS program_options)
weft_require(Boost_FOUND "Boost.Program_options 1.71" libboost-program-options-dev)
find_package(fmt 9 QUIET)
weft_require(fmt_FOUND "fmt 9" libfmt-dev)
find_package(hwy 1.0 QUIET)
weft_require(hwy_FOUND "Highway 1.0" libhwy-dev)
find_package(nlohmann_json 3.10 QUIET)
weft_require(nlohmann_json_FOUND "nlohmann-json 3.10" nlohmann-json3-dev)
weft_find_c_library(utf8proc)
weft_require(utf8proc_FOUND "utf8proc" libutf8proc-dev)
weft_find_c_library(xxhash)
weft_require(xxhash_FOUND "xxHash 0.8" libxxhash-dev)
find_package(ZLIB QUIET)
weft_require(ZLIB_FOUND "zlib" zlib1g-dev)
if(WEFT_BUILD_TESTS)
  find_package(GTest 1.11 QUIET CONFIG)
  weft_require(GTest_FOUND "GoogleTest 1.11, unless WEFT_BUILD_TESTS is OFF" libgtest-dev)
endif()

# scripts/build installs from this list.
file(WRITE ${PROJECT_BINARY_DIR}/missing-packages.txt "${weft_missing_packages}")
if(weft_missing)
  message(FATAL_ERROR "Weft needs these, in the version given or later:${weft_missing}\n"
    "Install them (on Debian, scripts/build does), or add their prefixes to CMAKE_PREFIX_PATH.")
endif()

include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES weft_xxhash)
check_cxx_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h WEFT_XXHASH_DISPATCH)
unset(CMAKE_REQUIRED_LIBRARIES)
if(WEFT_XXHASH_DISPATCH)
  target_compile_definitions(weft_xxhash INTERFACE WEFT_XXHASH_DISPATCH)
endif()

if(WEFT_REQUIRE_CUDA AND NOT Kokkos_ENABLE_CUDA)
  message(FATAL_ERROR "The Kokkos in ${Kokkos_DIR} has no CUDA back end; remove this build "
                      "folder, and set Kokkos_ROOT to one that has")
endif()

# With CUDA, Kokkos puts its own launcher in front of the compiler, and that expects no other.
find_program(WEFT_CCACHE ccache)
set(weft_plain_launcher env)
if(WEFT_CCACHE AND Kokkos_ENABLE_CUDA)
  set(weft_plain_launcher ${WEFT_CCACHE})
elseif(WEFT_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${WEFT_CCACHE})
endif()
