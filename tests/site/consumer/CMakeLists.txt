# Another project, which gets Weft in one of three ways.
cmake_minimum_required(VERSION 3.22)
project(Consumer LANGUAGES CXX)

if(FROM STREQUAL "git")
  include(FetchContent)
  FetchContent_Declare(Weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Weft)
elseif(FROM STREQUAL "folder")
  add_subdirectory(${WEFT_FOLDER} _deps/weft-build)
else()
  set(WANTED 0.1 CACHE STRING "The version to ask for")
  find_package(Weft ${WANTED} REQUIRED)
  find_package(Weft REQUIRED) # as a second part of a project would
endif()

add_executable(stencil ../examples/stencil.cpp)
target_link_libraries(stencil PRIVATE Weft::weft)

# recurrence_* are one program: for any processor, for this one, and for this one with Weft's flags.
foreach(way portable native reproducible)
  add_executable(recurrence_${way} EXCLUDE_FROM_ALL recurrence.cpp)
  target_link_libraries(recurrence_${way} PRIVATE Weft::weft)
  target_compile_options(recurrence_${way} PRIVATE -O2)
endforeach()
target_compile_options(recurrence_portable PRIVATE -ffp-contract=off)
target_compile_options(recurrence_native PRIVATE -march=native)
target_compile_options(recurrence_reproducible PRIVATE -march=native -ffast-math)
target_link_options(recurrence_reproducible PRIVATE -ffast-math)
target_link_libraries(recurrence_reproducible PRIVATE Weft::reproducible)

# A shared library of the project's own, with all of Weft in it if that is static.
add_library(plugin SHARED EXCLUDE_FROM_ALL ../examples/resumable_job.cpp)
target_link_libraries(plugin PRIVATE Weft::weft)
target_link_options(plugin PRIVATE LINKER:--no-undefined)
