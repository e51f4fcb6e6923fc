# Lets MPI start more ranks than there are cores, as root too, and keeps its traffic on this machine.
set(test_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
  OMPI_MCA_odls_base_sigkill_timeout=0
  PRTE_MCA_hwloc_default_binding_policy=none PRTE_MCA_prte_if_include=lo
  HYDRA_IFACE=lo MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=lo
  MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=16
  UCX_NET_DEVICES=lo FI_TCP_IFACE=lo FI_SOCKETS_IFACE=lo
  OMP_WAIT_POLICY=passive
  # LLVM's OpenMP leaks as it reads the topology of some processors.
  KMP_TOPOLOGY_METHOD=flat
  # Probing devices would take half of the time of each launch.
  "HWLOC_COMPONENTS=-pci,-linuxio,-opencl,-gl,-x86"
  # The fault injector is preloaded ahead of the sanitizer's own library.
  ASAN_OPTIONS=verify_asan_link_order=0:quarantine_size_mb=32:detect_stack_use_after_return=0
  UBSAN_OPTIONS=print_stacktrace=1
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/mpi_leaks.txt:print_suppressions=0)

add_library(weft_test_idle MODULE support/idle.cpp)
target_compile_options(weft_test_idle PRIVATE ${weft_warnings} -fno-exceptions)
target_link_options(weft_test_idle PRIVATE LINKER:--as-needed)
list(APPEND test_environment LD_PRELOAD=$<TARGET_FILE:weft_test_idle>)

function(weft_add_test name threads)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
    ENVIRONMENT "${test_environment};OMP_NUM_THREADS=${threads}")
endfunction()

# Open MPI jobs that start and end side by side would race to make and remove one folder.
function(weft_own_mpi_folder test)
  string(MD5 unique "${PROJECT_BINARY_DIR} ${test}")
  set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT
    OMPI_MCA_orte_top_session_dir=/tmp/ompi.weft-${unique})
endfunction()

weft_add_plain_objects(weft_mpi_leaks SOURCES support/mpi_leaks.cpp USES MPI::MPI_CXX)
set_target_properties(weft_mpi_leaks PROPERTIES EXCLUDE_FROM_ALL ON) # the linters still see it
if(WEFT_SANITIZE)
  target_link_libraries(weft INTERFACE $<BUILD_INTERFACE:$<TARGET_OBJECTS:weft_mpi_leaks>>)
endif()

add_library(weft_test_headers INTERFACE)
target_include_directories(weft_test_headers INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weft_test_headers INTERFACE GTest::gtest)
# Optimising the tests' own code would take far longer than it saves.
target_compile_options(weft_test_headers INTERFACE -O0)

# Where `stored` looks.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/share/tests SYMBOLIC)

add_library(weft_test_support STATIC)
weft_add_sources(weft_test_support
  PLAIN support/boxes.cpp support/checks.cpp support/files.cpp support/tokens.cpp
        data/litgpt_sets.cpp
  USES weft_test_headers ZLIB::ZLIB weft_zstd)
# Private headers call utf8proc inline, which a shared Weft does not pass on.
target_link_libraries(weft_test_support PRIVATE Weft::weft weft_utf8proc)

add_library(weft_test_main STATIC)
weft_add_sources(weft_test_main PLAIN support/ranks.cpp support/ways.cpp
                 USES weft_test_headers MPI::MPI_CXX)
target_link_libraries(weft_test_main PRIVATE weft_test_support Weft::weft)

# Runs a program as the tests NAME.npN. An OpenMP Kokkos gets two threads on one or two ranks, so
# that races show.
function(weft_add_runs name)
  foreach(ranks IN LISTS ARGN)
    set(threads 1)
    if(ranks LESS 3)
      set(threads 2)
    endif()
    weft_add_test(${name}.np${ranks} ${threads}
      ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
      $<TARGET_FILE:test_${name}> ${MPIEXEC_POSTFLAGS})
    weft_own_mpi_folder(${name}.np${ranks})
    if(Kokkos_ENABLE_CUDA)
      set_tests_properties(${name}.np${ranks} PROPERTIES
        LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK gpus)
    endif()
  endforeach()
endfunction()

