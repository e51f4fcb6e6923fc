# What `cmake --install` puts in a prefix. All of it can be moved together.
include(CMakePackageConfigHelpers)

install(TARGETS weft weft_reproducible EXPORT WeftExports)
set(weft_headers ${weft_public_headers}
  weft/comm/detail/calls/call.hpp weft/comm/detail/calls/view_calls.hpp weft/core/detail/memory/huge_pages.hpp
  weft/core/detail/kernels/row_address.hpp weft/core/detail/memory/strides.hpp
  weft/numeric/detail/exact/digits.hpp weft/numeric/detail/fixed_point.hpp weft/numeric/detail/sparse/running_sums.hpp
  weft/state/detail/contents.hpp weft/state/detail/recorded_setting.hpp)
foreach(header IN LISTS weft_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES src/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder})
endforeach()

set(weft_config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Weft)
list(JOIN Kokkos_DEVICES ", " weft_devices)
if(weft_uses_nccl)
  cmake_path(GET NCCL_LIBRARY PARENT_PATH weft_nccl_folder)
endif()
configure_file(cmake/WeftConfig.cmake.in package/WeftConfig.cmake @ONLY)
# No release breaks a program that was written for an earlier one.
write_basic_package_version_file(package/WeftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT WeftExports NAMESPACE Weft:: DESTINATION ${weft_config_folder})
install(FILES cmake/WeftCLibrary.cmake cmake/WeftKokkos.cmake
  ${PROJECT_BINARY_DIR}/package/WeftConfig.cmake ${PROJECT_BINARY_DIR}/package/WeftConfigVersion.cmake
  DESTINATION ${weft_config_folder})

install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/weft-srun TYPE BIN)
install(DIRECTORY modules/weft-toolchain DESTINATION ${CMAKE_INSTALL_DATADIR}/weft/modules)

if(TARGET weft_cli)
  # So that it finds libraries outside the system's folders with no LD_LIBRARY_PATH.
  set_target_properties(weft_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(weft_is_shared)
    file(RELATIVE_PATH weft_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET weft_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${weft_bin_to_lib})
  endif()
  install(TARGETS weft_cli)
  install(DIRECTORY slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/weft PATTERN weft-srun EXCLUDE)
  install(FILES apps/weft-completion.bash RENAME weft
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

# The modulefile is filled in twice: now, and with the prefix, which only installation knows.
set(module_folder ${CMAKE_INSTALL_DATADIR}/modulefiles/weft)
file(RELATIVE_PATH module_to_prefix /prefix/${module_folder} /prefix)
list(JOIN WEFT_MODULE_NEEDS " " module_needs)
set(module_devices ${weft_devices})
set(module_prefix @module_prefix@)
configure_file(modules/weft.in package/modulefile.in @ONLY)
install(CODE "set(module [==[${PROJECT_BINARY_DIR}/package/modulefile]==])")
install(CODE [=[
  get_filename_component(module_prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  string(REGEX REPLACE "([][$\"\\])" "\\\\\\1" module_prefix "${module_prefix}")
  configure_file("${module}.in" "${module}" @ONLY)
]=])
install(FILES ${PROJECT_BINARY_DIR}/package/modulefile RENAME ${PROJECT_VERSION}
        DESTINATION ${module_folder})
