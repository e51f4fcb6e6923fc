# The extension module of the Python package. pip installs it; the tests import it from this folder.
if(NOT SKBUILD)
  find_program(Python_EXECUTABLE ${WEFT_PYTHON} NO_CACHE REQUIRED)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# Any other Python would load the system's libstdc++ and OpenSSL first, which may be too old.
if(weft_conda_parquet AND NOT EXISTS ${Python_STDLIB}/../../conda-meta)
  message(FATAL_ERROR "The libparquet in ${weft_conda_parquet} is conda's, and ${Python_EXECUTABLE} "
    "is not. Use a Python from conda-forge, or set WEFT_WITH_PARQUET=OFF (for pip, in CMAKE_ARGS)")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

nanobind_add_module(weft_python NB_SUPPRESS_WARNINGS
  src/layers/checkpoints.cpp
  src/layers/collectives.cpp
  src/layers/data.cpp
  src/layers/dense.cpp
  src/layers/embedding.cpp
  src/layers/items.cpp
  src/layers/loader.cpp
  src/layers/records.cpp
  src/layers/state.cpp
  src/module.cpp
  src/runtime/exits.cpp
  src/runtime/group.cpp
  src/runtime/handle.cpp
  src/runtime/session.cpp
  src/runtime/streams.cpp
  src/values/arrays.cpp)
target_include_directories(weft_python PRIVATE src)
weft_bypass_nvcc(nanobind-static)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_link_libraries(weft_python PRIVATE Weft::weft weft_kernel_options weft_xxhash)
# A process may hold other builds of Kokkos and fmt, as PyTorch's does.
target_link_options(weft_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(weft_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY weft UNITY_BUILD_BATCH_SIZE 0
  INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  set_target_properties(weft_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS weft_python DESTINATION weft)
  install(TARGETS weft_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/weft-srun DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} weft/*)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/weft)
  foreach(file IN LISTS package_files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endif()
