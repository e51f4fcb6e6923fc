# These also build on their own, against an installed Weft.
if(NOT TARGET Weft::weft)
  cmake_minimum_required(VERSION 3.22)
  project(WeftExamples LANGUAGES CXX)
  find_package(Weft 0.1 REQUIRED)
endif()

foreach(example collectives conjugate_gradient data_mix dense_and_sparse fused_step particles
                push_pull recommender resumable_job stencil tensor_parallel)
  add_executable(${example} ${example}.cpp)
  # Within Weft's own build they also get its warnings and sanitizers.
  target_link_libraries(${example} PRIVATE Weft::reproducible
                        $<TARGET_NAME_IF_EXISTS:weft_kernel_options>)
endforeach()
