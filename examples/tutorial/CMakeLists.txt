cmake_minimum_required(VERSION 3.22)
project(Swarm LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF) # as Kokkos wants

find_package(Weft 0.1 REQUIRED)
add_executable(swarm swarm.cpp)
target_link_libraries(swarm PRIVATE Weft::reproducible)
