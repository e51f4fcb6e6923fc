cmake_minimum_required(VERSION 3.22)
project(Weft VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "MPI jobs that stop and resume on any number of ranks, bit for bit")

option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(WEFT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(WEFT_REQUIRE_CUDA "Refuse a Kokkos without CUDA" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(WeftDependencies)
include(WeftTargets)

add_subdirectory(src)
add_subdirectory(apps)
if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