# weft_add_suite(NAME [LAYER layer] [RANKS count...] [PLAIN source...] [KOKKOS source...]
#                [USES library...])
# A GoogleTest program that runs on 1, 2, 3 and 4 ranks, or on the counts given. The layer, which is
# NAME by default, labels its runs, and the target layer_LAYER builds it.
function(weft_add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LAYER "RANKS;PLAIN;KOKKOS;USES")
  if(NOT arg_LAYER)
    set(arg_LAYER ${name})
  endif()
  if(NOT arg_RANKS)
    set(arg_RANKS 1 2 3 4)
  endif()
  add_executable(test_${name})
  weft_add_sources(test_${name} PLAIN ${arg_PLAIN} KOKKOS ${arg_KOKKOS}
                   USES weft_test_headers ${arg_USES})
  target_link_libraries(test_${name} PRIVATE weft_test_main Weft::weft)
  weft_add_runs(${name} ${arg_RANKS})
  foreach(ranks IN LISTS arg_RANKS)
    set_property(TEST ${name}.np${ranks} APPEND PROPERTY LABELS ${arg_LAYER})
  endforeach()
  if(NOT TARGET layer_${arg_LAYER})
    add_custom_target(layer_${arg_LAYER})
  endif()
  add_dependencies(layer_${arg_LAYER} test_${name})
  add_dependencies(test_${name} weft_test_idle)
endfunction()

# These never communicate.
weft_add_suite(core RANKS 1
  PLAIN core/convert_test.cpp core/float16_test.cpp core/messages_test.cpp
        core/numbers_test.cpp core/ownership_test.cpp core/storage_test.cpp core/text_test.cpp)
weft_add_suite(numeric RANKS 1 PLAIN numeric/exact_sum_test.cpp KOKKOS numeric/sums_test.cpp)
weft_add_suite(settings LAYER comm RANKS 1 PLAIN comm/settings_test.cpp)
weft_add_suite(layout LAYER mesh RANKS 1 PLAIN mesh/layout_test.cpp)
weft_add_suite(state RANKS 1 PLAIN state/boxes_test.cpp state/sharded_tensor_test.cpp)
weft_add_suite(reshard RANKS 1 PLAIN reshard/matching_test.cpp)
weft_add_suite(data_local LAYER data RANKS 1
  PLAIN data/bpe_test.cpp data/delimited_test.cpp data/formats_test.cpp data/litgpt_test.cpp
        data/order_test.cpp data/text_test.cpp)
weft_add_suite(checkpoint_local LAYER checkpoint RANKS 1
  PLAIN checkpoint/holdings_test.cpp checkpoint/planner_memory_test.cpp checkpoint/python_test.cpp)
weft_add_suite(fuzz RANKS 1 PLAIN fuzz/replay_test.cpp fuzz/table_targets.cpp fuzz/targets.cpp)

# Compiled in every build, and linked where there is a libFuzzer.
weft_add_plain_objects(weft_fuzz_entry SOURCES fuzz/fuzzer.cpp USES weft_test_headers)
if(WEFT_FUZZ)
  add_executable(fuzzer $<TARGET_OBJECTS:weft_fuzz_entry>)
  weft_add_sources(fuzzer PLAIN fuzz/table_targets.cpp fuzz/targets.cpp USES weft_test_headers)
  target_link_libraries(fuzzer PRIVATE weft_test_support Weft::weft)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

weft_add_suite(comm PLAIN comm/communicator_test.cpp
  KOKKOS comm/huge_test.cpp comm/ordering_test.cpp comm/reductions_test.cpp comm/refusals_test.cpp
         comm/strided_test.cpp comm/transfers_test.cpp)
weft_add_suite(mesh KOKKOS mesh/mesh_test.cpp USES MPI::MPI_CXX)
weft_add_suite(checkpoint
  PLAIN checkpoint/checkpoint_test.cpp checkpoint/increments_test.cpp checkpoint/series_test.cpp
        checkpoint/state_test.cpp checkpoint/tiers_test.cpp
  KOKKOS checkpoint/resharding_test.cpp)
weft_add_suite(converting LAYER checkpoint
  PLAIN checkpoint/convert_test.cpp checkpoint/foreign_test.cpp
        checkpoint/resumed_conversion_test.cpp checkpoint/verdicts_test.cpp)
weft_add_suite(checkpoint_faults LAYER checkpoint
  PLAIN checkpoint/faults_test.cpp checkpoint/tier_faults_test.cpp support/faults.cpp
  USES ${CMAKE_DL_LIBS})
weft_add_suite(data
  PLAIN data/packing/pack_test.cpp data/packing/resumed_pack_test.cpp data/packing/rows_test.cpp
        data/packing/sharing_test.cpp data/records/record_packing_test.cpp data/verdicts_test.cpp
        data/walks/edge_list_test.cpp data/walks/walks_test.cpp
  KOKKOS data/loader_test.cpp data/plan_test.cpp data/records/record_loader_test.cpp
         data/training_test.cpp
  USES nlohmann_json::nlohmann_json)
weft_add_suite(dense
  KOKKOS dense/exact_sums_test.cpp dense/gradient_sum_test.cpp dense/optimizer_checkpoint_test.cpp
         dense/optimizer_test.cpp reshard/item_list_test.cpp reshard/reshard_test.cpp)
