set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.1 REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(Boost 1.71 CONFIG REQUIRED COMPONENTS program_options)

# For C libraries that ship no CMake package.
function(weft_find_c_library name)
  find_path(${name}_INCLUDE_DIR ${name}.h REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(weft_${name} UNKNOWN IMPORTED)
  set_target_properties(weft_${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()
weft_find_c_library(xxhash)
weft_find_c_library(utf8proc)

include(WeftKokkos)
if(WEFT_REQUIRE_CUDA AND NOT Kokkos_ENABLE_CUDA)
  message(FATAL_ERROR "The Kokkos in ${Kokkos_DIR} has no CUDA back end; remove this build "
                      "folder, and set Kokkos_ROOT to one that has")
endif()

# With CUDA, Kokkos puts its own launcher in front of the compiler, and that expects no other.
find_program(WEFT_CCACHE ccache)
if(WEFT_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT Kokkos_ENABLE_CUDA AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${WEFT_CCACHE})
endif()
