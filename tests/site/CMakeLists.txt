# Weft as a site has it: installed, packaged, loaded as a module and run by Slurm.

# Each public header, first and alone in a source file.
foreach(header IN LISTS weft_public_headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  file(CONFIGURE OUTPUT headers/${name}.cpp CONTENT "#include <${header}>\n")
  list(APPEND header_sources ${CMAKE_CURRENT_BINARY_DIR}/headers/${name}.cpp)
endforeach()
if(NOT WEFT_SANITIZE AND NOT Kokkos_ENABLE_CUDA)
  add_library(weft_headers_alone OBJECT ${header_sources})
  set_target_properties(weft_headers_alone PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(weft_headers_alone PRIVATE Weft::weft)
  target_compile_options(weft_headers_alone PRIVATE ${weft_warnings} -O0)
endif()

# The tests build these on an installed Weft. They are here so that the linters know their flags.
add_library(weft_consumers OBJECT EXCLUDE_FROM_ALL
  consumer/recurrence.cpp ${PROJECT_SOURCE_DIR}/examples/tutorial/swarm.cpp)
set_target_properties(weft_consumers PROPERTIES UNITY_BUILD OFF)
target_link_libraries(weft_consumers PRIVATE Weft::weft)

# weft_add_script_test(SCRIPT CASE...): the tests SCRIPT.CASE, under the label SCRIPT.
function(weft_add_script_test script)
  foreach(case IN LISTS ARGN)
    weft_add_test(${script}.${case} 1
      ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${case} ${PROJECT_BINARY_DIR})
    set_tests_properties(${script}.${case} PROPERTIES LABELS ${script} SKIP_RETURN_CODE 77)
    if(NOT script MATCHES "^(network|slurm)$")
      weft_own_mpi_folder(${script}.${case})
    endif()
  endforeach()
endfunction()

if(WEFT_SANITIZE OR Kokkos_ENABLE_CUDA OR NOT WEFT_INSTALL)
  return()
endif()
weft_add_script_test(released flags stored_run stored_methods)
weft_add_script_test(limits options data checkpoints)
weft_add_test(soak 1 env MPIEXEC=${MPIEXEC_EXECUTABLE}
  ${PROJECT_SOURCE_DIR}/scripts/soak 15 1 $<TARGET_FILE:weft_cli>)
weft_add_script_test(shell completion environment_modules lmod)
weft_add_script_test(package before_mpi install reproducible tarball deb processors source)
set_tests_properties(package.source PROPERTIES TIMEOUT 1800)
weft_add_script_test(slurm requeue requeue_conversion requeue_packing signals mpi_type endings
                     idle_launches lost_node gpu_nodes tools suites python)
weft_add_script_test(manual tutorial_cpp tutorial_python first_difference reference)
weft_add_script_test(network levels)
weft_add_script_test(requeueing lost_node local_tier flush progress tools)
weft_add_script_test(bundle host cuda failure peer)
weft_add_script_test(arm stored_run resuming suites simd)