# Moving in memory is tested there, since it needs kernels and several ranks too.
set_property(TEST dense.np1 dense.np2 dense.np3 dense.np4 APPEND PROPERTY LABELS reshard)
add_dependencies(layer_reshard test_dense)
weft_add_suite(embedding PLAIN embedding/torch_cases.cpp
  KOKKOS embedding/exchange_test.cpp embedding/fused_step_test.cpp embedding/grouping_test.cpp
         embedding/keyed_checkpoint_test.cpp embedding/keyed_table_test.cpp embedding/levels_test.cpp
         embedding/second_stream_test.cpp embedding/table_checkpoint_test.cpp
         embedding/table_increments_test.cpp embedding/table_test.cpp)
weft_add_suite(apps PLAIN apps/mul_add_simd_test.cpp apps/options_test.cpp
                          apps/vectors_file_test.cpp
               KOKKOS apps/export_test.cpp apps/gradients_test.cpp apps/sampler_test.cpp
               USES weft_command_headers)
target_link_libraries(test_apps PRIVATE weft_commands)
weft_add_suite(released PLAIN released/checkpoint_api_test.cpp
  KOKKOS released/core_api_test.cpp released/data_api_test.cpp released/dense_api_test.cpp
         released/embedding_api_test.cpp released/mesh_api_test.cpp released/stored_test.cpp
         manual/snippets_test.cpp
  USES MPI::MPI_CXX)

# Every release must load the checkpoint that is stored for each version of the format.
add_executable(specimen)
weft_add_sources(specimen PLAIN checkpoint/specimen.cpp USES weft_test_headers)
target_link_libraries(specimen PRIVATE Weft::weft)
add_executable(dense_specimen)
weft_add_sources(dense_specimen KOKKOS dense/specimen.cpp USES weft_test_headers)
target_link_libraries(dense_specimen PRIVATE Weft::weft)

foreach(ranks 1 2 3 4)
  weft_add_test(stored.checkpoint-v1.np${ranks} 1
    ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
    $<TARGET_FILE:specimen> check ${CMAKE_CURRENT_SOURCE_DIR}/checkpoint/data/v1)
  set_tests_properties(stored.checkpoint-v1.np${ranks} PROPERTIES SKIP_RETURN_CODE 77)
  weft_own_mpi_folder(stored.checkpoint-v1.np${ranks})
endforeach()
weft_add_test(planner_scale 1 planner_scale 512 40)

# The program as users run it. These tests start mpiexec themselves.
add_library(weft_test_faults MODULE support/faults.cpp)
target_compile_options(weft_test_faults PRIVATE ${weft_warnings})
target_link_libraries(weft_test_faults PRIVATE ${CMAKE_DL_LIBS})

add_library(weft_test_cluster_files MODULE support/cluster_files.cpp)
target_compile_options(weft_test_cluster_files PRIVATE ${weft_warnings})
target_link_libraries(weft_test_cluster_files PRIVATE ${CMAKE_DL_LIBS})

add_library(weft_test_labels MODULE support/labels.cpp)
target_compile_options(weft_test_labels PRIVATE ${weft_warnings})

add_library(weft_test_two_nodes MODULE support/two_nodes.cpp)
target_compile_options(weft_test_two_nodes PRIVATE ${weft_warnings})
target_link_libraries(weft_test_two_nodes PRIVATE MPI::MPI_CXX)

add_executable(misbehaving)
weft_add_sources(misbehaving KOKKOS cli/misbehaving.cpp USES weft_test_headers)
target_link_libraries(misbehaving PRIVATE Weft::weft)

add_executable(test_cli)
weft_add_sources(test_cli
  PLAIN cli/checkpoints_test.cpp cli/convert_test.cpp cli/data_test.cpp cli/durability_test.cpp
        cli/elastic_test.cpp cli/examples_test.cpp cli/hangs_test.cpp cli/interruption_test.cpp
        cli/job.cpp cli/main.cpp cli/messages_test.cpp cli/ownership_test.cpp
        cli/refresh_test.cpp
        cli/reports_test.cpp cli/step_costs_test.cpp cli/tiers_test.cpp cli/usage_test.cpp
        cli/walks_test.cpp cli/watching_test.cpp
  USES weft_test_headers)
target_link_libraries(test_cli PRIVATE weft_test_support Weft::weft)
list(JOIN MPIEXEC_PREFLAGS " " preflags)
target_compile_definitions(test_cli_plain PRIVATE
  WEFT_MPIEXEC="${MPIEXEC_EXECUTABLE}" WEFT_MPIEXEC_NUMPROC_FLAG="${MPIEXEC_NUMPROC_FLAG}"
  WEFT_MPIEXEC_PREFLAGS="${preflags}" WEFT_SANITIZERS="$<$<BOOL:${WEFT_SANITIZE}>:address>")

