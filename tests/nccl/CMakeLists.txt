# The real NCCL back end, on a double of NCCL and CUDA whose device memory is the host's.
add_library(weft_nccl_double STATIC)
weft_add_sources(weft_nccl_double
  PLAIN double/communicators.cpp double/cuda.cpp double/groups.cpp double/operation.cpp
        double/state.cpp double/wire.cpp
  KOKKOS double/kokkos_hooks.cpp
  USES weft_test_headers weft_nccl_headers)

# Links the objects of the program ORIGINAL again, with the NCCL back end and these libraries.
function(weft_add_twin twin original)
  add_executable(${twin} $<TARGET_OBJECTS:${original}> $<TARGET_OBJECTS:weft_nccl>
    $<$<TARGET_EXISTS:${original}_plain>:$<TARGET_OBJECTS:${original}_plain>>
    $<$<TARGET_EXISTS:${original}_cold>:$<TARGET_OBJECTS:${original}_cold>>)
  target_link_libraries(${twin} PRIVATE weft_kernel_options weft_commands ${ARGN})
endfunction()

foreach(suite comm dense embedding mesh)
  weft_add_twin(test_${suite}_on_double test_${suite} weft_test_main weft_nccl_double)
  weft_add_runs(${suite}_on_double 1 2 3 4)
endforeach()

weft_add_suite(nccl PLAIN misuse_test.cpp KOKKOS backend_test.cpp USES weft_nccl_headers)
target_sources(test_nccl PRIVATE $<TARGET_OBJECTS:weft_nccl>)
target_link_libraries(test_nccl PRIVATE weft_nccl_double)
if(WEFT_SANITIZE_THREADS)
  # These race with the double on purpose, and run none of the back end.
  set_property(TEST nccl.np1 nccl.np2 nccl.np3 nccl.np4 APPEND PROPERTY
    ENVIRONMENT GTEST_FILTER=-Misuse.*)
endif()

weft_add_twin(weft_on_double weft_cli weft_nccl_double)
weft_add_twin(weft_on_libnccl weft_cli ${NCCL_LIBRARY} CUDA::cudart)
weft_add_twin(misbehaving_on_double misbehaving weft_nccl_double)
target_sources(test_cli_plain PRIVATE program_test.cpp)
weft_group_sources(test_cli_plain ${CMAKE_CURRENT_SOURCE_DIR}/program_test.cpp)
weft_pass_to_cli_tests(WEFT_ON_DOUBLE weft_on_double)
weft_pass_to_cli_tests(WEFT_ON_LIBNCCL weft_on_libnccl)
weft_pass_to_cli_tests(WEFT_MISBEHAVING_ON_DOUBLE misbehaving_on_double)
weft_add_cli_test(nccl OnNccl.*)
weft_add_cli_test(hangs_on_double Double/NoHangs.*)
