# Finds NCCL and the CUDA runtime. A build on a CUDA Kokkos needs them, and sets weft_uses_nccl. Any
# other build takes them if they are there, to test the back end against a double.
# Defines weft_nccl_headers and NCCL_LIBRARY. NCCL_ROOT, or NCCL_HOME in the environment, says where.
set(weft_uses_nccl FALSE)
if(NOT WEFT_WITH_NCCL OR NOT (Kokkos_ENABLE_CUDA OR WEFT_BUILD_TESTS))
  return()
endif()

find_package(CUDAToolkit QUIET)
set(weft_nccl_hints ${NCCL_ROOT} $ENV{NCCL_ROOT} $ENV{NCCL_HOME} ${CUDAToolkit_LIBRARY_ROOT})
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${weft_nccl_hints} PATHS /usr/local/cuda PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${weft_nccl_hints} PATHS /usr/local/cuda
             PATH_SUFFIXES lib lib64)
if(NOT CUDAToolkit_FOUND OR NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  if(Kokkos_ENABLE_CUDA)
    message(FATAL_ERROR "A CUDA build needs NCCL 2.18 or later. Set NCCL_ROOT to its prefix, or "
                        "WEFT_WITH_NCCL=OFF to stage device memory through MPI")
  endif()
  return()
endif()
message(STATUS "NCCL: ${NCCL_LIBRARY}")

# Only nccl.h: its folder may also hold the headers of another CUDA than the one that Kokkos uses.
configure_file(${NCCL_INCLUDE_DIR}/nccl.h ${PROJECT_BINARY_DIR}/nccl/nccl.h COPYONLY)
add_library(weft_nccl_headers INTERFACE)
target_include_directories(weft_nccl_headers SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/nccl ${CUDAToolkit_INCLUDE_DIRS})
if(Kokkos_ENABLE_CUDA)
  set(weft_uses_nccl TRUE)
  add_library(weft_libnccl UNKNOWN IMPORTED)
  set_target_properties(weft_libnccl PROPERTIES IMPORTED_LOCATION "${NCCL_LIBRARY}")
endif()