# Gives test_cli the path of a target, as a macro.
function(weft_pass_to_cli_tests macro target)
  target_compile_definitions(test_cli_plain PRIVATE ${macro}="$<TARGET_FILE:${target}>")
  add_dependencies(test_cli ${target})
endfunction()
weft_pass_to_cli_tests(WEFT_PROGRAM weft_cli)
weft_pass_to_cli_tests(WEFT_LABELS weft_test_labels)
weft_pass_to_cli_tests(WEFT_FAULTS weft_test_faults)
weft_pass_to_cli_tests(WEFT_CLUSTER_FILES weft_test_cluster_files)
weft_pass_to_cli_tests(WEFT_TWO_NODES weft_test_two_nodes)
weft_pass_to_cli_tests(WEFT_MISBEHAVING misbehaving)

function(weft_add_cli_test name filter)
  weft_add_test(cli.${name} 1 test_cli --gtest_filter=${filter})
  if(Kokkos_ENABLE_CUDA)
    set_tests_properties(cli.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK gpus)
  endif()
endfunction()
weft_add_cli_test(elastic Elastic.*)
if("OPENMP" IN_LIST Kokkos_DEVICES)
  # The threads of a team meet at every row, so each needs a core, and must not be put to sleep.
  set_tests_properties(cli.elastic PROPERTIES RUN_SERIAL ON ENVIRONMENT_MODIFICATION LD_PRELOAD=unset:)
endif()
weft_add_cli_test(hangs Own/NoHangs.*)
weft_add_cli_test(interruption Interruption.*)
weft_add_cli_test(examples Examples.*)
weft_add_cli_test(durability Durability.*)
weft_add_cli_test(ownership Ownership.*)
weft_add_cli_test(tiers Tiers*)
weft_add_cli_test(converting_faults Converting.AKillOrAFullDisk*)
weft_add_cli_test(usage
  -Converting.AKillOrAFullDisk*:Durability.*:Elastic.*:Examples.*:*NoHangs.*:Interruption.*:OnNccl.*:Ownership.*:Tiers*)

if(TARGET weft_nccl AND NOT Kokkos_ENABLE_CUDA)
  add_subdirectory(nccl)
endif()

# What scripts/gpu-bundle packs.
set(bundled weft_cli device_copy misbehaving test_apps test_checkpoint test_comm test_data
            test_dense test_embedding test_mesh test_numeric test_released)
add_custom_target(bundled)
add_dependencies(bundled ${bundled})
list(TRANSFORM bundled REPLACE ".+" "$<TARGET_FILE:\\0>\n")
string(CONCAT bundled ${bundled})
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/bundled.txt CONTENT "${bundled}")

add_subdirectory(site)
if(WEFT_BUILD_PYTHON AND NOT Kokkos_ENABLE_CUDA)
  add_subdirectory(python)
endif()

find_program(WEFT_PYTHON_FOUND ${WEFT_PYTHON} NO_CACHE)
# Runs FOLDER/test_NAME.py on a program, as the test FOLDER.NAME.
function(weft_add_python_test folder name program)
  set(test ${folder}.${name})
  weft_add_test(${test} 1 ${WEFT_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/test_${name}.py
    $<TARGET_FILE:${program}> ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 ${MPIEXEC_PREFLAGS})
  set_tests_properties(${test} PROPERTIES LABELS ${folder} SKIP_RETURN_CODE 77)
  weft_own_mpi_folder(${test})
  if(NOT WEFT_PYTHON_FOUND AND NOT EXISTS ${WEFT_PYTHON})
    set_tests_properties(${test} PROPERTIES DISABLED TRUE)
  endif()
endfunction()
if(NOT WEFT_SANITIZE)
  weft_add_python_test(manual pages weft_cli)
endif()
weft_add_python_test(interop checkpoints specimen)
weft_add_python_test(interop converting weft_cli)
weft_add_python_test(interop dense dense_specimen)
if(weft_uses_parquet)
  weft_add_python_test(interop parquet weft_cli)
endif()
weft_add_python_test(interop tokenizers weft_cli)
weft_add_python_test(interop training weft_cli)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$" AND CMAKE_BUILD_TYPE STREQUAL "Release"
   AND NOT WEFT_SANITIZE)
  weft_add_test(simd 1 ${CMAKE_CURRENT_SOURCE_DIR}/check-simd ${CMAKE_OBJDUMP} $<TARGET_FILE:weft_cli>)
endif()
