# The Python package, as it lies in the build folder.

# weft_add_pytest(NAME PATH [RANKS count]): under mpiexec, or else in one plain process.
function(weft_add_pytest name path)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" RANKS "")
  set(launch "")
  if(arg_RANKS)
    set(launch ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${arg_RANKS} ${MPIEXEC_PREFLAGS})
    string(APPEND name .np${arg_RANKS})
  endif()
  # A rank that stops at its first failure ends the job.
  weft_add_test(python.${name} 1 ${launch} ${Python_EXECUTABLE} -m pytest --quiet --exitfirst -rs --capture=sys
                ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  weft_own_mpi_folder(python.${name})
  # pytest's status when it has skipped every file.
  set_tests_properties(python.${name} PROPERTIES LABELS python SKIP_RETURN_CODE 5)
  list(JOIN MPIEXEC_PREFLAGS " " preflags)
  set_property(TEST python.${name} APPEND PROPERTY ENVIRONMENT
    PYTHONPATH=${PROJECT_BINARY_DIR}/python GLOO_SOCKET_IFNAME=lo WEFT_BUILD=${PROJECT_BINARY_DIR}
    "WEFT_MPIEXEC=${MPIEXEC_EXECUTABLE} ${preflags} ${MPIEXEC_NUMPROC_FLAG}")
endfunction()

find_program(Python_EXECUTABLE ${WEFT_PYTHON} NO_CACHE REQUIRED)
foreach(ranks 1 2 3 4)
  weft_add_pytest(arrays arrays RANKS ${ranks})
endforeach()
foreach(ranks 1 3 4)
  weft_add_pytest(torch with_torch RANKS ${ranks})
endforeach()
weft_add_pytest(exits jobs/test_exits.py)
weft_add_pytest(tiers jobs/test_tiers.py)
weft_add_pytest(package jobs/test_package.py)
set_tests_properties(python.package PROPERTIES TIMEOUT 1800)
weft_add_pytest(gpt jobs/test_gpt.py)
weft_add_pytest(released ../released/python RANKS 2)
