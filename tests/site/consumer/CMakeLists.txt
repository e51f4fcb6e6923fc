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
